"""Run one job: claim it, keep the claim alive, and report how it ended."""

import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from askless.background import repeating
from askless.errors import (
    AsklessError,
    ConflictError,
    InvalidInputError,
    NotFoundError,
    UnavailableError,
)
from askless.logs import describe_crash, request_id
from askless.metrics import JOB_SECONDS
from askless.rpc.clients import store_client
from askless.settings import Settings
from askless.storage import UPLOAD_FILE, Storage, open_storage
from askless.v1 import store_pb2 as pb
from askless.v1.store_pb2_grpc import StoreStub

log = logging.getLogger(__name__)


@dataclass
class Work:
    """A claimed job, and what its handler needs."""

    job: pb.Job
    out: Path  # whatever is written here becomes visible when the job is done
    store: StoreStub
    storage: Storage
    settings: Settings

    @property
    def params(self) -> pb.JobParams:
        return self.job.params

    def manifest(self) -> pb.Manifest:
        return self.store.GetManifest(pb.ProjectRef(project=self.job.project))

    def upload(self, upload: pb.Upload) -> Path:
        return self.storage.read(upload.folder) / UPLOAD_FILE


Handler = Callable[[Work], pb.JobOutput]


class Runner:
    def __init__(self, settings: Settings, handlers: Mapping[str, Handler]) -> None:
        self.settings = settings
        self.handlers = handlers
        self.store = store_client(settings)
        self.storage = open_storage(settings)
        self.running: dict[str, pb.Job] = {}
        self.closed = False

    def run(self, job_id: str) -> None:
        if self.closed:
            return
        try:
            job = self.store.ClaimJob(pb.JobRef(id=job_id))
        except (ConflictError, NotFoundError, UnavailableError):
            return  # A repeated or stale message; if the job is still due, it is sent again.
        request_id.set(job.request_id)
        started = time.perf_counter()
        self.running[job.id] = job
        try:
            outcome = self._attempt(job)
        finally:
            del self.running[job.id]
        seconds = time.perf_counter() - started
        JOB_SECONDS.labels(job.kind, outcome).observe(seconds)
        log.info("job", extra={"kind": job.kind, "outcome": outcome, "seconds": round(seconds, 3)})

    def close(self, grace_seconds: float) -> None:
        """Take no more jobs, and hand back those that do not end in time."""
        self.closed = True
        deadline = time.monotonic() + grace_seconds
        while self.running and time.monotonic() < deadline:
            time.sleep(0.05)
        for job in list(self.running.values()):
            self._fail(job, "", pb.FailJobRequest.OUTLOOK_LATER, retry_after=0)

    def _attempt(self, job: pb.Job) -> str:
        try:
            claim = pb.Claim(id=job.id, attempt=job.attempt)
            with repeating(lambda: self._keep(claim), self.settings.job_lease_seconds / 6):
                with self.storage.write(job.folder) as out:
                    work = Work(job, out, self.store, self.storage, self.settings)
                    output = self.handlers[job.kind](work)
                self.store.FinishJob(pb.FinishJobRequest(claim=claim, output=output))
        except UnavailableError as error:
            delay = getattr(error, "retry_after", None)
            self._fail(job, str(error), pb.FailJobRequest.OUTLOOK_LATER, delay)
            return "postponed"
        except (InvalidInputError, ConflictError, NotFoundError) as error:
            self._fail(job, str(error), pb.FailJobRequest.OUTLOOK_HOPELESS)
            return "refused"
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # A panic in a Rust library is no Exception.
            log.exception("A %s job crashed", job.kind)
            cause = str(error) if isinstance(error, AsklessError) else describe_crash(error)
            self._fail(job, cause, pb.FailJobRequest.OUTLOOK_UNSPECIFIED)
            return "crashed"
        return "done"

    def _keep(self, claim: pb.Claim) -> None:
        try:
            self.store.KeepJob(claim)
        except (ConflictError, NotFoundError):
            log.debug("A job was taken away while it ran; its result will be refused")

    def _fail(
        self,
        job: pb.Job,
        error: str,
        outlook: "pb.FailJobRequest.Outlook.ValueType",
        retry_after: float | None = None,
    ) -> None:
        claim = pb.Claim(id=job.id, attempt=job.attempt)
        try:
            self.store.FailJob(
                pb.FailJobRequest(
                    claim=claim, error=error, outlook=outlook, retry_after=retry_after
                )
            )
        except AsklessError:
            log.info("The store did not take a job's failure; its claim is lost or will lapse")
