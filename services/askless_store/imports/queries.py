"""A project's imports, in the order of their items."""

from collections.abc import Sequence

from sqlalchemy import func, select

from askless_store.database import Db
from askless_store.imports.tables import Import
from askless_store.projects.tables import Project


def imports_of(db: Db, project: Project) -> Sequence[Import]:
    own = select(Import).filter_by(project_id=project.id)
    return db.scalars(own.order_by(func.coalesce(Import.place, Import.id))).all()
