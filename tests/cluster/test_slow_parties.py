"""A receiver, a rule system, a job or a search that takes its time holds up nobody else."""

import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import polars as pl
import pytest
import trustme
from pydantic import ValidationError

from askless.api.webhooks import NewWebhook
from askless.errors import RateLimitedError
from askless.runtime.background import repeating
from askless.runtime.jobs import shared_memory
from askless.runtime.jobs.pulse import Pulse
from askless.runtime.jobs.runner import Runner
from askless.runtime.jobs.workers import working
from askless.v1 import rules_pb2
from askless.v1 import store_pb2 as pb
from askless_gateway import webhooks
from askless_rules import live
from askless_store.erasure import operations as erasure
from askless_store.jobs.dispatch import Dispatcher
from harness.embedded import eventually
from harness.rule_server import RuleServer
from harness.servers import LOOPBACK

FITTED = pb.JobOutput(model=pb.ModelVersion(method="default"))


@contextmanager
def receiver(mode, **options):
    with RuleServer(respond=lambda r: (int(r.mode), {"Retry-After": "900"}, {}), **options) as one:
        one.mode = mode
        yield one


@pytest.fixture
def queues(tmp_path_factory):
    """Of its own, since a worker's thread outlives its test."""
    socket = tmp_path_factory.mktemp("q") / "q"
    shared_memory.host(str(socket))
    return f"memory://{socket}"


def subscribed(store, *hooks):
    """Each of these webhooks then has two deliveries due."""
    store.create()
    for hook in hooks:
        store.ask("AddWebhook", hook)
    store.round(tasks=[0])
    return store


def deliver_one(store):
    runner = Runner(store.database.settings, {"webhook": webhooks.deliver})
    runner.run(store.jobs("webhook")[0].token, "webhooks")


def test_a_receiver_that_drips_times_out_and_holds_up_no_other(new_store, queues, monkeypatch):
    monkeypatch.setattr(webhooks, "TIMEOUT_SECONDS", 1.5)
    with receiver("drip") as slow, receiver("200") as quick:
        store = new_store(broker_url=queues, stop_seconds=0)
        subscribed(store, {"url": slow.url}, {"url": quick.url})
        with (
            working(store.database.settings, {"webhook": webhooks.deliver}),
            repeating(Dispatcher(store.database).send_due, 0.05),
        ):
            problems = eventually(lambda: store.status().problems, 30)
    assert "Webhook 1 did not answer within 1.5 s" in problems[0]
    assert quick.requests[0].at - slow.requests[0].at < 1.4


def test_a_receiver_can_ask_for_a_pause_or_for_no_more(new_store, monkeypatch):
    with receiver("503") as server:
        store = subscribed(new_store(), {"url": server.url})
        deliver_one(store)
        due_at = store.jobs("webhook")[0].due_at
        assert due_at - time.time() == pytest.approx(900, abs=30)
        monkeypatch.setattr(time, "time", lambda: due_at)
        server.mode = "410"
        deliver_one(store)
    store.answer(store.ids()[0])
    store.round(tasks=[1])
    assert store.jobs("webhook") == [] and len(server.requests) == 2
    assert store.ask("ListWebhooks").webhooks[0].stopped
    assert "410" in store.status().problems[0]


@pytest.mark.parametrize("trusted", [False, True])
def test_a_receiver_may_have_the_banks_own_authority(new_store, trusted):
    bank, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    bank.issue_cert(LOOPBACK).configure_cert(tls)
    with receiver("200", tls=tls) as server:
        pem = bank.cert_pem.bytes().decode() if trusted else None
        store = subscribed(new_store(), {"url": server.url, "ca_certificate": pem})
        deliver_one(store)
    assert len(server.requests) == trusted
    assert trusted or "set ca_certificate" in store.status().problems[0]
    with pytest.raises(ValidationError, match="PEM"):
        NewWebhook(url=server.url, ca_certificate="nonsense")


def test_a_job_that_hangs_loses_its_claim_and_a_long_one_does_not(new_store):
    store, woken = (
        new_store(job_lease_seconds=0.6, job_idle_seconds=0.2).create(),
        threading.Event(),
    )

    def fit(work):
        if work.job.attempt == 1:
            woken.wait(30)
        else:
            for _ in range(60):
                time.sleep(0.01)
        return FITTED

    runner, token = Runner(store.database.settings, {"fit": fit}), store.jobs()[0].token
    runner.run(token, "fitting")
    assert "stood still for 0.2 s" in store.status().problems[0]
    woken.set()
    eventually(lambda: runner.run(token, "fitting") or store.jobs("rank"), 10)
    assert store.jobs("rank")[0].attempt == 2


def test_one_projects_live_lookups_take_only_its_share_of_the_threads(new_store, monkeypatch):
    monkeypatch.setattr(live, "_CALLS_OF_A_PROJECT", 1)
    with RuleServer() as bank, ThreadPoolExecutor() as pool:
        rules = [{"name": "old", "spec": {"kind": "http", "url": bank.url}}]
        store, bank.mode = new_store(), "hang"
        store.create(rule_systems=rules)
        lookups = live.LiveLookups(store.stub, store.database.storage)
        request = rules_pb2.LookUpRequest(project="cards", rule_system=1, rows=[{"text": "SHOP"}])
        first = pool.submit(lookups.look_up, request)
        eventually(lambda: bank.requests or first.done(), 10)
        with pytest.raises(RateLimitedError):
            lookups.look_up(request)
        bank.mode = "ok"
        first.exception()
        assert len(lookups.look_up(request).codes) == 1


def test_answers_go_on_while_an_erasure_searches_the_files(new_store, monkeypatch):
    store, answered = new_store().create(), []
    store.round(tasks=[0])

    def search(*_):
        answered.append(store.answer(store.ids()[0]).status)
        return pl.Series([5])

    monkeypatch.setattr(erasure, "open_import", lambda *_: None)
    monkeypatch.setattr(erasure, "items_of_account", search)
    assert store.ask("EraseAccount", {"account": "DE77"}).kind == "erase"
    assert answered == ["accepted"]


def test_a_job_for_which_other_threads_compute_does_not_hang(monkeypatch):
    monkeypatch.setattr(time, "clock_gettime_ns", lambda _: 0)
    monkeypatch.setattr(time, "process_time", time.monotonic)
    pulse = Pulse(0.01)
    for _ in range(3):
        time.sleep(0.02)
        assert pulse.trouble() is None
