"""Calls a rule system that implements `askless.v1.RuleSystemService`."""

import secrets
from urllib.parse import urlsplit

import grpc
import polars as pl

from askless.sources.fields import extra_fields, item_fields
from askless.sources.remote import MAX_RESPONSE_BYTES, RemoteCaller
from askless.sources.specs import GrpcRules
from askless.v1.rule_system_pb2 import ClassifyRequest
from askless.v1.rule_system_pb2_grpc import RuleSystemServiceStub

_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_RESPONSE_BYTES),
    ("grpc.enable_http_proxy", 0),
    # The default waits up to two minutes before noticing that an outage is over.
    ("grpc.max_reconnect_backoff_ms", 2_000),
)


class GrpcCaller(RemoteCaller):
    def __init__(self, spec: GrpcRules) -> None:
        super().__init__(spec)
        self._spec = spec
        self._channel = _open_channel(spec)
        self._stub = RuleSystemServiceStub(self._channel)

    def close(self) -> None:
        self._channel.close()

    def check(self) -> None:
        try:
            self._classify(ClassifyRequest(), secrets.token_hex(16))
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.INVALID_ARGUMENT:  # It may object to an empty list.
                raise self._down(self._describe(error.code())) from None

    def _call(self, rows: pl.DataFrame, key: str) -> list[str]:
        try:
            return self._classify(self._request(rows), key)
        except grpc.RpcError as error:
            trailers = {pair.key: str(pair.value) for pair in error.trailing_metadata() or ()}
            # The status's details are left out, because they can quote a transaction.
            raise self._down(self._describe(error.code()), trailers.get("retry-after")) from None

    def _classify(self, request: ClassifyRequest, key: str) -> list[str]:
        metadata = [("idempotency-key", key)]
        if self._spec.auth_secret:
            metadata.append((self._spec.auth_header.lower(), self._spec.auth_secret))
        reply = self._stub.Classify(request, timeout=self._spec.timeout, metadata=tuple(metadata))
        return list(reply.labels)

    def _request(self, rows: pl.DataFrame) -> ClassifyRequest:
        items = [ClassifyRequest.Item(**row) for row in pl.DataFrame(item_fields(rows)).to_dicts()]
        for field, values in extra_fields(self._spec, rows).items():
            for item, value in zip(items, values, strict=True):
                if value:
                    item.extra[field] = value
        return ClassifyRequest(items=items)

    def _describe(self, code: grpc.StatusCode) -> str:
        if code == grpc.StatusCode.DEADLINE_EXCEEDED:
            return f"did not answer within {self._spec.timeout:g} s"
        if code in (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.PERMISSION_DENIED):
            return f"refused the credentials ({code.name})"
        if code == grpc.StatusCode.UNAVAILABLE and self._spec.uses_tls:
            return "is unavailable, or failed the TLS handshake"
        return f"failed with the status {code.name}"


def _open_channel(spec: GrpcRules) -> grpc.Channel:
    # The scheme keeps a host called "unix" from being read as a socket's path.
    target = f"dns:///{urlsplit(spec.url).netloc}"
    if not spec.uses_tls:
        return grpc.insecure_channel(target, _OPTIONS)
    pems = (spec.ca_certificate, spec.client_key, spec.client_certificate)
    credentials = grpc.ssl_channel_credentials(*(pem.encode() if pem else None for pem in pems))
    return grpc.secure_channel(target, credentials, _OPTIONS)
