"""The six services on one machine: three that serve requests here, and three in a child."""

import json
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from filelock import FileLock, Timeout
from pydantic import SecretStr

from askless.errors import ConflictError, InvalidInputError, UnauthenticatedError
from askless.runtime.connection import Connection
from askless.runtime.drafts import own_temporary_folder
from askless.runtime.jobs import shared_memory
from askless.runtime.learning_process import learner_process
from askless.runtime.probes import probing
from askless.runtime.processes import service
from askless.runtime.rpc.clients import store_client
from askless.runtime.rpc.server import require_token
from askless.runtime.settings import Settings
from askless.v1 import store_pb2 as pb


@contextmanager
def embedded_system(settings: Settings) -> Iterator[Connection]:
    folder = settings.data_folder
    if not settings.is_embedded:
        raise InvalidInputError("ASKLESS_BROKER_URL is for a cluster: use `askless serve`.")
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / "askless.lock", timeout=1))
        except Timeout:
            raise ConflictError(f"Another askless is already running in {folder}.") from None
        earlier = Connection.read(folder)
        key = earlier.key if earlier else _new_key()
        # The sockets' folder is open to this user alone.
        sockets = stack.enter_context(tempfile.TemporaryDirectory(prefix="askless-"))
        stack.enter_context(own_temporary_folder())
        addresses = {f"{n}_address": f"unix:{sockets}/{n}" for n in ("store", "scoring", "rules")}
        private = dict.fromkeys(("listen", "queues", "tls_ca", "tls_certificate", "tls_key"))
        own = {"admin_key": SecretStr(key), "broker_url": SecretStr(f"memory://{sockets}/queues")}
        settings = settings.model_copy(update={**addresses, **private, **own})
        shared_memory.host(settings.queue_socket)
        stack.enter_context(service("store", settings))
        stack.enter_context(learner_process(settings))
        stack.enter_context(service("rules", settings))
        port = stack.enter_context(service("gateway", settings))
        if settings.metrics_port is not None:
            require_token(settings, settings.host)
        stack.enter_context(probing(settings))
        connection = _working_connection(settings, Connection(_local_url(settings, port), key))
        connection.write(folder)
        yield connection


def _new_key() -> str:
    return f"ask_{secrets.token_urlsafe(32)}"


def _local_url(settings: Settings, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _working_connection(settings: Settings, connection: Connection) -> Connection:
    """Whoever can read the data folder is its admin, even after the old key was revoked."""
    store = store_client(settings)
    try:
        store.Authenticate(pb.Secret(secret=connection.key))
    except UnauthenticatedError:
        issued = store.CreateKey(pb.Call(body=json.dumps({"name": "admin", "role": "admin"})))
        return Connection(connection.url, json.loads(issued.json)["key"])
    return connection
