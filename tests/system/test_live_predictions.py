"""One project in production: pinned, corrected, watched, and then partly erased."""

import polars as pl
import pytest

import askless
from askless.api.predictions import Item
from askless.api.projects import NewClass
from askless.api.webhooks import NewWebhook
from askless.errors import ConflictError, NotFoundError
from askless.synthetic import generate
from harness.embedded import eventually
from harness.rule_server import RuleServer

NEW = generate(300, seed=9)
STRANGE = NEW.with_columns(pl.col("text").str.reverse(), pl.col("id") + "x")


def pinned_project(system, folder):
    """With no buffer, the same answers are bought in every run."""
    rules = [{"name": "old", "spec": {"kind": "column", "column": "rule"}}]
    project = system.new_project(folder, budget=40, rule_systems=rules, buffer=0)
    ann = project.annotator()
    project.admin.start()
    project.work(ann)
    project.pinned = project.admin.pin_model(project.settled().model.version)[0].version
    return project


@pytest.fixture(scope="module")
def project(system, tmp_path_factory):
    return pinned_project(system, tmp_path_factory.mktemp("live"))


def items(rows):
    return [
        Item(id=id_, text=text, amount=amount, columns={"rule": rule or ""})
        for id_, text, amount, rule in rows["id", "text", "amount", "rule"].iter_rows()
    ]


def test_a_remembered_prediction_is_the_one_that_would_be_worked_out(project):
    first = project.admin.predict(items(NEW.head(100))).predictions
    mixed = project.admin.predict(items(NEW)).predictions
    explained = project.admin.predict(items(NEW), explain=True).predictions
    assert mixed[:100] == first
    assert [(p.id, p.label, p.source) for p in mixed] == [
        (p.id, p.label, p.source) for p in explained
    ]
    assert [p.confidence for p in mixed] == pytest.approx([p.confidence for p in explained], 1e-3)
    assert [p.explanation.votes[0].label for p in explained] == NEW["rule"].to_list()
    (day,) = eventually(lambda: [p for p in project.admin.monitoring().periods if p.rows == 700])
    mean = pl.Series([p.confidence for p in (*first, *mixed, *explained)]).mean()
    assert day.confidence.value == pytest.approx(mean)
    assert project.admin.status().decay is None


def test_other_numbers_and_amounts_are_remembered_only_where_they_do_not_count(project):
    known = project.truth.head(150).vstack(project.truth.head(2).with_columns(text=pl.lit("A 12")))
    project.admin.predict(items(known))
    text = pl.col("text").str.replace_all("[0-9]{2,}", "4711")
    others = items(known.with_columns(text, pl.col("amount") * 1.3))
    recalled, afresh = (project.admin.predict(others, explain=e).predictions for e in (False, True))
    assert [p.confidence for p in recalled] == pytest.approx([p.confidence for p in afresh], 1e-3)


def test_a_prediction_can_name_a_version(project, tmp_path):
    earlier = project.admin.predict(items(NEW), model_version=1)
    assert earlier.model_version == 1
    assert earlier.predictions != project.admin.predict(items(NEW)).predictions
    with pytest.raises(NotFoundError, match="no model version 99"):
        project.admin.predict(items(NEW), model_version=99)
    with pytest.raises(NotFoundError, match="no model version 99"):
        project.admin.predict_file(project.file, tmp_path / "out.csv", model_version=99)


def test_a_correction_reaches_a_pinned_model_at_once_and_can_be_taken_back(project, tmp_path):
    admin, asked = project.admin, items(project.truth.slice(7, 1))
    (before,) = admin.predict(asked).predictions
    admin.add_class(NewClass(name="Crypto"))
    admin.correct(7, "Crypto")
    reply = admin.predict(asked)
    (after,) = reply.predictions
    assert reply.model_version == project.pinned
    assert (after.label, after.source, after.corrected_item) == ("Crypto", "person", 7)
    assert admin.predict(asked, model_only=True).predictions[0].source == "model"

    admin.predict_file(project.file, tmp_path / "out.csv")
    row = pl.read_csv(tmp_path / "out.csv").row(7, named=True)
    assert (row["predicted_label"], row["source"]) == ("Crypto", "person")
    admin.export_model(tmp_path / "model")
    assert askless.load_model(tmp_path / "model").predict([row["text"]], [row["amount"]]) == [
        "Crypto"
    ]
    said = project.system.cli("explain", project.name, row["text"], "--amount", row["amount"])
    assert "Crypto, by an expert's correction of item 7" in said.stdout

    admin.withdraw_correction(7)
    assert admin.predict(asked).predictions == [before]


def test_a_strange_import_is_announced_and_its_removal_ends_the_episode(system, tmp_path):
    project = pinned_project(system, tmp_path)  # The other tests' odd rows may begin an episode.
    admin = project.admin
    STRANGE.drop("label").write_csv(tmp_path / "strange.csv")
    with RuleServer(respond=lambda _: (200, {}, {})) as receiver:
        admin.add_webhook(NewWebhook(url=receiver.url, events=["quality.dropped"]))
        admin.import_files([tmp_path / "strange.csv"])
        assert "unseen" in project.settled().decay.signals
        eventually(lambda: receiver.requests)
    (request,) = receiver.requests
    assert request.body["data"]["version"] == project.pinned
    assert "labelled less well" in project.system.cli("monitor", project.name).stdout
    admin.remove_import(admin.imports()[-1].id)
    assert project.settled().decay is None


def test_erasure_reaches_corrections_and_remembered_predictions(project):
    admin, asked = project.admin, items(project.truth.slice(7, 1))
    admin.correct(7, "Crypto")
    assert admin.predict(asked).predictions[0].source == "person"
    admin.erase_account(project.truth["account"][7])
    with pytest.raises((ConflictError, NotFoundError)):
        admin.predict(asked, model_version=project.pinned)
    project.settled()
    assert admin.predict(asked).predictions[0].label != "Crypto"
