"""Serve plain functions as a gRPC service."""

import hmac
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2_grpc

from askless.errors import AsklessError, InvalidInputError, UnavailableError
from askless.runtime.logs import describe_crash, request_id
from askless.runtime.metrics import TIMINGS
from askless.runtime.network import is_private
from askless.runtime.rpc import wire
from askless.runtime.settings import Settings

log = logging.getLogger(__name__)

Handler = Callable[[Any], Message]

# Calls that share a transaction each hold a thread while they wait for it.
_THREADS = 64

_OPTIONS = [
    *wire.MESSAGE_OPTIONS,
    ("grpc.so_reuseport", 0),
    # Clients look the name up again when a connection ends, and so find new replicas.
    ("grpc.max_connection_age_ms", 120_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
]


@contextmanager
def serving(
    settings: Settings,
    address: str,
    service: Any,
    handlers: Mapping[str, Handler],
    threads: int = _THREADS,
) -> Iterator[None]:
    """Serve each method of the `service` descriptor with the handler of the same name."""
    require_token(settings, address if address.startswith("unix:") else address.rpartition(":")[0])
    methods = {
        method.name: grpc.unary_unary_rpc_method_handler(
            _guarded(method.name, handlers[method.name], settings),
            request_deserializer=GetMessageClass(method.input_type).FromString,
            response_serializer=GetMessageClass(method.output_type).SerializeToString,
        )
        for method in service.methods
    }
    server = grpc.server(ThreadPoolExecutor(threads), options=_OPTIONS)
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(service.full_name, methods)]
    )
    probe = health.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(probe, server)
    _bind(server, address, settings)
    server.start()
    try:
        yield
    finally:
        probe.enter_graceful_shutdown()
        server.stop(grace=5).wait()


def require_token(settings: Settings, host: str) -> None:
    if settings.service_token is None and not is_private(host):
        raise InvalidInputError(
            f"Refusing to listen on {host or 'every address'} without credentials: "
            "set ASKLESS_SERVICE_TOKEN."
        )


def _bind(server: grpc.Server, address: str, settings: Settings) -> None:
    try:
        if settings.tls_certificate and settings.tls_key:
            server.add_secure_port(
                address, _credentials(settings.tls_key, settings.tls_certificate)
            )
        else:
            server.add_insecure_port(address)
    except RuntimeError:
        hint = ", or do the TLS certificate and key not match" if settings.tls_key else ""
        raise InvalidInputError(f"Cannot listen on {address}: is it in use{hint}?") from None


def _credentials(key: Path, certificate: Path) -> grpc.ServerCredentials:
    """Read again for each connection, so that a renewed certificate needs no restart."""

    def read() -> grpc.ServerCertificateConfiguration:
        pair = (key.read_bytes(), certificate.read_bytes())
        return grpc.ssl_server_certificate_configuration([pair])

    return grpc.dynamic_ssl_server_credentials(read(), read)


def _guarded(name: str, handler: Handler, settings: Settings) -> Callable[..., Message]:
    token = settings.service_token
    expected = f"Bearer {token.get_secret_value()}".encode() if token else None

    def call(request: Message, context: grpc.ServicerContext) -> Message:
        headers: dict[str, Any] = dict(context.invocation_metadata())
        request_id.set(headers.get(wire.REQUEST_ID_HEADER, ""))
        wire.actor.set(headers.get(wire.ACTOR_HEADER, b"").decode())
        started, code = time.perf_counter(), grpc.StatusCode.OK
        try:
            given = headers.get(wire.TOKEN_HEADER, "").encode()
            if expected and not hmac.compare_digest(given, expected):
                raise UnavailableError("The services do not share one ASKLESS_SERVICE_TOKEN.")
            return handler(request)
        except AsklessError as error:
            code, details = wire.code_for(error), str(error)
        except Exception as error:
            log.exception("%s failed", name)
            code, details = grpc.StatusCode.INTERNAL, describe_crash(error)
        finally:
            TIMINGS.record("rpc", time.perf_counter() - started, name, code.name)
            log.info("rpc", extra={"method": name, "code": code.name})
        # Details travel in a header, whose size is limited.
        return context.abort(code, details[:1000])

    return call
