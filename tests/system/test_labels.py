"""Export, search, predictions and the status speak of the same labels."""

from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from askless import load_model
from askless.api.people import NewAnswer
from askless.api.predictions import Item, PushedItem
from askless.errors import InvalidInputError
from askless.synthetic import generate
from harness.embedded import eventually
from tests.system.conftest import KEYWORDS

TABLE = [{"name": "table", "spec": KEYWORDS}]
PAPER = {"method": "paper", "paper": {"transfer": False, "first_rows": 60, "batches": 1}}


def exported(project, folder):
    project.admin.export(folder / "out.parquet")
    return pl.read_parquet(folder / "out.parquet")


def work(project, annotator, instead):
    """Like `Project.work`, but `instead(task)` may give another kind of answer."""
    while (leases := annotator.lease(200, wait=2)).state != "finished":
        assert not project.admin.status().stuck
        answers = zip(leases.tasks, project.right_answers(leases.tasks), strict=True)
        annotator.answer(
            [NewAnswer(task=t.id, kind=instead(t)) if instead(t) else a for t, a in answers]
        )


@pytest.mark.parametrize("options", [{}, PAPER], ids=["default", "paper"])
def test_export_search_and_predictions_agree(system, tmp_path, options):
    murky = generate(40, seed=3).with_columns(
        text=pl.lit("XQZ TRANSFER"), amount=-5.0, id="x" + pl.col("id")
    )
    truth = pl.concat([murky, generate(400, seed=1)])
    project = system.new_project(tmp_path, truth=truth, options=options, rule_systems=TABLE)
    admin, ann = project.admin, project.annotator()
    admin.start()
    work(project, ann, lambda task: "XQZ" in task.text and "cannot_tell")
    admin.pin_model(admin.models()[0].version)
    for merged in admin.get().classes[2:5]:
        admin.merge_class(merged.id, admin.get().classes[1].id)
    project.settled()

    export = exported(project, tmp_path).select("predicted_label", "source", "confidence")
    unasked = export["source"] != "person"
    if not options:
        assert set(export.filter(unasked)["source"]) == {"rule", "model"}
        assert "unclassifiable" in export.filter(unasked)["predicted_label"]

    def check(lines, rows):
        found = pl.DataFrame(lines, export.schema, orient="row")
        expected = export.head(len(found)).filter(rows)
        assert found.filter(rows).drop("confidence").equals(expected.drop("confidence"))
        assert (found.filter(rows)["confidence"] - expected["confidence"]).abs().max() < 0.01

    check([(i.label, i.source, i.confidence) for i in admin.search("", limit=200).items], True)
    admin.export_model(tmp_path / "model")
    for predictions in (
        admin.predict([Item(**row) for row in truth["text", "amount"].to_dicts()]).predictions,
        load_model(tmp_path / "model").predict(truth["text"], truth["amount"]),
    ):
        check([(p.label, p.source, p.confidence) for p in predictions], unasked)
    admin.predict_file(project.file, tmp_path / "file.csv")
    check(pl.read_csv(tmp_path / "file.csv").select(export.columns).rows(), unasked)


def test_the_status_measures_the_pinned_version(system, tmp_path):
    project = system.new_project(tmp_path, rows=1000, budget=200, options={"audit": 80})
    admin, ann = project.admin, project.annotator()
    admin.start()
    eventually(admin.models)
    admin.pin_model(1)
    project.work(ann)
    status, labels = project.settled(), exported(project, tmp_path)["predicted_label"]
    accuracy = (labels == project.truth["label"]).mean()
    assert status.accuracy.low <= accuracy <= status.accuracy.high < 0.75
    assert {c.name: c.rows for c in status.classes if c.rows} == dict(labels.value_counts().rows())


def test_skips_are_not_counted_as_answers(system, tmp_path):
    project = system.new_project(tmp_path, budget=40, options={"audit": 20})
    ann = project.annotator()
    project.admin.start()
    skipped = project.tasks(ann, 200)[:10]
    ann.answer([NewAnswer(task=task.id, kind="skip") for task in skipped])
    rest = ann.open_leases()
    ann.answer(project.right_answers(rest))
    answered = len(rest) + len(project.work(ann))
    status = project.settled()
    assert 0 < status.audit_answers < 20
    assert sum(c.answers for c in status.classes) == status.model.answers <= answered


def test_a_rule_column_is_not_blamed_for_an_import_that_lacks_it(system, tmp_path):
    truth = generate(100, seed=1).with_columns(rule="label")
    column = [{"name": "old", "spec": {"kind": "column", "column": "rule"}}]
    project = system.new_project(tmp_path, truth=truth, options={"audit": 40}, rule_systems=column)
    later = generate(300, seed=2)
    later.drop("label", "rule").write_csv(tmp_path / "later.csv")
    project.admin.import_files([tmp_path / "later.csv"])
    project.truth = pl.concat([truth, later])
    ann = project.annotator()
    project.admin.start()
    project.work(ann)
    assert project.settled().rule_systems[0].accuracy.high == 1


def test_a_push_takes_every_item(system, tmp_path):
    admin = system.new_project(tmp_path, rows=20).admin
    states = ["booked", "pending", "declined", "booked"]
    texts = ["FRESHWICK 1", "FRESHWICK 2", "FRESHWICK 3", "Total"]
    items = [
        PushedItem(id=text, text=text, amount=-1, columns={"status": state})
        for text, state in zip(texts, states, strict=True)
    ]
    assert admin.push(items).added == 4


def test_a_saved_model_takes_texts_numbers_and_frames_and_nothing_else(finished, tmp_path):
    finished.admin.export_model(tmp_path / "model")
    predict, rows = load_model(tmp_path / "model").predict, finished.truth.head(2)
    texts, amounts = rows["text"].to_list(), rows["amount"].to_list()
    expected = predict(texts, amounts)
    for kind in (tuple, np.array, pl.Series):
        assert predict(kind(texts), kind(amounts)) == expected
    assert predict(texts, [Decimal(str(amount)) for amount in amounts]) == expected
    assert predict(texts, [None, float("nan")]) == predict(texts)
    assert predict([]) == []
    # A frame's label column is no part of the text.
    assert list(predict(rows)) == list(predict(rows.select("text", "amount"))) == expected
    for table in (rows.to_dicts(), rows.to_dict(), "x", ["x", 1]):
        with pytest.raises(InvalidInputError, match="texts"):
            predict(table)
    for odd in (["1,50", "2"], [True, False], rows.select("amount"), [1.0]):
        with pytest.raises(InvalidInputError, match="amounts"):
            predict(texts, odd)


def test_after_an_import_the_audit_comes_before_the_tasks_that_were_queued(system, tmp_path):
    project = system.new_project(tmp_path, rows=300, budget=90, options={"audit": 20})
    admin, ann = project.admin, project.annotator()
    admin.start()
    while admin.status().spent < 60:
        ann.answer(project.right_answers(project.tasks(ann, 10)))
    eventually(lambda: (status := admin.status()).spent + status.reserved == 90)
    later = generate(1500, seed=2)
    later.drop("label").write_csv(tmp_path / "later.csv")
    admin.import_files([tmp_path / "later.csv"])
    project.truth = pl.concat([project.truth, later])
    project.work(ann)
    status = project.settled()
    assert (status.spent, status.audit_answers, status.notes) == (90, 20, [])


def test_a_skipped_item_goes_to_a_colleague(system, tmp_path):
    project = system.new_project(tmp_path, truth=generate(6, seed=1), buffer=0)
    ann, bob = project.annotator(), project.annotator("bob")
    project.admin.start()
    (skipped,) = project.tasks(ann, 1)
    ann.answer([NewAnswer(task=skipped.id, kind="skip")])
    assert skipped.fields["id"] in project.work(bob)


def test_predict_takes_the_downloaded_archive_and_export_can_suit_excel(finished, tmp_path):
    http = finished.system.http()
    job = http.post(f"{finished.path}/model-exports", json={}).json()["id"]
    http.get(f"/v1/jobs/{job}?wait=60")
    (tmp_path / "model.tar").write_bytes(http.get(f"/v1/jobs/{job}/file").content)
    finished.system.cli("predict", "model.tar", finished.file, "-o", "out.csv", cwd=tmp_path)
    assert pl.read_csv(tmp_path / "out.csv")["predicted_label"].count() == len(finished.truth)
    finished.system.cli("export", finished.name, tmp_path / "out.csv", "--for-excel")
    assert (tmp_path / "out.csv").read_text(encoding="utf-8").startswith("\ufeff")
