"""Delivering webhooks, as the Standard Webhooks specification describes."""

import socket
from contextlib import closing
from datetime import UTC, datetime
from http import HTTPStatus
from ipaddress import ip_address
from urllib.parse import urlsplit

from standardwebhooks import Webhook

from askless.errors import InvalidInputError, RateLimitedError, UnavailableError
from askless.runtime.endpoints import Endpoint, EndpointError, seconds_to_wait
from askless.runtime.jobs.runner import Work
from askless.runtime.network import is_private, proxy_for
from askless.runtime.settings import Settings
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
    proxy = proxy_for(hook.url)
    try:
        address = _checked_address(hook.url, work.settings, proxy) if hook.of_vendor else None
        with closing(Endpoint(hook.url, tls, TIMEOUT_SECONDS, proxy, address)) as receiver:
            receiver.post(body.encode(), headers)
    except EndpointError as error:
        if error.status == HTTPStatus.GONE:
            return pb.JobOutput(receiver_gone=True)
        message = f"Webhook {work.params.webhook} {error}."
        if seconds := seconds_to_wait(error.retry_after):
            raise RateLimitedError(message, seconds) from None
        raise UnavailableError(message) from None
    return pb.JobOutput()


def refuse_inner_address(host: str, settings: Settings) -> None:
    """A vendor chooses where the gateway posts, which must not be a way into the bank's network.

    A host's name passes here, and its addresses are checked at each delivery.
    """
    try:
        address = ip_address(host.strip("[]"))
    except ValueError:
        return
    address = getattr(address, "ipv4_mapped", None) or address
    is_trial = address.is_loopback and is_private(settings.host) and not settings.public_url
    is_listed = any(address in network for network in settings.vendor_webhook_networks)
    if not (is_trial or is_listed or (address.is_global and not address.is_multicast)):
        raise InvalidInputError(
            "An annotator's webhook needs a public address, unless the bank lists its network in "
            "ASKLESS_VENDOR_WEBHOOK_NETWORKS."
        )


def _checked_address(url: str, settings: Settings, proxy: str | None) -> str | None:
    """The address to connect to, so that the name cannot mean another one a moment later."""
    try:
        found = socket.getaddrinfo(urlsplit(url).hostname, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        if proxy:  # Behind one, only inner names may be known here.
            return None
        raise EndpointError("cannot be reached") from None
    addresses = [str(entry[4][0]) for entry in found]
    for address in addresses:
        refuse_inner_address(address, settings)
    return None if proxy else min(addresses, key=lambda address: ":" in address)  # IPv4 first
