"""Delivering webhooks, signed as the Standard Webhooks specification describes."""

from datetime import UTC, datetime

import httpx
from standardwebhooks import Webhook

from askless.errors import UnavailableError
from askless.runtime.jobs.runner import Work
from askless.v1 import store_pb2 as pb


def deliver(work: Work) -> pb.JobOutput:
    hook = work.store.GetReceiver(pb.JobRef(id=work.job.id))
    message_id, body, now = f"msg_{work.job.id}", work.params.body, datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(hook.secret).sign(message_id, now, body),
    }
    try:
        with httpx.stream("POST", hook.url, content=body, headers=headers, timeout=5) as response:
            outcome = None if response.is_success else f"answered {response.status_code}"
    except httpx.HTTPError as error:
        outcome = f"could not be reached ({type(error).__name__})"
    if outcome:
        raise UnavailableError(f"Webhook {work.params.webhook} {outcome}.")
    return pb.JobOutput()
