"""What an outside vendor sees, and what it is paid."""

import json
from datetime import UTC, datetime
from types import SimpleNamespace

import polars as pl
import pytest
from openpyxl import load_workbook
from standardwebhooks import Webhook

from askless.api.people import AnnotatorChange, NewAnnotator, NewAnswer
from askless.api.projects import ProjectChange
from askless.api.webhooks import NewWebhook
from askless.client import Client
from askless.errors import ForbiddenError, InvalidInputError, NotFoundError
from askless.files.lists import read_table
from askless.files.writing import write_table
from askless.privacy.masking import mask_texts
from askless.runtime.jobs.runner import Work
from askless.runtime.settings import Settings
from askless.synthetic import CLASSES, generate
from askless.v1 import store_pb2 as pb
from askless_gateway import webhooks
from harness.embedded import eventually
from harness.rule_server import RuleServer

SHOPS = ["FRESHWICK MARKET", "ZIPWHEEL RIDES", "STREAMLARK PLUS", "GOLDWINKEL FUEL"]


def shared_and_private():
    """Four texts that 25 holders share once masked, and 25 that each name one holder."""
    rows = [
        (f"{shop} CARD 4111 1111 1111 {1000 + holder}", holder)
        for shop in SHOPS
        for holder in range(25)
    ]
    rows += [(f"RENT FOR PRIVATE{chr(65 + holder)} TENANT", holder) for holder in range(25)]
    return pl.DataFrame(rows, ["text", "holder"], orient="row").select(
        "text",
        id=pl.format("t{}", pl.int_range(pl.len())),
        amount=-1234567.5,
        account=pl.format("A{}", "holder"),
        contact=pl.lit("write to holder@example.com"),
        label=pl.lit("Groceries"),
    )


def test_a_vendor_sees_only_masked_texts_that_many_holders_share(system, tmp_path):
    project = system.new_project(
        tmp_path, budget=3, truth=shared_and_private(), guidelines="Be brief."
    )
    new = NewAnnotator(name="v0", external=True, price=0.2)
    assert project.admin.add_annotator(new).shareable == 0.8
    vendor = project.annotator("v", external=True, price=0.2, fields=["amount", "contact"])
    project.admin.start()
    seen = []
    while (leases := vendor.lease(wait=30, worker="w")).state != "finished":
        assert (leases.guidelines, leases.classes[0].description != "") == ("Be brief.", True)
        seen += leases.tasks
        vendor.answer([NewAnswer(task=task.id, label="Groceries") for task in leases.tasks])
    assert {task.text for task in seen} == {f"{shop} CARD [NUMBER]" for shop in SHOPS}
    assert all(
        task.fields == {"amount": -1234567.5, "contact": "write to [EMAIL]"} for task in seen
    )

    shown = list(project.admin.disclosures())
    assert [row.task for row in shown] == [task.id for task in seen]
    assert {(row.annotator, row.worker, row.masked, row.item < 100) for row in shown} == {
        ("v", "w", True, True)
    }
    with pytest.raises(ForbiddenError):
        vendor.correct(0, "Groceries")


def test_without_accounts_a_vendor_needs_the_admins_word(system, tmp_path):
    project = system.new_project(tmp_path, truth=shared_and_private().drop("account"))
    with pytest.raises(InvalidInputError, match="--show-all-texts"):
        project.annotator(external=True)
    vendor = project.annotator(external=True, show_all_texts=True)
    project.admin.start()
    tasks = project.tasks(vendor)
    assert not any("4111" in task.text or task.fields for task in tasks)


def test_a_vendor_sees_its_own_bill_and_periods_add_up(system, tmp_path):
    project = system.new_project(tmp_path, budget=3)
    first, second = (project.annotator(name, price=0.07) for name in ("first", "second"))
    project.admin.start()
    answers = project.right_answers(project.tasks(first, 7))
    first.answer(answers[:3])
    middle = datetime.now(UTC)
    first.answer([*answers[3:], NewAnswer(task=answers[0].task, kind="undo")])
    second.answer(project.right_answers(project.tasks(second, 2)))

    lines = list(first.ledger())
    assert {(line.source, line.item_id) for line in lines} == {("first", None)}
    assert [line.price for line in lines] == [0.07] * 7 + [-0.07]
    assert first.statement().total == 0.42
    assert (first.statement(until=middle).total, first.statement(since=middle).total) == (
        0.21,
        0.21,
    )
    assert project.admin.statement().total == project.admin.status().spent == 0.56


@pytest.mark.parametrize("suffix", ["xlsx", "csv"])
def test_a_batch_goes_out_as_a_spreadsheet_and_comes_back_filled_in(system, tmp_path, suffix):
    formulas = generate(400, seed=1).with_columns(text="=" + pl.col("text"))
    project = system.new_project(tmp_path, truth=formulas, budget=200)
    vendor = project.annotator(external=True, show_all_texts=True)
    project.admin.start()
    http, file = system.http(vendor.key), tmp_path / f"batch.{suffix}"
    reply = http.post(f"{project.path}/batches", json={"count": 80, "format": suffix, "wait": 60})
    file.write_bytes(reply.raise_for_status().content)
    assert suffix != "csv" or b",=" not in reply.content
    batch = read_table(file)
    assert batch["text"].to_list() == [task.text for task in vendor.open_leases()]
    assert batch.height == 80
    assert (vendor.open_leases()[0].expires_at - datetime.now(UTC)).days == 2

    labels = ["groceries", "(Skip)", "(cannot tell)", "no such class"] + [None] * 76
    if suffix == "csv":
        write_table(batch.with_columns(label=pl.Series(labels)), file)
    else:
        book = load_workbook(file)
        assert book["Classes"]["A2"].value == CLASSES[0].name
        for row, label in enumerate(labels, start=2):
            book["Tasks"].cell(row, 3, label)
        book.save(file)
    for expected in ("accepted", "repeat"):
        sent = http.post(f"{project.path}/batches/answers", content=file.read_bytes())
        assert [result["status"] for result in sent.json()["results"]] == [expected] * 3 + [
            "invalid"
        ]
    assert (project.admin.status().spent, len(vendor.open_leases())) == (2, 77)


def test_webhooks_are_signed_retried_and_free_of_text(system, tmp_path):
    project = system.new_project(tmp_path, budget=20)
    with RuleServer(respond=lambda request: (int(request.mode), {}, {})) as receiver:
        receiver.mode = "500"
        secret = project.admin.add_webhook(NewWebhook(url=receiver.url)).secret
        assert project.admin.webhooks()[0].secret is None
        ann = project.annotator()
        project.admin.start()
        assert "webhook" in eventually(lambda: project.admin.status().problems)[0]
        receiver.mode = "200"
        project.work(ann)
        eventually(lambda: receiver.requests[-1].body["type"] == "project.stopped")

    delivered = [request for request in receiver.requests if request.mode == "200"]
    assert delivered[0].headers["webhook-id"] == receiver.requests[0].headers["webhook-id"]
    for request in delivered:
        Webhook(secret).verify(json.dumps(request.body), dict(request.headers))
    assert {(r.body["type"], *r.body["data"]) for r in delivered} == {
        ("tasks.ready", "project", "tasks"),
        ("model.published", "project", "version"),
        ("project.stopped", "project", "reason"),
    }


def test_a_further_field_goes_out_only_where_many_holders_share_it(system, tmp_path):
    remark = pl.when(pl.col("text").str.starts_with(SHOPS[0])).then(pl.lit("Freshwick Ltd"))
    truth = shared_and_private().with_columns(
        remark=remark.otherwise("Holder " + pl.col("account"))
    )
    project = system.new_project(tmp_path, budget=3, truth=truth)
    vendor = project.annotator("v", external=True, price=0.2)
    project.admin.start()
    eventually(lambda: project.admin.status().queued_tasks)
    project.admin.change_annotator("v", AnnotatorChange(fields=["remark"]))
    seen = {task.text.split(" CARD")[0]: task.fields for task in project.tasks(vendor)}
    assert seen == {shop: {} for shop in SHOPS} | {SHOPS[0]: {"remark": "Freshwick Ltd"}}
    assert {tuple(row.fields) for row in project.admin.disclosures()} == {(), ("remark",)}


def test_a_vendor_gets_a_declared_rows_payee_and_code_until_that_is_taken_back(system, tmp_path):
    made = generate(250, seed=1).filter(~pl.col("text").str.contains("EREF")).head(200)
    truth = made.select(
        *("id", "amount", "label"),
        account=pl.format("A{}", pl.int_range(pl.len()) % 25),
        payee="text",
        purpose=pl.format("private {}", "id"),
        mcc=pl.when(pl.int_range(pl.len()) % 10 > 0).then(pl.lit("5411")),
    )
    project = system.new_project(tmp_path, budget=20, truth=truth)
    admin = project.admin
    added = admin.add_annotator(NewAnnotator(name="v", external=True, price=0.2, fields=["id"]))
    assert (added.shareable_tasks, "--share-when" in added.advice) == (0, True)
    with pytest.raises(InvalidInputError, match="'mmc', which the rows do not have"):
        admin.change(ProjectChange(share_when=["mmc"]))
    admin.change(ProjectChange(share_when=["mcc"]))
    assert eventually(lambda: admin.status().shareable) == 0.9
    assert admin.status().shareable_tasks > 0.8

    vendor = Client(system.url, added.key).project(project.name)
    admin.start()
    held = project.tasks(vendor, 5)
    payees = dict(zip(truth["id"], mask_texts(truth["payee"].to_list()), strict=True))
    for task in held:
        assert task.text == payees[task.fields["id"]]
        assert task.fields == {"mcc": "5411", "id": task.fields["id"]}
    colleague = project.annotator(price=0.2)  # The same queue, and so the same tasks, whole.
    assert all("private" in task.text for task in project.tasks(colleague, 5))

    admin.change(ProjectChange(share_when=[]))
    assert vendor.open_leases() == []
    assert project.settled().shareable == 0
    assert vendor.lease().tasks == []


def test_a_vendor_hears_of_its_own_tasks_and_sees_only_its_own_webhook(system, tmp_path):
    project = system.new_project(tmp_path, budget=3, truth=shared_and_private())
    vendor = project.annotator("v", external=True, price=0.2)
    dear = project.annotator("dear", external=True, price=50)
    with RuleServer(respond=lambda request: (200, {}, {})) as receiver:
        banks = project.admin.add_webhook(NewWebhook(url=f"{receiver.origin}/bank"))
        own = vendor.add_webhook(NewWebhook(url=f"http://localhost:{receiver.port}/v"))
        dear.add_webhook(NewWebhook(url=f"{receiver.origin}/dear"))
        with pytest.raises(ForbiddenError, match=r"tasks\.ready alone"):
            vendor.add_webhook(NewWebhook(url=receiver.url, events=["model.published"]))
        with pytest.raises(NotFoundError):
            vendor.remove_webhook(banks.id)
        assert [(hook.id, hook.events) for hook in vendor.webhooks()] == [(own.id, ["tasks.ready"])]
        project.admin.start()
        eventually(lambda: project.admin.status().queued_tasks)
        queued = project.settled().queued_tasks
        eventually(lambda: {request.path for request in receiver.requests} >= {"/bank", "/v"})

    assert {request.path for request in receiver.requests} == {"/bank", "/v"}
    news = [request for request in receiver.requests if request.path == "/v"][-1]
    Webhook(own.secret).verify(json.dumps(news.body), dict(news.headers))
    assert news.headers["Host"] == f"localhost:{receiver.port}"
    assert news.body["data"] == {"project": project.name, "tasks": queued}
    project.admin.remove_annotator("v")
    assert [hook.annotator for hook in project.admin.webhooks()] == [None, "dear"]


def test_a_vendors_webhook_does_not_reach_into_the_banks_network(tmp_path):
    with RuleServer(respond=lambda request: (200, {}, {})) as receiver:

        def deliver(host, **settings):
            url = f"http://{host}:{receiver.port}/"
            hook = pb.Receiver(url=url, secret="whsec_c2VjcmV0", of_vendor=True)
            store = SimpleNamespace(GetReceiver=lambda _: hook)
            own = Settings(public_url="https://askless.bank.example", **settings)
            webhooks.deliver(Work(pb.Job(params={"body": "{}"}), tmp_path, store, None, own))

        for host in "127.0.0.1", "localhost", "[::ffff:127.0.0.1]":
            with pytest.raises(InvalidInputError, match="needs a public address"):
                deliver(host)
        assert receiver.requests == []
        deliver("127.0.0.1", vendor_webhook_networks="::1/128, 127.0.0.1/32")
        assert len(receiver.requests) == 1
