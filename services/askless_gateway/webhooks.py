"""Delivering webhooks, as the Standard Webhooks specification describes."""

from contextlib import closing
from datetime import UTC, datetime
from http import HTTPStatus

from standardwebhooks import Webhook

from askless.errors import RateLimitedError, UnavailableError
from askless.runtime.endpoints import Endpoint, EndpointError, seconds_to_wait
from askless.runtime.jobs.runner import Work
from askless.runtime.network import proxy_for
from askless.runtime.tls import make_tls_context
from askless.v1 import store_pb2 as pb

TIMEOUT_SECONDS: float = 20


def deliver(work: Work) -> pb.JobOutput:
    hook = work.store.GetReceiver(pb.JobRef(id=work.job.id))
    message_id, body, now = f"msg_{work.job.id}", work.params.body, datetime.now(UTC)
    headers = {
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(hook.secret).sign(message_id, now, body),
    }
    tls = make_tls_context(hook.ca_certificate or None)
    try:
        with closing(Endpoint(hook.url, tls, TIMEOUT_SECONDS, proxy_for(hook.url))) as receiver:
            receiver.post(body.encode(), headers)
    except EndpointError as error:
        if error.status == HTTPStatus.GONE:
            return pb.JobOutput(receiver_gone=True)
        message = f"Webhook {work.params.webhook} {error}."
        if seconds := seconds_to_wait(error.retry_after):
            raise RateLimitedError(message, seconds) from None
        raise UnavailableError(message) from None
    return pb.JobOutput()
