"""Searching a project's rows with no transaction open, since that takes long."""

from collections.abc import Callable
from typing import TypeVar

from polars.exceptions import PolarsError

from askless.v1 import store_pb2 as pb
from askless_store.database import Database
from askless_store.projects.catalog import manifest_of
from askless_store.projects.queries import find_project

T = TypeVar("T")


def search_imports(
    database: Database, project: str, search: Callable[[list[pb.Import]], T]
) -> tuple[T, list[pb.Import]]:
    """What was found, and in which imports. It begins again if their files are replaced."""
    imports = _imports(database, project)
    while True:
        try:
            return search(imports), imports
        except (OSError, PolarsError):
            searched, imports = imports, _imports(database, project)
            if imports == searched:
                raise


def _imports(database: Database, project: str) -> list[pb.Import]:
    with database.reading() as db:
        return list(manifest_of(db, find_project(db, project)).imports)
