"""Typed stubs whose calls carry a deadline and credentials, and raise askless's own errors."""

from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import TYPE_CHECKING, Any, cast

import grpc

from askless.errors import UnauthenticatedError
from askless.logs import request_id
from askless.rpc import wire
from askless.settings import Settings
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


class _Channel:
    """Stands where a generated stub expects a channel."""

    api: ModuleType = grpc

    def __init__(self, settings: Settings, service: str) -> None:
        address = getattr(settings, f"{service}_address")
        if settings.tls_ca:
            credentials = grpc.ssl_channel_credentials(settings.tls_ca.read_bytes())
            self.channel = self.api.secure_channel(address, credentials, _OPTIONS)
        else:
            self.channel = self.api.insecure_channel(address, _OPTIONS)
        self.service = service
        self.token = settings.service_token

    def unary_unary(self, *args: Any, **kwargs: Any) -> Callable[..., Any]:
        return self._wrap(self.channel.unary_unary(*args, **kwargs))

    def _call_options(self) -> dict[str, Any]:
        metadata: list[tuple[str, str | bytes]] = [
            (wire.REQUEST_ID_HEADER, request_id.get()),
            (wire.ACTOR_HEADER, wire.actor.get().encode()),
        ]
        if self.token:
            metadata.append((wire.TOKEN_HEADER, f"Bearer {self.token.get_secret_value()}"))
        return {"metadata": metadata, "timeout": _DEADLINES[self.service], "wait_for_ready": True}

    def _wrap(self, method: Callable[..., Any]) -> Callable[..., Any]:
        def call(request: Any, **options: Any) -> Any:
            try:
                return method(request, **self._call_options() | options)
            except grpc.RpcError as failure:
                raise wire.error_for(failure, self.service) from None

        return call


class _AsyncChannel(_Channel):
    api = grpc.aio

    def _wrap(self, method: Callable[..., Any]) -> Callable[..., Any]:
        async def call(request: Any, **options: Any) -> Any:
            try:
                return await method(request, **self._call_options() | options)
            except grpc.RpcError as failure:
                raise wire.error_for(failure, self.service) from None

        return call


def store_client(settings: Settings) -> StoreStub:
    return StoreStub(cast(grpc.Channel, _Channel(settings, "store")))


def check_store(store: StoreStub) -> None:
    """Raises `UnavailableError` unless the store takes our token and reaches its database."""
    with suppress(UnauthenticatedError):
        store.Authenticate(Secret(), timeout=2)


def rules_client(settings: Settings) -> RulesStub:
    return RulesStub(cast(grpc.Channel, _Channel(settings, "rules")))


class AsyncClients:
    """For the gateway. Make it inside the event loop that will use it."""

    def __init__(self, settings: Settings) -> None:
        self._channels = [_AsyncChannel(settings, name) for name in ("store", "scoring", "rules")]
        store, scoring, rules = cast(list[grpc.aio.Channel], self._channels)
        self.store: StoreAsyncStub = StoreStub(store)
        self.scoring: ScoringAsyncStub = ScoringStub(scoring)
        self.rules: RulesAsyncStub = RulesStub(rules)

    async def close(self) -> None:
        for wrapper in self._channels:
            await wrapper.channel.close()
