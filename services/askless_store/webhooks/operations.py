"""Subscribing, and queueing deliveries in the transaction that made their news true."""

import base64
import json
import secrets
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import select

from askless.api import webhooks as api
from askless.errors import InvalidInputError, NotFoundError
from askless.runtime.network import without_secrets
from askless.v1 import store_pb2 as pb
from askless_store.access.log import log_event
from askless_store.database import Db
from askless_store.jobs.queue import cancel, enqueue, params_of
from askless_store.jobs.tables import Job
from askless_store.projects.tables import Project
from askless_store.queries import count_of, row_of, rows_of, shown
from askless_store.registry import applies, reads, writes
from askless_store.webhooks.tables import Webhook

MAX_WEBHOOKS = 20


@writes
def add_webhook(db: Db, project: Project, new: api.NewWebhook) -> api.Webhook:
    if count_of(db, Webhook, project) >= MAX_WEBHOOKS:
        raise InvalidInputError(f"A project can have {MAX_WEBHOOKS} webhooks at most.")
    row = Webhook(
        project_id=project.id,
        url=str(new.url),
        events=new.events,
        ca_certificate=new.ca_certificate,
        secret=f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}",
    )
    db.add(row)
    db.flush()
    log_event(db, project, "webhook.added", id=row.id, url=without_secrets(row.url))
    return shown(api.Webhook, row, url=without_secrets(row.url))


@reads
def list_webhooks(db: Db, project: Project) -> api.Webhooks:
    rows = rows_of(db, Webhook, project)
    return api.Webhooks(
        webhooks=[shown(api.Webhook, r, url=without_secrets(r.url), secret=None) for r in rows]
    )


@writes
def remove_webhook(db: Db, project: Project, call: pb.Call) -> None:
    if (row := row_of(db, Webhook, project, Webhook.id == call.id)) is None:
        raise NotFoundError(f"The project has no webhook {call.id}.")
    db.delete(row)
    cancel(db, project, Job.lane == f"webhook:{call.id}")
    log_event(db, project, "webhook.removed", id=call.id)


@reads
def get_receiver(db: Db, request: pb.JobRef) -> pb.Receiver:
    job = db.scalar(select(Job).filter_by(token=request.id))
    if job is None or (row := db.get(Webhook, params_of(job).webhook)) is None:
        raise NotFoundError("The webhook has been removed.")
    return pb.Receiver(url=row.url, secret=row.secret, ca_certificate=row.ca_certificate or "")


@applies("webhook")
def _delivered(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    if output.receiver_gone:
        row = db.get_one(Webhook, params_of(job).webhook)
        row.stopped = True
        cancel(db, project, Job.lane == job.lane, Job.id != job.id)
        log_event(db, project, "webhook.stopped", id=row.id)


def announce(db: Db, project: Project, event: str, **data: Any) -> None:
    for webhook in rows_of(db, Webhook, project):
        if event in webhook.events and not webhook.stopped:
            body = {
                "type": event,
                "timestamp": datetime.now(UTC).isoformat(),
                "data": {"project": project.name, **data},
            }
            params = pb.JobParams(webhook=webhook.id, body=json.dumps(body))
            enqueue(db, project, "webhook", params, lane=f"webhook:{webhook.id}")
