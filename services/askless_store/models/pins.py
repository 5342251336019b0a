"""The history of pins. The project's log holds it, so it is the one that an auditor reads."""

import json
from collections.abc import Sequence

from sqlalchemy import select

from askless.errors import ConflictError
from askless_store.access.tables import Event
from askless_store.database import Db
from askless_store.projects.tables import Project

PINNED, ROLLED_BACK = "model.pinned", "model.rolled_back"


def ever_pinned(db: Db, project: Project) -> set[int]:
    return {version for _, version in _changes(db, project)}


def version_before(db: Db, project: Project, kept: Sequence[int]) -> int:
    """Where a rollback goes. Pins are a stack, and a rollback takes the top one off."""
    stack: list[int] = []
    for action, version in _changes(db, project):
        if action == ROLLED_BACK:
            while stack and stack.pop() != version:
                pass
        stack.append(version)
    stack = [version for version in stack if version in kept]  # An erasure drops them all.
    serving = project.pinned_version or project.last_version
    if earlier := [version for version in stack if version != serving]:
        return earlier[-1]
    if project.pinned_version:
        raise ConflictError(
            f"No version was pinned before version {serving}. Pin another, or follow the latest."
        )
    if earlier := [version for version in kept if version < serving]:
        return earlier[-1]
    raise ConflictError("There is no earlier model version to roll back to.")


def _changes(db: Db, project: Project) -> list[tuple[str, int]]:
    """Unpinning is none of them: a rollback after it returns to the last pin."""
    own = select(Event).filter_by(project_id=project.id).order_by(Event.id)
    events = db.scalars(own.where(Event.action.in_((PINNED, ROLLED_BACK))))
    changes = ((event.action, json.loads(event.detail)["version"]) for event in events)
    return [(action, version) for action, version in changes if version is not None]
