"""Run one job: claim it, keep the claim alive, and report how it ended."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import Context, copy_context
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from askless.errors import (
    AsklessError,
    ConflictError,
    InvalidInputError,
    NotFoundError,
    UnavailableError,
)
from askless.runtime.jobs.pulse import Pulse
from askless.runtime.jobs.queues import QUEUE_OF
from askless.runtime.logs import describe_crash, request_id
from askless.runtime.metrics import TIMINGS
from askless.runtime.rpc.clients import store_client
from askless.runtime.settings import Settings
from askless.runtime.storage import UPLOAD_FILE, Storage, open_storage
from askless.v1 import store_pb2 as pb
from askless.v1.store_pb2_grpc import StoreStub

log = logging.getLogger(__name__)

_REPORT_SECONDS = 60
_MOST_THREADS = 1_000  # They start as they are needed, and a job that hangs keeps its own.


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
        self.closed = False
        self._threads = ThreadPoolExecutor(_MOST_THREADS, "job")
        # By thread; None while the claim is on its way.
        self._running: dict[int, pb.Job | None] = {}

    def run(self, job_id: str, queue: str) -> None:
        thread = threading.get_ident()
        self._running[thread] = None
        try:
            job = None if self.closed else self._claim(job_id)
            if job and QUEUE_OF[job.kind] != queue:  # A late message about its previous step.
                self._hand_back(job)
            elif job:
                self._running[thread] = job
                Context().run(self._run, job)  # Its request id must not outlive it.
        finally:
            del self._running[thread]

    def close(self, grace_seconds: float) -> None:
        """Take no more jobs, and hand back those that do not end in time."""
        self.closed = True
        deadline = time.monotonic() + grace_seconds
        while self._running and time.monotonic() < deadline:
            time.sleep(0.05)
        for job in filter(None, list(self._running.values())):
            self._hand_back(job)

    def _hand_back(self, job: pb.Job) -> None:
        self._fail(job, "", pb.FailJobRequest.OUTLOOK_LATER, retry_after=0)

    def _claim(self, job_id: str) -> pb.Job | None:
        try:
            return self.store.ClaimJob(pb.JobRef(id=job_id))
        except (ConflictError, NotFoundError):
            pass  # A repeated or stale message.
        except AsklessError as error:
            log.warning("A job could not be claimed, and will be sent again: %s", error)
        return None

    def _run(self, job: pb.Job) -> None:
        request_id.set(job.request_id)
        started = time.perf_counter()
        outcome = self._attempt(job)
        seconds = time.perf_counter() - started
        TIMINGS.record("job", seconds, job.kind, outcome)
        log.info("job", extra={"kind": job.kind, "outcome": outcome, "seconds": round(seconds, 3)})

    def _attempt(self, job: pb.Job) -> str:
        try:
            self._supervise(job)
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

    def _supervise(self, job: pb.Job) -> None:
        """No thread can be stopped, so the work has its own, which is left behind if it hangs."""
        claim = pb.Claim(id=job.id, attempt=job.attempt)
        pulse = Pulse(self.settings.job_idle_seconds)
        work = self._threads.submit(copy_context().run, self._work, job, claim, pulse)
        while not wait([work], self.settings.job_lease_seconds / 6).done:
            if trouble := pulse.trouble():
                raise AsklessError(trouble)
            self._keep(claim)
        work.result()

    def _work(self, job: pb.Job, claim: pb.Claim, pulse: Pulse) -> None:
        pulse.follow_this_thread()
        with self.storage.write(job.folder) as out:
            output = self.handlers[job.kind](
                Work(job, out, self.store, self.storage, self.settings)
            )
        self._report(self.store.FinishJob, pb.FinishJobRequest(claim=claim, output=output))

    def _report(self, call: Callable[..., object], ending: Any) -> None:
        """A short outage of the store must cost neither the work nor one of the job's tries."""
        deadline = time.monotonic() + _REPORT_SECONDS
        while True:
            try:
                # On the way out, the store may be stopping too.
                call(ending, **({"timeout": 3} if self.closed else {}))
                return
            except UnavailableError:
                if self.closed or time.monotonic() > deadline:
                    raise
                time.sleep(0.5)

    def _keep(self, claim: pb.Claim) -> None:
        try:
            self.store.KeepJob(claim, timeout=self.settings.job_lease_seconds / 3)
        except (ConflictError, NotFoundError):
            log.debug("A job was taken away while it ran; its result will be refused")
        except AsklessError as error:
            log.warning("%s", error)

    def _fail(
        self,
        job: pb.Job,
        error: str,
        outlook: "pb.FailJobRequest.Outlook.ValueType",
        retry_after: float | None = None,
    ) -> None:
        claim = pb.Claim(id=job.id, attempt=job.attempt)
        ending = pb.FailJobRequest(
            claim=claim, error=error, outlook=outlook, retry_after=retry_after
        )
        try:
            self._report(self.store.FailJob, ending)
        except AsklessError:
            log.info("The store did not take a job's failure; its claim is lost or will lapse")
