"""Celery workers, one thread for each queue. Nothing forks, as that breaks gRPC and CUDA."""

import logging
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from celery.worker.consumer import Consumer

from askless.errors import InvalidInputError, UnavailableError
from askless.runtime.background import repeating
from askless.runtime.jobs.broker import check_broker
from askless.runtime.jobs.queues import JOBS_AT_ONCE, QUEUE_OF, TASK_NAME, celery_app
from askless.runtime.jobs.runner import Handler, Runner
from askless.runtime.settings import Settings

log = logging.getLogger(__name__)

_SETTING_UP = threading.Lock()


@contextmanager
def working(settings: Settings, handlers: Mapping[str, Handler]) -> Iterator[None]:
    """Take the jobs that `handlers` names from their queues, until the block ends."""
    runner = Runner(settings, handlers)
    for queue in _queues(settings, handlers):
        threading.Thread(target=_consume, args=(runner, queue), name=queue, daemon=True).start()
    try:
        with repeating(runner.storage.drop_stale_copies, 30):
            yield
    finally:
        runner.close(settings.stop_seconds)


def _queues(settings: Settings, handlers: Mapping[str, Handler]) -> set[str]:
    own = {QUEUE_OF[kind] for kind in handlers}
    chosen = {name.strip() for name in settings.queues.split(",")} if settings.queues else own
    if not chosen <= own:
        raise InvalidInputError(f"ASKLESS_QUEUES: this service has {', '.join(sorted(own))}.")
    return chosen


def _consume(runner: Runner, queue: str) -> None:
    take = _taker(runner, queue)
    while not runner.closed:
        try:
            check_broker(runner.settings)
            _worker(runner.settings, queue, take).start()
        except UnavailableError as error:
            log.warning("%s", error)
        except Exception:
            log.exception("The worker of the %s queue failed, and is started again", queue)
        time.sleep(1)


def _taker(runner: Runner, queue: str) -> Callable[[str], None]:
    """Starts a job and returns when there is room for another, so other replicas get the rest."""
    room = threading.Semaphore(JOBS_AT_ONCE.get(queue, 1) - 1)

    def run(job_id: str) -> None:
        try:
            runner.run(job_id, queue)
        finally:
            room.release()

    def take(job_id: str) -> None:
        threading.Thread(target=run, args=[job_id], name=queue, daemon=True).start()
        room.acquire()
        if runner.closed:
            threading.Event().wait()

    return take


class _PromptConsumer(Consumer):
    def ensure_connected(self, conn: Any) -> Any:
        """Celery's own pause between tries grows to 30 s, and so outlasts the outage."""

        def complain(error: Exception, _pause: float) -> None:
            log.warning("The message broker is not answering: %s", error)

        return conn.ensure_connection(complain, interval_start=1, interval_step=1, interval_max=2)


def _worker(settings: Settings, queue: str, take: Callable[[str], None]) -> Any:
    with _SETTING_UP:  # Celery's set-up touches state that the whole process shares.
        app = celery_app(settings)
        app.set_current()  # For this thread alone, which is also the one that runs the tasks.

        @app.task(name=TASK_NAME, shared=False)
        def run_job(job_id: str) -> None:
            take(job_id)

        return app.WorkController(
            hostname=f"{queue}@{socket.gethostname()}",
            queues=[queue],
            consumer_cls=_PromptConsumer,
            pool="solo",
            concurrency=1,
            use_eventloop=False,
            without_heartbeat=True,
            without_mingle=True,
            without_gossip=True,
        )
