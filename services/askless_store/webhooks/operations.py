"""Subscribing, and queueing deliveries in the transaction that made their news true."""

import base64
import json
import secrets
import time
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, select

from askless.api import webhooks as api
from askless.errors import ForbiddenError, InvalidInputError, NotFoundError
from askless.runtime.network import without_secrets
from askless.v1 import store_pb2 as pb
from askless_store.access.log import log_event
from askless_store.database import Db
from askless_store.jobs.queue import cancel, enqueue, params_of
from askless_store.jobs.tables import Job
from askless_store.projects.tables import Project
from askless_store.queries import count_of, row_of, rows_of, shown
from askless_store.registry import applies, reads, writes
from askless_store.tasks.queries import find_annotator, is_free, suits
from askless_store.tasks.tables import Annotator, Task
from askless_store.webhooks.tables import Webhook

MAX_WEBHOOKS = 20
MAX_OF_AN_ANNOTATOR = 5


@writes
def add_webhook(db: Db, project: Project, call: pb.Call, new: api.NewWebhook) -> api.Webhook:
    owner = _annotator_of(call)
    allowed = api.EVENT_TYPES if owner is None else ("tasks.ready",)
    if not set(new.events or ()) <= set(allowed):
        raise ForbiddenError("An annotator can subscribe to tasks.ready alone.")
    who, most = ("A project", MAX_WEBHOOKS) if owner is None else ("You", MAX_OF_AN_ANNOTATOR)
    if count_of(db, Webhook, project, Webhook.annotator == owner) >= most:
        raise InvalidInputError(f"{who} can have {most} webhooks at most.")
    row = Webhook(
        project_id=project.id,
        annotator=owner,
        url=str(new.url),
        events=list(new.events or allowed),
        ca_certificate=new.ca_certificate,
        secret=f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}",
    )
    db.add(row)
    db.flush()
    log_event(db, project, "webhook.added", id=row.id, url=without_secrets(row.url))
    return _shown(db, project, row, row.secret)


@reads
def list_webhooks(db: Db, project: Project, call: pb.Call) -> api.Webhooks:
    rows = rows_of(db, Webhook, project, *_visible_to(call))
    return api.Webhooks(webhooks=[_shown(db, project, row) for row in rows])


@writes
def remove_webhook(db: Db, project: Project, call: pb.Call) -> None:
    if (row := row_of(db, Webhook, project, Webhook.id == call.id, *_visible_to(call))) is None:
        raise NotFoundError(f"The project has no webhook {call.id}.")
    _remove(db, project, row)


def remove_webhooks_of(db: Db, project: Project, annotator: Annotator) -> None:
    for row in rows_of(db, Webhook, project, Webhook.annotator == annotator.number):
        _remove(db, project, row)


def _remove(db: Db, project: Project, row: Webhook) -> None:
    db.delete(row)
    cancel(db, project, Job.lane == f"webhook:{row.id}")
    log_event(db, project, "webhook.removed", id=row.id)


def _annotator_of(call: pb.Call) -> int | None:
    return call.caller.annotator if call.caller.role == "annotator" else None


def _visible_to(call: pb.Call) -> list[ColumnElement[bool]]:
    """An admin sees all, and an annotator its own."""
    return [] if (owner := _annotator_of(call)) is None else [Webhook.annotator == owner]


def _shown(db: Db, project: Project, row: Webhook, secret: str | None = None) -> api.Webhook:
    owner = None if row.annotator is None else find_annotator(db, project, row.annotator).name
    return shown(api.Webhook, row, url=without_secrets(row.url), annotator=owner, secret=secret)


@reads
def get_receiver(db: Db, request: pb.JobRef) -> pb.Receiver:
    job = db.scalar(select(Job).filter_by(token=request.id))
    if job is None or (row := db.get(Webhook, params_of(job).webhook)) is None:
        raise NotFoundError("The webhook has been removed.")
    return pb.Receiver(
        url=row.url,
        secret=row.secret,
        ca_certificate=row.ca_certificate or "",
        of_vendor=row.annotator is not None,
    )


@applies("webhook")
def _delivered(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    if output.receiver_gone:
        row = db.get_one(Webhook, params_of(job).webhook)
        row.stopped = True
        cancel(db, project, Job.lane == job.lane, Job.id != job.id)
        log_event(db, project, "webhook.stopped", id=row.id)


def announce(db: Db, project: Project, event: str, **data: Any) -> None:
    for webhook in rows_of(db, Webhook, project):
        if event not in webhook.events or webhook.stopped:
            continue
        if webhook.annotator is None:
            _deliver(db, project, webhook, event, data)
        elif waiting := _tasks_for(db, project, webhook.annotator):
            _deliver(db, project, webhook, event, {"tasks": waiting})


def _tasks_for(db: Db, project: Project, number: int) -> int:
    """An annotator hears only of the tasks that it could lease now."""
    annotator = find_annotator(db, project, number)
    if not annotator.active or annotator.blocked:
        return 0
    return count_of(db, Task, project, is_free(time.time()), suits(annotator))


def _deliver(db: Db, project: Project, webhook: Webhook, event: str, data: dict[str, Any]) -> None:
    body = {
        "type": event,
        "timestamp": datetime.now(UTC).isoformat(),
        "data": {"project": project.name, **data},
    }
    params = pb.JobParams(webhook=webhook.id, body=json.dumps(body))
    enqueue(db, project, "webhook", params, lane=f"webhook:{webhook.id}")
