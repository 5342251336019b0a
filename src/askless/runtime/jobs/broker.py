"""Whether the broker can carry jobs, and if not, why."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from kombu.exceptions import OperationalError
from redis import RedisError, ResponseError

from askless.errors import UnavailableError
from askless.runtime.jobs.queues import celery_app
from askless.runtime.settings import Settings


class WrongBrokerError(UnavailableError):
    """It answers, but will carry no job until a setting changes."""


# Celery waits on several keys in one command, which a Redis Cluster refuses.
_CLUSTER_MODE = (
    "Redis is in cluster mode, which askless does not support. Set ASKLESS_BROKER_URL to a Redis "
    "with cluster mode disabled."
)
_PASSWORD = "Redis refused the user name or password in ASKLESS_BROKER_URL."
_CAUSES = {
    "cluster mode": _CLUSTER_MODE,
    "mismatch": "Redis's certificate does not name the host in ASKLESS_BROKER_URL.",
    "certificate verify failed": (
        "Redis's certificate is not trusted. Name its authority with ?ssl_ca_certs=FILE in "
        "ASKLESS_BROKER_URL."
    ),
    "no such file": "A certificate file that ASKLESS_BROKER_URL names does not exist.",
    "password": _PASSWORD,
    "authenticat": _PASSWORD,
    "db index": "Redis has no database of the number in ASKLESS_BROKER_URL.",
}


def check_broker(settings: Settings) -> None:
    if settings.is_embedded:
        return
    with reaching_broker(), celery_app(settings) as app, app.connection_for_write() as connection:
        connection.ensure_connection(max_retries=0)
        client = connection.default_channel.client
        with suppress(ResponseError):  # Not every user may ask.
            if client.info("cluster").get("cluster_enabled"):
                raise WrongBrokerError(_CLUSTER_MODE)


@contextmanager
def reaching_broker() -> Iterator[None]:
    try:
        yield
    except (OperationalError, RedisError) as error:
        said = str(error).lower()
        if known := next((message for sign, message in _CAUSES.items() if sign in said), None):
            raise WrongBrokerError(known) from error
        raise UnavailableError(
            "The message broker that ASKLESS_BROKER_URL names is not answering."
        ) from error
