"""HTTP requests, with problems raised as askless's own errors."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel

from askless.api.files import Job, Upload
from askless.api.problems import STATUSES
from askless.errors import AsklessError, InvalidInputError, RateLimitedError, UnavailableError
from askless.runtime.connection import Connection
from askless.runtime.network import is_private

B = TypeVar("B", bound=BaseModel)

OnBytes = Callable[[int], object]
OnDelay = Callable[[str], object]  # hears why a job is being retried

_ERRORS = {status: kind for kind, status in STATUSES.items()}
_CHUNK_BYTES = 1 << 20
_RATE_LIMIT_TRIES = 5
_OUTAGE_SECONDS = 30


class Transport:
    def __init__(self, connection: Connection) -> None:
        self.url = connection.url.rstrip("/")
        try:
            self.http = httpx.Client(
                base_url=self.url,
                headers={"Authorization": f"Bearer {connection.key.strip()}"},
                timeout=httpx.Timeout(120, connect=10),
                # Plain HTTP needs no certificates, and loading them is slow.
                verify=self.url.startswith("https:"),
                trust_env=not is_private(httpx.URL(self.url).host),
            )
        except (httpx.InvalidURL, UnicodeError):
            raise InvalidInputError("The URL or the key holds characters that it cannot.") from None

    def call(
        self, kind: type[B], method: str, path: str, body: BaseModel | None = None, **options: Any
    ) -> B:
        return kind.model_validate_json(self.send(method, path, body, **options).content)

    def send(
        self, method: str, path: str, body: BaseModel | None = None, **options: Any
    ) -> httpx.Response:
        if body is not None:
            options["json"] = body.model_dump(mode="json")
        for _ in range(_RATE_LIMIT_TRIES):  # A request that was turned away has changed nothing.
            try:
                return self._send(method, path, **options)
            except RateLimitedError as error:
                time.sleep(error.retry_after)
        return self._send(method, path, **options)

    def upload(self, path: Path, project: str, on_bytes: OnBytes | None = None) -> Upload:
        def chunks() -> Iterator[bytes]:
            with path.open("rb") as file:
                while chunk := file.read(_CHUNK_BYTES):
                    yield chunk
                    if on_bytes:
                        on_bytes(len(chunk))

        if not path.is_file():
            raise InvalidInputError(f"There is no file {path}.")
        size = {"Content-Length": str(path.stat().st_size)}
        query = {"name": path.name, "project": project}
        reply = self._send("POST", "/v1/uploads", params=query, content=chunks(), headers=size)
        return Upload.model_validate_json(reply.content)

    def wait(self, job: Job, on_delay: OnDelay | None = None) -> Job:
        """The job once it is done. It outlives a restart of the server, so this does too."""
        last_heard = time.monotonic()
        while job.state in ("queued", "running"):
            try:
                job = self.call(Job, "GET", f"/v1/jobs/{job.id}", params={"wait": 10})
                last_heard = time.monotonic()
                if on_delay and job.error and job.state != "failed":
                    on_delay(job.error)
            except UnavailableError:
                if time.monotonic() - last_heard > _OUTAGE_SECONDS:
                    raise
                time.sleep(0.5)
        if job.state == "failed":
            raise AsklessError(job.error)
        return job

    def download(self, job: Job, path: Path, *, for_excel: bool = False) -> None:
        """Write the job's file whole, or leave the path as it was."""
        partial = path.with_name(f".{job.id}.part")
        url, query = f"/v1/jobs/{job.id}/file", {"for_excel": for_excel}
        try:
            with self._reaching(), self.http.stream("GET", url, params=query) as response:
                _raise_problem(response)
                with partial.open("wb") as file:
                    file.writelines(response.iter_bytes())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def _send(self, method: str, path: str, **options: Any) -> httpx.Response:
        with self._reaching():
            response = self.http.request(method, path, **options)
        _raise_problem(response)
        return response

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.TransportError as error:
            raise UnavailableError(
                f"askless does not answer at {self.url} ({type(error).__name__}). Is it running? "
                "`askless up` starts it."
            ) from error


def _raise_problem(response: httpx.Response) -> None:
    if response.is_success:
        return
    response.read()
    is_problem = response.headers.get("content-type") == "application/problem+json"
    detail = response.json()["detail"] if is_problem else f"HTTP {response.status_code}."
    if response.status_code == httpx.codes.TOO_MANY_REQUESTS and is_problem:
        raise RateLimitedError(detail, float(response.headers["retry-after"]))
    otherwise = UnavailableError if response.is_server_error else AsklessError
    raise _ERRORS.get(response.status_code, otherwise)(detail)
