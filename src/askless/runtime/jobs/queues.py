"""Which queue carries which kind of job, and the Celery app on both ends of it."""

import socket
from urllib.parse import parse_qsl, urlencode, urlsplit

from celery import Celery

from askless.runtime.settings import Settings

TASK_NAME = "askless.run_job"

QUEUE_OF = {
    "inspect": "files",
    "import": "files",
    "share": "files",
    "remove": "files",
    "reread": "files",
    "erase": "files",
    "purge": "files",
    "compact": "files",
    "carry": "files",
    "answers": "files",
    "prepare": "training",
    "encode": "training",
    "fit": "fitting",
    "rank": "scoring",
    # Long work has a queue of its own, so that a round never waits behind an export.
    "export": "exports",
    "predict": "exports",
    "bundle": "exports",
    "rule_errors": "exports",
    "measure": "exports",
    "evaluate": "exports",
    "rule_fixes": "exports",
    "review": "exports",
    "watch": "exports",
    "route": "routing",
    "cover": "rules",
    "lookup": "rules",
    "webhook": "webhooks",
}

# These jobs mostly wait for somebody else's server, so a process runs many of them side by side.
JOBS_AT_ONCE = {"rules": 64, "webhooks": 64}

# A worker only listens, so it would wait for ever on a Redis that vanished without closing.
_KEEPALIVE = {"TCP_KEEPIDLE": 5, "TCP_KEEPINTVL": 2, "TCP_KEEPCNT": 3, "TCP_USER_TIMEOUT": 10_000}


def celery_app(settings: Settings) -> Celery:
    app = Celery("askless", set_as_current=False, fixups=[])
    app.conf.update(
        task_ignore_result=True,
        # The store sends a lost message again, so none is retried or acknowledged late here.
        task_publish_retry=False,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,
    )
    if settings.is_embedded:
        app.conf.broker_url = "localhost"
        app.conf.broker_transport = "askless.runtime.jobs.shared_memory:Transport"
        app.conf.broker_transport_options = {"socket": settings.queue_socket}
    else:
        app.conf.broker_url = _verifying(settings.broker_url.get_secret_value())
        app.conf.broker_transport_options = {
            "polling_interval": 1,
            "socket_timeout": 5,
            "socket_connect_timeout": 5,
            "socket_keepalive": True,
            "socket_keepalive_options": {
                getattr(socket, name): value
                for name, value in _KEEPALIVE.items()
                if hasattr(socket, name)
            },
        }
    return app


def _verifying(url: str) -> str:
    """Unless the URL says otherwise, Celery accepts any certificate."""
    parts = urlsplit(url)
    if parts.scheme != "rediss":
        return url
    query = {"ssl_cert_reqs": "required", **dict(parse_qsl(parts.query))}
    if query["ssl_cert_reqs"] not in ("none", "CERT_NONE"):
        query.setdefault("ssl_check_hostname", "true")
    return parts._replace(query=urlencode(query)).geturl()
