"""A rule system that goes on answering, but wrongly."""

from itertools import count

import polars as pl
import pytest

from askless import load_model
from askless.api.predictions import Item
from askless.files.options import ReadOptions
from askless.synthetic import generate
from harness.rule_server import RuleServer

POOL, NEW = generate(1500, seed=1), generate(400, seed=9)
HEALTHY = dict(pl.concat([POOL, NEW]).select("text", "rule").iter_rows())
_ids = count()


def healthy(item):
    return HEALTHY[item["text"]]


def items(rows):
    return [Item(id=f"n{next(_ids)}", **row) for row in rows["text", "amount"].to_dicts()]


def accuracy(reply, rows):
    return (pl.Series([p.label for p in reply.predictions]) == rows["label"]).mean()


def is_suspended(project):
    return project.admin.status().rule_systems[0].suspended


def finish(system, folder, spec):
    rule_systems = [{"name": "legacy", "spec": spec}]
    project = system.new_project(folder, truth=POOL, budget=90, rule_systems=rule_systems)
    ann = project.annotator()
    project.admin.start()
    project.work(ann)
    return project


@pytest.fixture
def rules():
    with RuleServer(healthy) as server:
        yield server


@pytest.fixture
def project(system, tmp_path, rules):
    return finish(system, tmp_path, {"kind": "http", "url": rules.url, "calls_per_second": 1000})


def test_it_loses_its_weight_a_row_at_a_time_and_regains_it(project, rules):
    predict = project.admin.predict
    before = predict(items(NEW))
    assert before.warnings == []

    rules.label = lambda item: "Groceries"
    same = items(NEW)
    assert any(predict([item]).warnings for item in same[:60])
    broken, alone = predict(same), predict(same, model_only=True)
    assert "'legacy' was left out" in broken.warnings[0]
    assert broken.predictions == alone.predictions
    assert is_suspended(project)

    rules.label = healthy
    assert any(not predict([item]).warnings for item in same[:30])
    assert accuracy(predict(same), NEW) == accuracy(before, NEW) > accuracy(alone, NEW)
    assert not is_suspended(project)


def test_a_run_of_one_merchant_whose_label_changed_does_not_suspend_it(project, rules):
    rules.label = lambda item: "Travel"
    row = POOL.filter(rule="Groceries")
    row = row.filter(pl.col("text") == pl.col("text").mode().min()).head(1)
    assert not any(project.admin.predict(items(row)).warnings for _ in range(20))


def test_a_file_is_labelled_without_it(project, rules, tmp_path):
    rules.label = lambda item: "Groceries"
    NEW.drop("label").write_csv(tmp_path / "new.csv")
    summary = project.admin.predict_file(tmp_path / "new.csv", tmp_path / "out.csv")
    assert any("'legacy' was left out" in note for note in summary.notes)
    assert is_suspended(project)
    alone = project.admin.predict(items(NEW), model_only=True)
    labels = pl.read_csv(tmp_path / "out.csv")["predicted_label"]
    assert labels.to_list() == [prediction.label for prediction in alone.predictions]


def test_a_files_shifted_column_is_left_out_of_that_file_alone(system, tmp_path):
    project = finish(system, tmp_path, {"kind": "column", "column": "rule"})
    project.admin.export_model(tmp_path / "model")
    new, out = tmp_path / "new.csv", tmp_path / "out.csv"
    for shift in (1, 0):
        NEW.drop("label").with_columns(pl.col("rule").shift(shift)).write_csv(new)
        for summary in (
            project.admin.predict_file(new, out),
            load_model(tmp_path / "model").label_file(new, ReadOptions(), out),
        ):
            assert any("left out" in note for note in summary.notes) == bool(shift)
        assert (pl.read_csv(out)["predicted_label"] == NEW["label"]).mean() > 0.75
        assert not is_suspended(project)
