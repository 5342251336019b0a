"""Announcing due jobs on their queues. The database is the truth, and a message only a hint."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import delete, func, select, update

from askless.domain.states import JobState
from askless.errors import UnavailableError
from askless.runtime.jobs.broker import reaching_broker
from askless.runtime.jobs.queues import QUEUE_OF, TASK_NAME, celery_app
from askless.runtime.metrics import JOBS, LIVE_JOBS
from askless_store.database import Database
from askless_store.jobs.queue import count_crash, is_due, requeue
from askless_store.jobs.tables import Job

_RESEND_SECONDS = 3


class Dispatcher:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.celery = celery_app(database.settings)
        self._patient_until = 0.0

    def note_outage(self) -> None:
        """No worker could renew its claim while the store was away, so give them time."""
        self._patient_until = time.monotonic() + self.database.settings.job_lease_seconds / 3

    def send_due(self) -> None:
        now = time.time()
        due = select(Job.id, Job.token, Job.kind, Job.attempt, Job.sent_at).where(is_due(now))
        queues = defaultdict(list)
        with self.database.reading() as db:
            for job in db.execute(due.order_by(Job.sent_at, Job.id)):
                queues[QUEUE_OF[job.kind]].append(job)
        for queue, jobs in queues.items():
            new = [job for job in jobs if job.sent_at == 0]
            for job in self._lost(queue, jobs[len(new) :], now) + new:
                self._send(queue, job)

    def reclaim_lapsed(self) -> None:
        """A worker that stops renewing its claim has died."""
        lapsed = select(Job).where(
            Job.state.in_((JobState.RUNNING, JobState.CANCELLED)), Job.due_at < time.time()
        )
        try:
            with self.database.reading() as db:
                if db.scalar(lapsed.limit(1)) is None:
                    return
        except UnavailableError:
            self.note_outage()
            raise
        if time.monotonic() < self._patient_until:
            return
        with self.database.writing() as db:
            for job in db.scalars(lapsed.with_for_update(skip_locked=True)).all():
                if job.state == JobState.CANCELLED:
                    db.delete(job)
                else:
                    count_crash(db, job, "Its worker died or lost touch")

    def restart_all(self) -> None:
        """After a restart of the embedded system, no worker or message is left."""
        with self.database.writing() as db:
            db.execute(delete(Job).filter_by(state=JobState.CANCELLED))
            for job in db.scalars(
                select(Job).where(Job.state.in_((JobState.QUEUED, JobState.RUNNING)))
            ).all():
                if job.state == JobState.RUNNING:
                    count_crash(db, job, "askless stopped while it ran")
                if job.state == JobState.QUEUED:
                    requeue(db, job)

    def publish_metrics(self) -> None:
        totals: Counter[tuple[str, str]] = Counter()
        counts = select(Job.kind, Job.state, func.count()).where(Job.state != JobState.DONE)
        with self.database.reading() as db:
            for kind, state, count in db.execute(counts.group_by(Job.kind, Job.state)):
                totals[QUEUE_OF[kind], state] += count
        for queue in QUEUE_OF.values():
            LIVE_JOBS.labels(queue).set(
                totals[queue, JobState.QUEUED] + totals[queue, JobState.RUNNING]
            )
            for state in (JobState.QUEUED, JobState.RUNNING, JobState.FAILED):
                JOBS.labels(queue, state).set(totals[queue, state])

    def _lost(self, queue: str, sent: Sequence[Any], now: float) -> list[Any]:
        """A queue that is shorter than its list of jobs has lost the oldest messages.

        Sending only those again keeps the queue short while its workers are away.
        """
        overdue = [job for job in sent if job.sent_at < now - _RESEND_SECONDS]
        if not overdue:
            return []
        with reaching_broker(), self.celery.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
            waiting = connection.default_channel.queue_declare(queue).message_count
        return overdue[: max(len(sent) - waiting, 0)]

    def _send(self, queue: str, job: Any) -> None:
        # Noted first: by the time that the message is out, the job may have moved on.
        unchanged = update(Job).filter_by(id=job.id, attempt=job.attempt, sent_at=job.sent_at)
        with self.database.writing() as db:
            ours = db.scalar(unchanged.values(sent_at=time.time()).returning(Job.id))
        if ours:  # Otherwise another replica sent it.
            with reaching_broker():
                self.celery.send_task(TASK_NAME, [job.token], queue=queue, ignore_result=True)
