"""Trusted labels, exported answers and fixes, and projects that start from another."""

import polars as pl
import pytest

from askless.api.access import NewKey
from askless.api.carrying import ProjectCopy
from askless.api.projects import ClassChange, NewClass
from askless.client import Client
from askless.errors import AsklessError, ForbiddenError
from askless.files.options import ReadOptions
from askless.sources.matching import match_keywords
from askless.sources.spec_files import parse_rule_spec
from askless.synthetic import generate
from harness.embedded import Project

TRUSTED = ReadOptions(label="label", trusted=True)
AUDITED = {"audit": 20}


def answers_of(admin, folder):
    admin.export_answers(folder / "answers.csv")
    return pl.read_csv(folder / "answers.csv", infer_schema=False)


def labels_of(admin, folder):
    admin.export(folder / "labels.csv")
    return pl.read_csv(folder / "labels.csv", infer_schema=False)


def copy_of(project, name, **changes):
    _, carried = project.admin.copy(ProjectCopy(name=name, **{"budget": 40, **changes}))
    return Project(project.system, name, project.truth, project.file), carried


@pytest.fixture(scope="module")
def first(system, tmp_path_factory):
    """A finished project with an audit, whose rule column is wrong about every third text."""
    truth = generate(400, seed=1)
    wrong = pl.col("text").str.len_bytes() % 3 == 0
    truth = truth.with_columns(
        rule=pl.when(wrong).then(pl.lit(truth["label"][0])).otherwise("label")
    )
    rules = [{"name": "old", "spec": {"kind": "column", "column": "rule"}}]
    folder = tmp_path_factory.mktemp("first")
    project = system.new_project(folder, truth=truth, options=AUDITED, rule_systems=rules)
    expert = project.annotator(expert=True)
    project.admin.start()
    project.asked = set(project.work(expert))
    project.answers, project.answers_file = (
        answers_of(project.admin, folder),
        folder / "answers.csv",
    )
    return project


def test_exported_answers_are_the_given_ones_with_their_text(first):
    given = first.truth.filter(pl.col("id").is_in(first.asked))
    assert first.answers["id", "text", "label", "rule"].equals(given["id", "text", "label", "rule"])
    assert first.answers["annotator", "votes", "believed"].unique().rows() == [
        ("ann", "1 of 1", "true")
    ]


def test_trusted_answers_come_back_cost_nothing_and_leave_the_audit_honest(first, tmp_path):
    """The same file and seed make the new audit's first rows those that the old one answered."""
    project = first.system.new_project(tmp_path, truth=first.truth, budget=20, options=AUDITED)
    (file,) = project.admin.import_files([first.answers_file], TRUSTED)
    assert (file.added, file.trusted) == (0, len(first.asked))
    assert project.admin.import_files([first.answers_file], TRUSTED)[0].import_id is None
    same = ["id", "text", "amount", "date", "account", "label"]
    assert answers_of(project.admin, tmp_path)[same].equals(first.answers[same])

    # Its annotator contradicts every label, which an audit of rows with answers would miss.
    project.admin.add_class(NewClass(name="Neither"))
    project.truth = project.truth.with_columns(label=pl.lit("Neither"))
    ann = project.annotator()
    project.admin.start()
    asked = project.work(ann)
    status = project.settled()
    assert first.asked.isdisjoint(asked)
    assert (status.spent, status.rule_systems) == (len(asked), [])
    assert status.accuracy.high < 0.5
    labels = labels_of(project.admin, tmp_path)
    assert "votes" not in labels
    assert set(labels.filter(source="person")["id"]) == first.asked | set(asked)

    assert project.admin.export_rules(tmp_path / "none.csv").keywords == 0

    project.admin.remove_import(file.import_id)
    assert set(answers_of(project.admin, tmp_path)["id"]) == set(asked)
    assert project.admin.status().items == 400


def test_a_correction_outlasts_a_file_that_repeats_the_old_label(system, tmp_path):
    project = system.new_project(tmp_path, rows=30)
    one, other, third = project.truth["label"].unique(maintain_order=True)[:3]

    def trust(rows, label):
        project.truth.head(rows).with_columns(label=pl.lit(label)).write_csv(tmp_path / "t.csv")
        project.admin.import_files([tmp_path / "t.csv"], TRUSTED)
        return answers_of(project.admin, tmp_path)["label"].to_list()

    assert trust(1, one) == [one]
    project.admin.correct(0, other)
    assert trust(2, one) == [other, one]
    assert trust(2, third) == [third, third]

    office = system.admin.create_key(NewKey(name="o", role="back_office", project=project.name))
    with pytest.raises(ForbiddenError, match="admin's key"):
        Client(system.url, office.key).project(project.name).import_files([project.file], TRUSTED)


def test_a_copy_asks_nothing_again_and_erasure_names_it(first, tmp_path):
    copy, carried = copy_of(first, "second")
    assert (carried.trusted, carried.doubted, carried.left_behind) == (len(first.asked), 0, 0)
    (file,) = copy.admin.import_files([first.file])
    assert (file.added, file.known) == (400 - len(first.asked), len(first.asked))
    ann = copy.annotator()
    copy.admin.start()
    asked = copy.work(ann)
    status = copy.settled()
    assert first.asked.isdisjoint(asked)
    assert (status.spent, [rules.name for rules in status.rule_systems]) == (len(asked), ["old"])
    assert sorted(labels_of(copy.admin, tmp_path)["id"]) == sorted(first.truth["id"])

    third, _ = copy_of(copy, "third")
    assert first.admin.relatives() == ["second", "third"]
    account = first.answers["account"][0]
    with first.system.http() as http:
        job = http.post(f"{third.path}/erasures", json={"account": account}).json()
        job = http.get(f"/v1/jobs/{job['id']}", params={"wait": 60}).json()
    assert job["result"]["also_in"] == [first.name, "second"]
    assert account not in answers_of(third.admin, tmp_path)["account"]
    copy.admin.erase()
    assert first.admin.relatives() == ["third"]


def test_a_copy_follows_renames_and_merges_and_says_what_it_left(system, tmp_path):
    truth = generate(40, seed=2).drop("id", "account")  # Only their content tells its rows.
    project = system.new_project(tmp_path, truth=truth)
    truth.head(20).write_csv(tmp_path / "known.csv")
    project.admin.import_files(
        [tmp_path / "known.csv"], TRUSTED.model_copy(update={"matches": "skip"})
    )
    ids = {one.name: one.id for one in project.admin.get().classes}
    kept, merged = truth["label"].unique(maintain_order=True)[:2]
    project.admin.merge_class(ids[merged], ids[kept])
    project.admin.change_class(ids[kept], ClassChange(name="Both"))

    classes = [NewClass(name="Both", parent="New"), NewClass(name="Rest")]
    copy, carried = copy_of(project, "narrow", classes=classes, settings={"seed": 7})
    both = truth.head(20).filter(pl.col("label").is_in([kept, merged])).height
    assert (carried.trusted, carried.left_behind) == (both, 20 - both)
    assert copy.admin.get().options.seed == 7
    assert copy.admin.import_files([project.file])[0].added == 40 - both
    copy.admin.correct(0, merged)
    assert set(answers_of(copy.admin, tmp_path)["label"]) == {"Both"}
    with pytest.raises(AsklessError, match="greater than or equal to 1"):
        copy_of(project, "never", settings={"batch_size": 0})


def test_exported_fixes_match_their_rows_and_no_other_class(first, tmp_path):
    fixes = first.admin.export_rules(tmp_path / "fixes.csv")
    _, spec = parse_rule_spec(str(tmp_path / "fixes.csv"))
    table = pl.DataFrame([keyword.model_dump(exclude={"line"}) for keyword in spec.keywords])
    rows = labels_of(first.admin, tmp_path)
    rows = rows.with_columns(fixed=match_keywords(rows["text"], table))
    matched = rows.drop_nulls("fixed")
    assert matched.height == fixes.rows
    assert (matched["fixed"] == matched["predicted_label"]).all()
    first.admin.rule_errors(tmp_path / "errors.csv")
    confirmed = pl.read_csv(tmp_path / "errors.csv").filter("confirmed")
    assert confirmed.height > 3
    assert match_keywords(confirmed["example"], table).null_count() == fixes.left_out


def test_the_rule_errors_are_found_again_only_after_a_change(first, system):
    def ask():
        with system.http() as http:
            return http.post(f"{first.path}/rule-errors", json={}).json()

    found = first.admin.rule_errors()
    again = ask()
    assert (again["state"], again["result"]["total"]) == ("done", found.total)
    row = first.admin.get().classes[0]
    first.admin.change_class(row.id, ClassChange(description="Changed"))
    assert ask()["state"] == "queued"
