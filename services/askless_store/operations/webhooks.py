"""Subscriptions to a project's news."""

import base64
import secrets

from askless.errors import InvalidInputError, NotFoundError
from askless.runtime.network import without_secrets
from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.records import (
    count_of,
    find_project,
    lock_project,
    log_event,
    row_of,
    rows_of,
    to_message,
)
from askless_store.registry import reads, writes
from askless_store.tables import Job, Project, Webhook
from askless_store.work.queue import cancel

MAX_WEBHOOKS = 20


@writes
def add_webhook(db: Db, request: pb.AddWebhookRequest) -> pb.Webhook:
    project = lock_project(db, request.project)
    if count_of(db, Webhook, project) >= MAX_WEBHOOKS:
        raise InvalidInputError(f"A project can have {MAX_WEBHOOKS} webhooks at most.")
    row = Webhook(
        project_id=project.id,
        url=request.url,
        events=list(request.events),
        secret=f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}",
    )
    db.add(row)
    db.flush()
    log_event(db, project, "webhook.added", id=row.id, url=without_secrets(row.url))
    return to_message(pb.Webhook, row, url=without_secrets(row.url))


@reads
def get_webhook(db: Db, request: pb.WebhookRef) -> pb.Webhook:
    return to_message(pb.Webhook, _find(db, find_project(db, request.project), request.id))


@reads
def list_webhooks(db: Db, request: pb.ProjectRef) -> pb.Webhooks:
    rows = rows_of(db, Webhook, find_project(db, request.project))
    return pb.Webhooks(
        webhooks=[
            to_message(pb.Webhook, row, url=without_secrets(row.url), secret=None) for row in rows
        ]
    )


@writes
def remove_webhook(db: Db, request: pb.WebhookRef) -> pb.Empty:
    project = lock_project(db, request.project)
    db.delete(_find(db, project, request.id))
    cancel(db, project, Job.lane == f"webhook:{request.id}")
    log_event(db, project, "webhook.removed", id=request.id)
    return pb.Empty()


def _find(db: Db, project: Project, webhook_id: int) -> Webhook:
    row = row_of(db, Webhook, project, Webhook.id == webhook_id)
    if row is None:
        raise NotFoundError(f"The project has no webhook {webhook_id}.")
    return row
