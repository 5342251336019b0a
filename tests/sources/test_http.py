import asyncio
import itertools
import logging
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import polars as pl
import pytest

from askless.sources.specs import HttpRules
from askless.sources.systems import RuleSystemDownError, open_rule_system
from harness.rule_server import TRICKLES, RuleServer

LABELS = {"a": "Groceries", "b": None, "c": "Health"}
EXPECTED = list(LABELS.values())
NESTED = {"labels_path": "data.results", "label_path": "category.code"}


@pytest.fixture
def server():
    with RuleServer(lambda item: LABELS[item["id"]]) as server:
        yield server


def look_up(url, rows, **settings):
    with open_rule_system(HttpRules(url=url, **settings)) as caller:
        return caller.look_up(rows, "key-1").to_list()


def outage(url, rows, **settings):
    with pytest.raises(RuleSystemDownError) as caught:
        look_up(url, rows, **settings)
    return caught.value


def test_the_default_shape_sends_four_fields_and_the_key(server, rows):
    assert look_up(server.url, rows) == EXPECTED
    (request,) = server.requests
    assert request.key == "key-1"
    assert request.items[:2] == [
        {"id": "a", "text": "FRESHWICK #12", "amount": -12.5, "date": "2025-03-01"},
        {"id": "b", "text": "Bäckerei Lindenhof", "amount": None, "date": None},
    ]


def test_a_banks_own_shape(server, rows):
    results = [
        {"ref": "c", "category": {"code": 8011}},
        {"ref": "a", "category": {"code": " G1 "}},
        {"ref": "b", "category": None},
    ]
    server.respond = lambda request: (200, {}, {"data": {"results": results}})
    codes = look_up(
        server.url,
        rows,
        field_names={"id": "ref", "text": "purpose", "amount": "", "date": ""},
        extra_columns={"MCC": "mcc", "Absent": "absent"},
        items_path="query.rows",
        id_path="ref",
        **NESTED,
    )
    assert codes == ["G1", None, "8011"]
    first = server.requests[0].body["query"]["rows"][0]
    assert first == {"ref": "a", "purpose": "FRESHWICK #12", "mcc": "5411", "absent": None}


def test_rows_that_share_an_id_get_their_own_labels_and_a_retry_the_same_keys(server, rows):
    def backwards(request):
        return 200, {}, [{"id": i["id"], "code": i["text"]} for i in reversed(request.items)]

    server.respond = backwards
    rows = rows.with_columns(id=pl.Series(["a", "a", "b"]))
    for _ in range(2):
        codes = look_up(server.url, rows, labels_path="", label_path="code", id_path="id")
        assert codes == rows["text"].to_list()
    calls = [(request.key, request.body) for request in server.requests]
    assert calls[:2] == calls[2:]
    assert calls[0][0] != calls[1][0]


def test_bare_lists_both_ways(server, rows):
    server.respond = lambda request: (200, {}, [item["id"] for item in request.body])
    assert look_up(server.url, rows, items_path="", labels_path="") == ["a", "b", "c"]


def test_amounts_that_json_cannot_hold_are_sent_as_null(server, rows):
    look_up(server.url, rows.with_columns(amount=pl.Series([float("nan"), float("inf"), 0.0])))
    assert [item["amount"] for item in server.requests[0].items] == [None, None, 0]


def test_no_rows_or_too_many_make_no_call(server, rows):
    assert look_up(server.url, rows.clear()) == []
    with pytest.raises(ValueError, match="2 rows at most"):
        look_up(server.url, rows, batch_size=2)
    assert server.requests == []


@pytest.mark.parametrize(
    ("mode", "says"),
    [
        ("hang", "within 1 s"),
        ("500", "HTTP 500"),
        ("404", "HTTP 404"),
        ("401", "refused the credentials"),
        ("429", "fewer calls"),
        ("nonsense", "not JSON"),
    ],
)
def test_an_outage_is_an_error_that_leaks_nothing_and_passes(server, rows, caplog, mode, says):
    caplog.set_level(logging.DEBUG)
    url = server.url.replace("://", "://bank:hush1@") + "?token=hush2"
    timeout = 1 if mode == "hang" else 30
    with open_rule_system(HttpRules(url=url, timeout=timeout, auth_secret="hush3")) as caller:
        server.mode = mode
        with pytest.raises(RuleSystemDownError, match=says) as caught:
            caller.look_up(rows, "key-1")
        server.mode = "ok"
        assert caller.look_up(rows, "key-1").to_list() == EXPECTED
    told = "".join(traceback.format_exception(caught.value)) + caplog.text
    assert "hush" not in told
    assert "CLINIC" not in told
    assert (len(server.requests), server.lookups) == (2, 3)


@pytest.mark.parametrize(
    ("answer", "settings"),
    [
        ({"labels": ["A", "B"]}, {}),
        ({"labels": ["A"] * 4}, {}),
        ({"labels": None}, {}),
        ({"labels": "abc"}, {}),
        ({"other": ["A"] * 3}, {}),
        (None, {}),
        (b"", {}),
        (b"[" * 100_000, {}),
        *(
            ({"labels": [odd, "A", "A"]}, {})
            for odd in (True, 1.5, {}, ["A"], "A" * 201, "A\0", "\ud800")
        ),
        ({"data": {"results": [{"class": "A"}] * 3}}, NESTED),
        ([{"id": "a", "c": "A"}] * 3, {"labels_path": "", "label_path": "c", "id_path": "id"}),
    ],
    ids=itertools.count(),
)
def test_nonsense_is_never_an_abstention(server, rows, answer, settings):
    server.respond = lambda request: (200, {}, answer)
    assert " sent " in str(outage(server.url, rows, **settings))


def test_a_stopped_server_is_an_outage(rows):
    with RuleServer() as server:
        pass
    assert "cannot be reached" in str(outage(server.url, rows))


@pytest.mark.parametrize(
    ("header", "seconds"), [("7", 7), ("-3", 0), ("1e99", 3600), ("soon", None), ("nan", None)]
)
def test_retry_after_in_seconds(server, rows, header, seconds):
    server.mode, server.retry_after = "429", header
    assert outage(server.url, rows).retry_after == seconds


def test_retry_after_as_a_date(server, rows):
    later = datetime.now(UTC) + timedelta(seconds=300)
    server.mode, server.retry_after = "429", format_datetime(later, usegmt=True)
    assert 280 < outage(server.url, rows).retry_after <= 300


def test_rows_go_neither_where_a_redirect_nor_where_a_proxy_setting_points(
    server, rows, monkeypatch
):
    with RuleServer() as elsewhere:
        monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{elsewhere.port}")
        monkeypatch.setenv("NO_PROXY", "")
        server.respond = lambda request: (307, {"Location": elsewhere.url}, b"")
        assert "redirect" in str(outage(server.url, rows))
        assert elsewhere.requests == []


def test_a_huge_response_is_cut_off(server, rows):
    server.respond = lambda request: (200, {}, itertools.repeat(b" " * 2**20, 20))
    assert "more than 8 MiB" in str(outage(server.url, rows))


def test_a_response_that_trickles_in_times_out(server, rows):
    server.respond = lambda request: (200, {}, (time.sleep(0.05) or b" " for _ in range(100)))
    assert "within 0.3 s" in str(outage(server.url, rows, timeout=0.3))


@pytest.mark.parametrize("mode", TRICKLES)
def test_headers_that_never_end_time_out(server, rows, mode):
    server.mode, start = mode, time.monotonic()
    assert "within 0.2 s" in str(outage(server.url, rows, timeout=0.2))
    assert time.monotonic() - start < 5


def test_a_program_with_an_event_loop_can_look_up(server, rows):
    async def as_in_a_notebook():
        return look_up(server.url, rows)

    assert asyncio.run(as_in_a_notebook()) == EXPECTED


def test_the_rate_limit_holds_across_threads_and_callers(server, rows):
    start = time.monotonic()
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(lambda _: look_up(server.url, rows, calls_per_second=5), range(5)))
    arrivals = sorted(request.at - start for request in server.requests)
    assert all(at >= turn / 5 for turn, at in enumerate(arrivals))


def test_credentials_are_sent(server, rows):
    look_up(server.url + "?v=2", rows, auth_header="X-Api-Key", auth_secret="open sesame")
    look_up(server.url.replace("://", "://bank:p%40ss@"), rows)
    with_header, with_password = server.requests
    assert (with_header.path, with_header.headers["X-Api-Key"]) == ("/classify?v=2", "open sesame")
    assert with_password.headers["Authorization"] == "Basic YmFuazpwQHNz"


def test_mutual_tls_needs_the_right_certificate_on_both_sides(rows, bank, stranger):
    with RuleServer(lambda item: LABELS[item["id"]], tls=bank.mutual_tls()) as server:
        assert "TLS" in str(outage(server.url, rows, **bank.client))
        assert "TLS" in str(outage(server.url, rows, ca_certificate=stranger.pem, **bank.client))
        outage(server.url, rows, ca_certificate=bank.pem)
        outage(server.url, rows, ca_certificate=bank.pem, **stranger.client)
        assert server.requests == []
        assert look_up(server.url, rows, ca_certificate=bank.pem, **bank.client) == EXPECTED
