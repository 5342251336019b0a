"""Typed stubs whose calls carry a deadline and credentials, and raise askless's own errors."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import TYPE_CHECKING, Any, cast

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
    from askless.v1.scoring_pb2_grpc import ScoringAsyncStub
    from askless.v1.store_pb2_grpc import StoreAsyncStub

# The first prediction may have to load an encoder, and a lookup waits for the bank's system.
_DEADLINES = {"store": 10, "scoring": 60, "rules": 60}

# When a name has had no address, gRPC waits ever longer to look it up again, up to two minutes, and
# no option shortens that. So a channel that has brought no reply for this long is replaced.
_SILENT_SECONDS: float = 5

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


class _Line:
    """The channels to one service: the present one, and earlier ones that still carry a call."""

    _channel: Any
    _heard_at: float

    def __init__(self, api: ModuleType, settings: Settings, service: str) -> None:
        self._api, self._settings, self._service = api, settings, service
        self._address = getattr(settings, f"{service}_address")
        self._is_name = not self._address.startswith(("unix:", "ipv4:", "ipv6:"))
        self._lock = threading.Lock()
        self._calls: Counter[Any] = Counter()
        self._renew()

    @contextmanager
    def _calling(self) -> Iterator[Any]:
        with self._lock:
            if self._is_name and time.monotonic() - self._heard_at > _SILENT_SECONDS:
                self._renew()
            channel = self._channel
            self._calls[channel] += 1
        try:
            yield channel
            self._heard_at = time.monotonic()
        except grpc.RpcError as failure:
            if failure.code() in wire.CODES.values():
                self._heard_at = time.monotonic()
            raise wire.error_for(failure, self._service) from None
        finally:
            with self._lock:
                self._calls[channel] -= 1

    def _spent(self) -> list[Any]:
        """The channels that the caller is now to close."""
        with self._lock:
            spent = [c for c, calls in self._calls.items() if not calls and c is not self._channel]
            for channel in spent:
                del self._calls[channel]
        return spent

    def _renew(self) -> None:
        if authority := self._settings.tls_ca:
            credentials = grpc.ssl_channel_credentials(authority.read_bytes())
            self._channel = self._api.secure_channel(self._address, credentials, _OPTIONS)
        else:
            self._channel = self._api.insecure_channel(self._address, _OPTIONS)
        self._calls[self._channel] = 0
        self._heard_at = time.monotonic()

    def _defaults(self, timeout: float | None) -> dict[str, Any]:
        """What every call to a service gets."""
        metadata: list[tuple[str, str | bytes]] = [
            (wire.REQUEST_ID_HEADER, request_id.get()),
            (wire.ACTOR_HEADER, wire.actor.get().encode()),
        ]
        if token := self._settings.service_token:
            metadata.append((wire.TOKEN_HEADER, f"Bearer {token.get_secret_value()}"))
        timeout = timeout or _DEADLINES[self._service]
        return {"timeout": timeout, "metadata": tuple(metadata), "wait_for_ready": True}


class _BlockingLine(_Line):
    def unary_unary(self, method: str, **codecs: Any) -> Callable[..., Any]:
        """All that a stub asks of a channel."""

        def call(request: Any, timeout: float | None = None) -> Any:
            try:
                with self._calling() as channel:
                    return channel.unary_unary(method, **codecs)(request, **self._defaults(timeout))
            finally:
                for channel in self._spent():
                    channel.close()

        return call


class _AsyncLine(_Line):
    def unary_unary(self, method: str, **codecs: Any) -> Callable[..., Any]:
        async def call(request: Any, timeout: float | None = None) -> Any:
            try:
                with self._calling() as channel:
                    send = channel.unary_unary(method, **codecs)
                    return await send(request, **self._defaults(timeout))
            finally:
                for channel in self._spent():
                    await channel.close()

        return call

    async def close(self) -> None:
        for channel in list(self._calls):
            await channel.close()


def _channel(settings: Settings, service: str) -> grpc.Channel:
    return cast(grpc.Channel, _BlockingLine(grpc, settings, service))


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
        self._lines = [_AsyncLine(grpc.aio, settings, name) for name in ("store", "scoring")]
        store, scoring = cast(list[grpc.aio.Channel], self._lines)
        self.store: StoreAsyncStub = StoreStub(store)
        self.scoring: ScoringAsyncStub = ScoringStub(scoring)

    async def close(self) -> None:
        for line in self._lines:
            await line.close()
