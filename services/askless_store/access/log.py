"""The log of changes."""

import json
from typing import Any

from askless.api import access as api
from askless.runtime.rpc.wire import actor
from askless.v1 import store_pb2 as pb
from askless_store.access.paging import page_of
from askless_store.access.tables import Event
from askless_store.database import Db
from askless_store.projects.queries import find_project
from askless_store.projects.tables import Project
from askless_store.queries import shown
from askless_store.registry import reads


def log_event(db: Db, project: Project | None, action: str, **detail: Any) -> None:
    db.add(
        Event(
            project_id=project.id if project else None,
            actor=actor.get(),
            action=action,
            detail=json.dumps(detail),
        )
    )


@reads
def list_events(db: Db, call: pb.Call, page: api.Page) -> api.Events:
    project_id = find_project(db, call.project).id if call.project else None
    rows = page_of(db, Event, page, Event.project_id == project_id)
    return api.Events(events=[shown(api.Event, row, detail=json.loads(row.detail)) for row in rows])
