"""A language model outside the bank, through all services: what it gets, and what it costs."""

import sqlite3
from contextlib import closing

import polars as pl
import pytest

from askless.api.projects import ProjectChange, RuleSystemChange
from askless.privacy.masking import mask_texts
from askless.synthetic import generate
from askless_store.database import DATABASE_FILE
from harness.chat_server import ChatServer
from harness.embedded import eventually

PRIVATE = "zzprivate"


def rows(count, seed):
    """Card payments and, in every fifth row, a transfer to a person. Each purpose is private."""
    made = generate(count, seed=seed)
    is_card = pl.int_range(pl.len()) % 5 > 0
    return made.select(
        "id",
        "amount",
        "date",
        "label",
        account=pl.format("A{}", pl.int_range(pl.len()) % 7),
        payee=pl.when(is_card).then("text").otherwise(pl.format(f"{PRIVATE} {{}}", "text")),
        purpose=pl.format(f"{PRIVATE} {{}}", pl.int_range(pl.len()) % 3),
        type=pl.when(is_card).then(pl.lit("Card payment")).otherwise(pl.lit("Transfer")),
    )


@pytest.fixture
def server():
    known = pl.concat([rows(300, 1), rows(300, 2)])
    labels = dict(zip(mask_texts(known["payee"].to_list()), known["label"], strict=True))
    with ChatServer(lambda text: labels.get(text, "I cannot tell.")) as running:
        yield running


def test_an_outside_model_gets_declared_payees_alone_on_every_path(system, server, tmp_path):
    spec = server.spec(in_house=False, examples=2, monthly_cap=30)
    project = system.new_project(
        tmp_path,
        truth=rows(300, 1),
        budget=40,
        options={"audit": 15, "batch_size": 12},
        rule_systems=[{"name": "model", "spec": spec}],
        share_when=["type=card payment"],
    )
    admin, ann = project.admin, project.annotator()
    server.mode = "cut"
    admin.start()

    def is_down():
        ann.answer(project.right_answers(ann.lease(wait=1).tasks))
        return any("broke off its reply" in problem for problem in admin.status().problems)

    eventually(is_down)
    assert admin.status().rule_systems[0].spent == 0
    server.mode = "ok"
    project.work(ann)

    def logged(kind):
        return [row for row in admin.disclosures() if row.kind == kind]

    model = admin.status().rule_systems[0]
    assert model.lookups == len(server.answered) == len(logged("lookup")) > 0
    assert model.spent == pytest.approx(0.01 * model.lookups)
    assert model.input_tokens > model.output_tokens > 0
    assert all(row.item % 5 and row.fields == ["payee"] for row in logged("lookup"))
    with closing(sqlite3.connect(system.data / DATABASE_FILE)) as database:
        own = "FROM answers JOIN projects ON projects.id = project_id WHERE name = ?"
        answers = database.execute(f"SELECT item, purpose {own}", [project.name]).fetchall()
    audited = {item for item, purpose in answers if purpose == "audit"}
    assert audited
    assert set() < {row.item for row in logged("example")} <= set(dict(answers)) - audited

    # Live predictions, and then a file's, until the cap is reached.
    new = rows(300, 2).drop("label").with_columns(id="new-" + pl.col("id"))
    items = [
        {"id": row["id"], "text": f"{row['payee']} {row['purpose']}", "amount": row["amount"]}
        | {"columns": {name: row[name] for name in ("payee", "purpose", "type")}}
        for row in new.head(30).to_dicts()
    ]
    system.http().post(f"{project.path}/predictions", json={"items": items}).raise_for_status()
    asked = len(server.answered)
    assert 0 < asked - model.lookups == len(logged("prediction")) < 30
    system.http().post(f"{project.path}/predictions", json={"items": items}).raise_for_status()
    assert len(server.answered) == asked
    new.write_csv(tmp_path / "new.csv")
    admin.predict_file(tmp_path / "new.csv", tmp_path / "out.csv")
    status = admin.status()
    assert status.rule_systems[0].live_lookups_this_month == len(logged("prediction")) == 30
    assert len(server.answered) == model.lookups + 30
    assert "this month's 30 lookups" in status.problems[0]
    assert {row.item_id for row in logged("prediction")} <= set(new["id"])

    # Once the declaration is taken back, nothing leaves.
    admin.change_rule_system(model.id, RuleSystemChange(monthly_cap=1_000))
    admin.change(ProjectChange(share_when=[]))
    sent = len(server.requests)
    admin.predict_file(tmp_path / "new.csv", tmp_path / "out.csv")
    assert "no item may leave" in project.settled().problems[0]
    assert len(server.requests) == sent
    assert not any(PRIVATE in str(request.body) for request in server.requests)

    admin.erase_account("A1")
    assert {row.item_id for row in logged("prediction")} == {None}
    assert not any(row.item % 7 == 1 for row in admin.disclosures() if row.item is not None)
    admin.erase()  # It must not go on calling a server that has gone.


def test_the_commands_add_a_model_and_a_new_version_keeps_its_cap(system, server, tmp_path):
    project = system.new_project(tmp_path, truth=rows(50, 1))
    settings = server.write_settings(tmp_path / "model.toml", in_house=False)
    added = system.cli("rules", "add", project.name, settings, "--monthly-cap", 70).stdout
    assert "at 0.01 a lookup" in added
    assert "only what a vendor would" in added
    server.write_settings(settings, in_house=False, model="larger")
    system.cli("rules", "change", project.name, "model", "--spec", settings)
    assert project.admin.status().rule_systems[0].monthly_cap == 70
    change = [event for event in project.admin.events() if event.action == "rule_system.changed"]
    assert (change[0].detail["model"], change[0].detail["new_version"]) == ("larger", True)
    project.admin.erase()
