"""Which items wait for review."""

from sqlalchemy import select

from askless_store.database import Db
from askless_store.projects.tables import Project
from askless_store.queries import delete_of
from askless_store.reviews.tables import Review


def waiting_items(db: Db, project: Project) -> list[int]:
    """In the order in which they were sent."""
    return list(
        db.scalars(select(Review.item).filter_by(project_id=project.id).order_by(Review.id))
    )


def set_waiting(db: Db, project: Project, item: int, *, waiting: bool) -> None:
    delete_of(db, Review, project, Review.item == item)
    if waiting:
        db.add(Review(project_id=project.id, item=item))
