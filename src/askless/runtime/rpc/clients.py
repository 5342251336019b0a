"""Typed stubs whose calls carry a deadline and credentials, and raise askless's own errors."""

from contextlib import suppress
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, Any

import grpc

from askless.errors import UnauthenticatedError
from askless.runtime.logs import request_id
from askless.runtime.rpc import wire
from askless.runtime.settings import Settings
from askless.v1.rules_pb2_grpc import RulesStub
from askless.v1.scoring_pb2_grpc import ScoringStub
from askless.v1.store_pb2 import Secret
from askless.v1.store_pb2_grpc import StoreStub

if TYPE_CHECKING:
    from askless.v1.rules_pb2_grpc import RulesAsyncStub
    from askless.v1.scoring_pb2_grpc import ScoringAsyncStub
    from askless.v1.store_pb2_grpc import StoreAsyncStub

# The first prediction may have to load an encoder, and a lookup waits for the bank's system.
_DEADLINES = {"store": 10, "scoring": 60, "rules": 60}

_OPTIONS = [
    *wire.MESSAGE_OPTIONS,
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.enable_http_proxy", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.dns_min_time_between_resolutions_ms", 2000),
    # A replica that freezes or is cut off is dropped, even by an idle caller, before its next call.
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 5_000),
    ("grpc.http2.ping_timeout_ms", 5_000),
]


@dataclass(frozen=True)
class _Defaults:
    """What every call to a service gets."""

    settings: Settings
    service: str

    def completed(self, call: Any) -> grpc.aio.ClientCallDetails:
        metadata = grpc.aio.Metadata(
            (wire.REQUEST_ID_HEADER, request_id.get()),
            (wire.ACTOR_HEADER, wire.actor.get().encode()),
        )
        if token := self.settings.service_token:
            metadata.add(wire.TOKEN_HEADER, f"Bearer {token.get_secret_value()}")
        timeout = call.timeout or _DEADLINES[self.service]
        return grpc.aio.ClientCallDetails(call.method, timeout, metadata, None, True)


class _Interceptor(_Defaults, grpc.UnaryUnaryClientInterceptor):
    def intercept_unary_unary(self, continuation: Any, call: Any, request: Any) -> Any:
        outcome = continuation(self.completed(call), request)
        if isinstance(failure := outcome.exception(), grpc.RpcError):
            raise wire.error_for(failure, self.service)
        return outcome


class _AsyncInterceptor(_Defaults, grpc.aio.UnaryUnaryClientInterceptor):
    async def intercept_unary_unary(self, continuation: Any, call: Any, request: Any) -> Any:
        try:
            return await (await continuation(self.completed(call), request))
        except grpc.RpcError as failure:
            raise wire.error_for(failure, self.service) from None


def _open(api: ModuleType, settings: Settings, service: str, **more: Any) -> Any:
    address = getattr(settings, f"{service}_address")
    if not settings.tls_ca:
        return api.insecure_channel(address, _OPTIONS, **more)
    credentials = grpc.ssl_channel_credentials(settings.tls_ca.read_bytes())
    return api.secure_channel(address, credentials, _OPTIONS, **more)


def _channel(settings: Settings, service: str) -> grpc.Channel:
    return grpc.intercept_channel(_open(grpc, settings, service), _Interceptor(settings, service))


def store_client(settings: Settings) -> StoreStub:
    return StoreStub(_channel(settings, "store"))


def check_store(store: StoreStub) -> None:
    """Raises `UnavailableError` unless the store takes our token and reaches its database."""
    with suppress(UnauthenticatedError):
        store.Authenticate(Secret(), timeout=2)


def rules_client(settings: Settings) -> RulesStub:
    return RulesStub(_channel(settings, "rules"))


class AsyncClients:
    """For the gateway. Make it inside the event loop that will use it."""

    def __init__(self, settings: Settings) -> None:
        self._channels: list[grpc.aio.Channel] = [
            _open(grpc.aio, settings, name, interceptors=[_AsyncInterceptor(settings, name)])
            for name in ("store", "scoring", "rules")
        ]
        store, scoring, rules = self._channels
        self.store: StoreAsyncStub = StoreStub(store)
        self.scoring: ScoringAsyncStub = ScoringStub(scoring)
        self.rules: RulesAsyncStub = RulesStub(rules)

    async def close(self) -> None:
        for channel in self._channels:
            await channel.close()
