"""What a project has imported."""

from askless_store.database import Db
from askless_store.imports.tables import Import
from askless_store.projects.tables import Project
from askless_store.queries import row_of


def has_items(db: Db, project: Project) -> bool:
    return row_of(db, Import, project, Import.items > 0) is not None
