"""Announcing due jobs on their queues. The database is the truth, and a message only a hint."""

import time

from kombu.exceptions import OperationalError
from sqlalchemy import func, select, update

from askless.errors import UnavailableError
from askless.jobs.queues import QUEUE_OF, TASK_NAME, celery_app
from askless.metrics import JOBS
from askless_store.database import Database
from askless_store.tables import Job
from askless_store.work.queue import count_crash, is_due, requeue

_RESEND_SECONDS = 5
# Workers take the oldest first, so repeating the rest of a long backlog would only fill the queue.
_RESENT_PER_KIND = 4


class Dispatcher:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.celery = celery_app(database.settings)

    def send_due(self) -> None:
        now = time.time()
        place = func.row_number().over(partition_by=Job.kind, order_by=Job.id).label("place")
        due = select(Job.id, Job.token, Job.kind, Job.attempt, Job.sent_at, place).where(
            is_due(now)
        )
        with self.database.reading() as db:
            jobs = db.execute(due.order_by(Job.id)).all()
        for job in jobs:
            lost = job.sent_at < now - _RESEND_SECONDS and job.place <= _RESENT_PER_KIND
            if job.sent_at == 0 or lost:
                # Noted first: by the time that the message is out, the job may have moved on.
                with self.database.writing() as db:
                    same = (Job.id == job.id) & (Job.attempt == job.attempt)
                    db.execute(update(Job).where(same).values(sent_at=now))
                self._send(job.token, job.kind)

    def reclaim_lapsed(self) -> None:
        """A worker that stops renewing its claim has died."""
        lapsed = select(Job).where(Job.state == "running", Job.due_at < time.time())
        with self.database.reading() as db:
            if db.scalar(lapsed.limit(1)) is None:
                return
        with self.database.writing() as db:
            for job in db.scalars(lapsed.with_for_update(skip_locked=True)).all():
                count_crash(db, job, "Its worker died or lost touch")

    def restart_all(self) -> None:
        """After a restart of the embedded system, no worker or message is left."""
        with self.database.writing() as db:
            for job in db.scalars(select(Job).where(Job.state.in_(("queued", "running")))).all():
                if job.state == "running":
                    count_crash(db, job, "askless stopped while it ran")
                if job.state == "queued":
                    requeue(db, job)

    def publish_metrics(self) -> None:
        totals = {
            (queue, state): 0
            for queue in QUEUE_OF.values()
            for state in ("queued", "running", "failed")
        }
        counts = select(Job.kind, Job.state, func.count()).where(Job.state != "done")
        with self.database.reading() as db:
            for kind, state, count in db.execute(counts.group_by(Job.kind, Job.state)):
                totals[QUEUE_OF[kind], state] += count
        for labels, total in totals.items():
            JOBS.labels(*labels).set(total)

    def _send(self, token: str, kind: str) -> None:
        try:
            self.celery.send_task(TASK_NAME, [token], queue=QUEUE_OF[kind], ignore_result=True)
        except OperationalError as error:
            raise UnavailableError("The message broker is not answering.") from error
