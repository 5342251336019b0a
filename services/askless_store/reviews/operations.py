"""Sending items to review, and taking that back. Rounds turn the requests into tasks."""

import time

from sqlalchemy import func, select

from askless.api import search as api
from askless.domain.money import UNIT, to_units
from askless.v1 import store_pb2 as pb
from askless_store.access.log import log_event
from askless_store.database import Db
from askless_store.jobs.queue import cancel_round, give_up, params_of
from askless_store.jobs.tables import Job
from askless_store.projects.tables import Project
from askless_store.queries import delete_of, insert_all, rows_of
from askless_store.registry import applies, writes
from askless_store.reviews.queries import waiting_items
from askless_store.reviews.tables import Review
from askless_store.tasks import queries as tasks
from askless_store.tasks.tables import Annotator, Task


@applies("review")
def _chosen(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    waiting = set(waiting_items(db, project))
    added = [item for item in output.items if item not in waiting]
    if len(waiting) + len(added) > api.MAX_REVIEWS:
        give_up(
            db,
            job,
            f"{len(waiting):,} items wait for review already; the limit is {api.MAX_REVIEWS:,}.",
        )
        return
    in_house = rows_of(db, Annotator, project, Annotator.active & ~Annotator.external)
    price = max((row.price for row in [r for r in in_house if r.expert] or in_house), default=UNIT)
    queued = select(func.sum(Task.price)).where(
        Task.project_id == project.id, tasks.is_free(time.time())
    )
    left = project.budget - project.spent - project.reserved + int(db.scalar(queued) or 0)
    job.result = api.Review(
        items=len(output.items),
        added=len(added),
        cost=to_units(len(added) * price),
        money_left=to_units(left),
    ).model_dump_json()
    if added and not api.ReviewRequest.model_validate_json(params_of(job).body).dry_run:
        insert_all(db, Review, [{"project_id": project.id, "item": item} for item in added])
        tasks.withdraw_free(db, project, Task.purpose != "review")  # So that these come first.
        log_event(db, project, "review.added", items=len(added))


@writes
def cancel_reviews(db: Db, project: Project) -> None:
    """A task that someone holds can still be answered."""
    if waiting := waiting_items(db, project):
        delete_of(db, Review, project)
        tasks.withdraw_free(db, project, Task.purpose == "review")
        cancel_round(db, project)
        log_event(db, project, "review.cancelled", items=len(waiting))
