import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest

from askless.sources.specs import GrpcRules
from askless.sources.systems import RuleSystemDownError, open_rule_system
from askless.v1 import rule_system_pb2_grpc as contract
from askless.v1.rule_system_pb2 import ClassifyResponse


class Bank(contract.RuleSystemServiceServicer):
    def __init__(self, answer):
        self.answer, self.calls = answer, []

    def Classify(self, request, context):
        self.calls.append((request.items, dict(context.invocation_metadata())))
        return ClassifyResponse(labels=self.answer(context))


@contextmanager
def serving(answer=lambda context: ["Groceries", "", "Health"], credentials=None):
    service, server = Bank(answer), grpc.server(ThreadPoolExecutor(2))
    contract.add_RuleSystemServiceServicer_to_server(service, server)
    if credentials:
        service.url = f"grpcs://127.0.0.1:{server.add_secure_port('127.0.0.1:0', credentials)}"
    else:
        service.url = f"grpc://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        yield service
    finally:
        server.stop(0).wait()


def look_up(service, rows, **settings):
    with open_rule_system(GrpcRules(url=service.url, **settings)) as caller:
        return caller.look_up(rows, "key-1").to_list()


def test_items_key_and_secret_arrive(rows):
    with serving() as service:
        codes = look_up(service, rows, extra_columns=["MCC"], auth_secret="Bearer hush")
    assert codes == ["Groceries", None, "Health"]
    (((first, second, third), metadata),) = service.calls
    assert (metadata["idempotency-key"], metadata["authorization"]) == ("key-1", "Bearer hush")
    assert (first.id, first.amount, first.date) == ("a", -12.5, "2025-03-01")
    assert (dict(first.extra), dict(third.extra)) == ({"MCC": "5411"}, {})
    assert second.text == "Bäckerei Lindenhof"
    assert not second.HasField("amount")


def refuse(code):
    def answer(context):
        context.set_trailing_metadata([("retry-after", "12")])
        context.abort(code, "Cannot classify PRIVATE CLINIC")

    return answer


@pytest.mark.parametrize(
    ("answer", "says", "retry_after"),
    [
        (refuse(grpc.StatusCode.RESOURCE_EXHAUSTED), "RESOURCE_EXHAUSTED", 12),
        (refuse(grpc.StatusCode.UNAUTHENTICATED), "refused the credentials", 12),
        (lambda context: time.sleep(2), "within 1 s", None),
        (lambda context: [], "0 labels for 3 items", None),
        (lambda context: ["x" * 2**22] * 3, "RESOURCE_EXHAUSTED", None),
    ],
)
def test_an_outage_is_an_error_that_leaks_nothing(rows, answer, says, retry_after):
    with serving(answer) as service, pytest.raises(RuleSystemDownError, match=says) as caught:
        look_up(service, rows, timeout=1 if "within" in says else 30)
    assert caught.value.retry_after == retry_after
    assert "CLINIC" not in "".join(traceback.format_exception(caught.value))


def test_mutual_tls_needs_the_right_certificate_on_both_sides(rows, bank, stranger):
    pair = (bank.server.private_key_pem.bytes(), bank.server.cert_chain_pems[0].bytes())
    credentials = grpc.ssl_server_credentials([pair], bank.pem.encode(), require_client_auth=True)
    with serving(credentials=credentials) as service:
        for ca, client in ((stranger, bank.client), (bank, stranger.client), (bank, {})):
            with pytest.raises(RuleSystemDownError, match="TLS"):
                look_up(service, rows, ca_certificate=ca.pem, **client)
        assert service.calls == []
        assert look_up(service, rows, ca_certificate=bank.pem, **bank.client)[0] == "Groceries"
