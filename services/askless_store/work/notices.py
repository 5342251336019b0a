"""Webhook deliveries, queued in the transaction that made their news true."""

import json
from datetime import UTC, datetime
from typing import Any

from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.records import rows_of
from askless_store.tables import Project, Webhook
from askless_store.work.queue import enqueue


def announce(db: Db, project: Project, event: str, **data: Any) -> None:
    for webhook in rows_of(db, Webhook, project):
        if event in webhook.events:
            body = {
                "type": event,
                "timestamp": datetime.now(UTC).isoformat(),
                "data": {"project": project.name, **data},
            }
            params = pb.JobParams(webhook=webhook.id, body=json.dumps(body))
            enqueue(db, project, "webhook", params, lane=f"webhook:{webhook.id}")
