"""Calls a rule system that speaks JSON over HTTP."""

import ssl
import time
from base64 import b64encode
from typing import Any

import httpx
import polars as pl
from pydantic_core import from_json

from askless.sources.remote import MAX_RESPONSE_BYTES, RemoteCaller, extra_fields, item_fields
from askless.sources.specs import HttpRules
from askless.sources.tls import make_tls_context


class HttpCaller(RemoteCaller):
    def __init__(self, spec: HttpRules) -> None:
        super().__init__(spec)
        self._spec = spec
        tls = make_tls_context(spec.ca_certificate, spec.client_certificate, spec.client_key)
        # A bare transport follows no redirect, uses no proxy from the environment, and does not
        # log the URL, whose query may hold a key.
        self._transport = httpx.HTTPTransport(verify=tls)

    def close(self) -> None:
        self._transport.close()

    def _ask(self, rows: pl.DataFrame, key: str) -> pl.Series:
        """Answers that are told apart by id need a call for each row that shares one."""
        if not self._spec.id_path or rows["id"].n_unique() == len(rows):
            return super()._ask(rows, key)
        turns = rows.select(pl.int_range(pl.len()).over("id")).to_series()
        codes = pl.repeat(None, len(rows), dtype=pl.String, eager=True)
        for turn in turns.unique().sort():
            places = (turns == turn).arg_true()
            codes = codes.scatter(places, super()._ask(rows[places], f"{key}-{turn + 1}"))
        return codes

    def _call(self, rows: pl.DataFrame, key: str) -> list[object]:
        body: object = http_fields(self._spec, rows).to_dicts()
        for step in reversed(_steps(self._spec.items_path)):
            body = {step: body}
        try:
            content = self._post(body, key)
        except (httpx.TransportError, httpx.InvalidURL) as error:
            # The library's own message can quote the response, and so a transaction.
            raise self._down(self._describe(error)) from None
        return self._read_labels(content, rows["id"].cast(pl.String).to_list())

    def _post(self, body: object, key: str) -> bytes:
        deadline = time.monotonic() + self._spec.timeout
        request = httpx.Request(
            "POST",
            self._spec.url,
            json=body,
            headers=self._headers(key),
            extensions={"timeout": httpx.Timeout(self._spec.timeout).as_dict()},
        )
        response = self._transport.handle_request(request)
        try:
            if not response.is_success:
                retry_after = response.headers.get("Retry-After")
                raise self._down(_describe_status(response.status_code), retry_after)
            content = bytearray()
            for chunk in response.iter_raw():
                content += chunk
                if len(content) > MAX_RESPONSE_BYTES:
                    raise self._down(f"sent more than {MAX_RESPONSE_BYTES >> 20} MiB")
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("The response trickles in.")
            return bytes(content)
        finally:
            response.close()

    def _headers(self, key: str) -> httpx.Headers:
        # Uncompressed, so that the size that is capped is the size in memory.
        headers = httpx.Headers({"Accept": "application/json", "Accept-Encoding": "identity"})
        headers.update({"User-Agent": "askless", "Idempotency-Key": key})
        url = httpx.URL(self._spec.url)
        if url.userinfo:
            credentials = b64encode(f"{url.username}:{url.password}".encode()).decode()
            headers["Authorization"] = f"Basic {credentials}"
        if self._spec.auth_secret:
            headers[self._spec.auth_header] = self._spec.auth_secret
        return headers

    def _describe(self, error: Exception) -> str:
        if isinstance(error, httpx.TimeoutException):
            return f"did not answer within {self._spec.timeout:g} s"
        cause: BaseException | None = error
        while cause is not None:
            if isinstance(cause, ssl.SSLError):
                return f"failed the TLS handshake ({cause.reason}); check the certificates"
            cause = cause.__cause__ or cause.__context__
        if isinstance(error, httpx.ConnectError | httpx.InvalidURL):
            return "cannot be reached"
        return "broke off the connection"

    def _read_labels(self, content: bytes, ids: list[str]) -> list[object]:
        spec = self._spec
        try:
            answer = from_json(content.removeprefix(b"\xef\xbb\xbf"))
        except ValueError:
            raise self._down("sent something that is not JSON") from None
        entries = self._follow(answer, spec.labels_path)
        if not isinstance(entries, list):
            raise self._down(f"sent no list at {spec.labels_path!r}")
        if spec.id_path:
            by_id = {str(self._follow(entry, spec.id_path)): entry for entry in entries}
            if by_id.keys() != set(ids) or len(entries) != len(ids):
                raise self._down("sent other ids than it was asked about")
            entries = [by_id[item_id] for item_id in ids]
        return [self._follow(entry, spec.label_path) for entry in entries]

    def _follow(self, value: Any, path: str) -> Any:
        """A null on the way abstains. A missing key must not, or a wrong path would too."""
        for step in _steps(path):
            if value is None:
                break
            if not isinstance(value, dict) or step not in value:
                raise self._down(f"sent an answer without {path!r}")
            value = value[step]
        return value


def http_fields(spec: HttpRules, rows: pl.DataFrame) -> pl.DataFrame:
    """The fields that are sent, under the rule system's names."""
    names: dict[Any, str] = spec.field_names
    renamed = {names.get(field, field): values for field, values in item_fields(rows).items()}
    renamed.pop("", None)
    return pl.DataFrame(renamed | extra_fields(spec, rows))


def _steps(path: str) -> list[str]:
    return path.split(".") if path else []


def _describe_status(status: int) -> str:
    if status in (401, 403):
        return f"refused the credentials (HTTP {status})"
    if status == 429:
        return "asked for fewer calls (HTTP 429)"
    if 300 <= status < 400:
        return f"answered with a redirect (HTTP {status}); give the final URL"
    return f"answered HTTP {status}"
