"""Evaluating versions, and the report, on one finished project."""

import json

import numpy as np
import polars as pl
import pytest
from lxml import html
from scipy.stats import binomtest

from askless import load_model
from askless.api.projects import ProjectChange
from askless.errors import AsklessError, NotFoundError
from askless.files.options import ReadOptions
from askless.learning.audit.intervals import exact_interval, weighted_interval
from askless.learning.evaluation.on_file import evaluate_file
from askless.synthetic import generate

RULES = [{"name": "old", "spec": {"kind": "column", "column": "rule"}}]
TEST = generate(200, seed=2)


@pytest.fixture(scope="module")
def project(system, tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluating")
    project = system.new_project(folder, budget=90, options={"audit": 30}, rule_systems=RULES)
    project.ann = project.annotator()
    project.admin.start()
    project.work(project.ann)
    project.latest = project.settled().model.version
    project.test_file, project.folder = folder / "test.csv", folder / "model"
    TEST.write_csv(project.test_file)
    project.admin.export_model(project.folder)
    return project


@pytest.fixture(scope="module")
def score(project, tmp_path_factory):
    model, file = load_model(project.folder), tmp_path_factory.mktemp("scores") / "rows.csv"

    def score(rows, **options):
        rows.write_csv(file)
        return evaluate_file({None: model}, file, ReadOptions(**options))

    return score


def test_a_files_figures_are_those_of_its_predictions(project, tmp_path):
    arguments = (project.test_file, "--version", project.latest, "--version", 1, "--json")
    found = json.loads(project.system.cli("evaluate", project.name, *arguments).stdout)
    assert [model["version"] for model in found["models"]] == [project.latest, 1]
    project.admin.predict_file(project.test_file, tmp_path / "out.csv")
    rows = TEST.with_columns(pl.read_csv(tmp_path / "out.csv")["predicted_label"])
    right, money = rows["label"] == rows["predicted_label"], rows["amount"].abs()

    latest, first = found["models"]
    assert latest["accuracy"] == right.mean()
    assert latest["accuracy_by_money"] == pytest.approx(money.filter(right).sum() / money.sum())
    cells = {(cell["label"], cell["predicted"], cell["rows"]) for cell in latest["confusion"]}
    assert cells == set(rows.group_by("label", "predicted_label").len().rows())
    own = next(one for one in latest["classes"] if one["name"] == "Groceries")
    for figure, column in (("recall", "label"), ("precision", "predicted_label")):
        hits = right.filter(rows[column] == "Groceries")
        assert own[figure] == hits.mean()
        assert own[f"{figure}_interval"] == dict(exact_interval(hits.sum(), len(hits)))
    known, unseen = latest["known_merchants"], latest["unseen_merchants"]
    assert known["rows"] + unseen["rows"] == 200
    assert min(known["rows"], unseen["rows"]) > 20
    hits = sum(part["accuracy"] * part["rows"] for part in (known, unseen))
    assert hits == pytest.approx(right.sum())

    (pair,) = found["comparisons"]
    assert pair["wins"] - pair["losses"] == round(200 * (latest["accuracy"] - first["accuracy"]))
    assert pair["p_value"] == pytest.approx(
        binomtest(pair["wins"], pair["wins"] + pair["losses"]).pvalue
    )


def test_a_model_folder_scores_as_its_version_does(project, score):
    (served,), (saved,) = project.admin.evaluate(project.test_file).models, score(TEST).models
    assert saved == served.model_copy(update={"version": None})


def test_the_label_column_reaches_no_rule(score):
    without = score(TEST.drop("rule")).models[0]
    leaking = score(TEST.with_columns(rule="label").drop("label"), label="rule")
    assert leaking.models[0] == without
    assert "holds the truth here" in " ".join(leaking.notes)
    assert score(TEST.with_columns(rule="label")).models[0].accuracy > without.accuracy


def test_labels_are_read_as_classes_and_the_rest_is_said(score):
    row, label = pl.int_range(pl.len()), pl.col("label")
    odd = pl.when(row < 3).then(pl.lit("Yachts")).when(row >= 10).then(label.str.to_uppercase())
    currency = pl.when(row < 190).then(pl.lit("EUR")).otherwise(pl.lit("USD"))
    found = score(TEST.with_columns(label=odd, currency=currency))
    assert (found.rows, found.currency) == (193, "EUR")
    yachts = next(one for one in found.models[0].classes if one.name == "Yachts")
    assert (yachts.rows, yachts.recall, yachts.precision) == (3, 0, None)
    assert [note.partition(": ")[2] for note in found.notes[:3]] == [
        "3, with 'Yachts'.",
        "7.",
        "10.",
    ]
    assert score(TEST.drop("amount")).models[0].accuracy_by_money is None


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (TEST.drop("label"), {}, "label"),
        (TEST.with_columns(label=pl.lit(None, pl.String)), {}, "no label in any row"),
        (TEST.with_columns(label=pl.lit("Yachts")), {}, "one of the classes: 'Yachts'"),
        (TEST, {"text": ["text", "label"]}, "cannot be part of the text"),
        (TEST, {"feature": ["label"]}, "is the label"),
    ],
)
def test_a_file_that_cannot_be_scored_is_refused(score, rows, options, cause):
    with pytest.raises(AsklessError, match=cause):
        score(rows, **options)


def test_without_a_file_the_audit_is_used(project):
    status, found = project.admin.status(), project.admin.evaluate(versions=[project.latest, 1])
    latest = found.models[0]
    assert (found.on, status.audit_answers) == ("audit", 30)
    assert sum(cell.rows for cell in latest.confusion) == found.rows <= 30
    assert status.accuracy.low == pytest.approx(latest.accuracy_interval.low, abs=0.03)
    assert latest.accuracy_by_money_interval.low <= status.by_money.accuracy.low
    assert project.admin.evaluate(model_only=True).models[0].version == project.latest
    with pytest.raises(NotFoundError, match="no model version 99"):
        project.admin.evaluate(versions=[1, 99])


def test_the_report_answers_a_validator(project, tmp_path):
    project.system.cli(
        "report", project.name, tmp_path / "report.html", "--test", project.test_file
    )
    page = html.parse(tmp_path / "report.html")
    terms = {dt.text: dt.getnext().text_content() for dt in page.xpath("//dt")}
    assert "400 transactions" in terms["Data"]
    assert "old: a rule system" in terms["Sources"]
    assert f"Model version {project.latest}," in terms["Version"]
    assert "By money" in terms["Figures"]
    assert "agrees with ann" in terms["Limits"]
    assert "On 200 rows of a labelled file" in page.xpath("string(//*[@id='evaluation'])")


def test_every_version_has_an_audited_accuracy_also_after_an_import(project, tmp_path):
    assert all(model.accuracy for model in project.admin.models())
    TEST.drop("label").write_csv(tmp_path / "later.csv")
    project.admin.import_files([tmp_path / "later.csv"])
    project.truth = pl.concat([project.truth, TEST])
    project.admin.change(ProjectChange(budget=110))
    project.work(project.ann)
    status = project.settled()
    versions = project.admin.models()
    assert versions[-1].version == 1
    assert min(model.audit_answers for model in versions) >= 0.75 * status.audit_answers > 0


def test_equal_weights_give_the_exact_interval_and_a_heavy_row_widens_it():
    equal = weighted_interval(np.full(46, 2.5), np.full(4, 2.5))
    assert dict(equal) == pytest.approx(dict(exact_interval(46, 50)))
    assert weighted_interval(np.append(np.ones(45), 50), np.ones(4)).low < 0.5
