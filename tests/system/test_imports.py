"""Imports that are removed, read again, labelled later or erased from."""

from datetime import UTC, datetime

import polars as pl
import pytest

from askless.errors import NotFoundError
from askless.files.options import ReadOptions
from askless.synthetic import generate

ROWS = generate(60, seed=1)


def add(project, rows, **options):
    rows.write_csv(file := project.file.with_name("later.csv"))
    return project.admin.import_files([file], ReadOptions(**options))[0]


def sizes(project):
    return [row.items for row in project.admin.imports()]


def exported(project, annotator):
    project.admin.start()
    project.work(annotator)
    project.admin.export(out := project.file.with_name("out.parquet"))
    return pl.read_parquet(out)


@pytest.fixture
def january(system, tmp_path):
    project = system.new_project(tmp_path, truth=ROWS[:40], budget=6)
    project.truth = ROWS
    return project


@pytest.mark.parametrize(("order", "between"), [((0, 1), [10, 20]), ((1, 0), [40])])
def test_rows_go_when_their_last_holder_goes(order, between, january):
    assert add(january, ROWS[30:].drop("label")).known == 10
    ids = [row.id for row in january.admin.imports()]
    january.admin.remove_import(ids[order[0]])
    assert sizes(january) == between
    january.admin.remove_import(ids[order[1]])
    assert sizes(january) == []
    with pytest.raises(NotFoundError):
        january.admin.remove_import(ids[order[0]])
    assert january.admin.import_files([january.file])[0].added == 40


def test_a_removed_file_can_be_removed_twice_and_come_back(january):
    add(january, ROWS[30:].drop("label"))
    first, second = (row.id for row in january.admin.imports())
    for _ in range(2):
        january.admin.remove_import(first)
        assert sizes(january) == [10, 20]
    again = january.admin.import_files([january.file])[0]
    assert (again.added, again.known) == (30, 10)
    january.admin.remove_import(second)
    assert sizes(january) == [10, 30]


def test_answers_stay_with_rows_that_are_read_again_or_held_by_another_import(january):
    ann = january.annotator()
    before = exported(january, ann).filter(source="person")
    assert before.height
    (first,) = january.admin.imports()
    read = january.admin.reread_import(first.id, ReadOptions(text=["rule", "text"]))
    assert read.used["text"] == ["rule", "text"]

    later = add(january, ROWS.drop("label"))
    assert (later.added, later.known, later.used["text"]) == (20, 40, ["rule", "text"])
    january.admin.remove_import(first.id)
    after = exported(january, ann)
    assert after["id"].equals(ROWS["id"])
    kept = after.filter(pl.col("id").is_in(before["id"].implode()))
    assert kept["predicted_label", "source"].equals(before["predicted_label", "source"])


def test_labels_of_known_rows_count_until_their_import_is_removed(january):
    def labels():
        """The status counts the labels that name no class."""
        january.admin.start()
        january.work(ann)
        (source,) = january.settled().rule_systems
        return source.unknown_codes

    ann = january.annotator()
    assert add(january, ROWS[:8].with_columns(label=pl.lit("Old")), label="label").labelled == 8
    add(january, ROWS[:3].with_columns(label=pl.lit("New")), label="label")
    assert sizes(january) == [40, 0, 0]
    assert labels() == {"Old": 5, "New": 3}
    january.admin.remove_import(january.admin.imports()[-1].id)
    assert labels() == {"Old": 8}


def test_an_erased_account_stays_out_until_it_is_readmitted(january):
    account = ROWS["account"][0]
    theirs = ROWS[:40].filter(account=account).height
    add(january, ROWS[:1].drop("label"))
    january.admin.erase_account(account.lower())
    assert {row.name for row in january.admin.imports()} == {"(name erased)"}
    assert add(january, ROWS[:40].drop("label", "rule")).erased == theirs
    assert sum(sizes(january)) == 40 - theirs

    january.admin.readmit_account(account)
    assert january.admin.import_files([january.file])[0].added == theirs
    for row in january.admin.imports():
        january.admin.remove_import(row.id)
    assert sizes(january) == []


def test_files_whose_columns_differ_in_type_are_exported_unchanged(january, tmp_path):
    noon = datetime(2024, 1, 2, 12, tzinfo=UTC)
    files = [tmp_path / "one.parquet", tmp_path / "other.parquet"]
    for file, day, ref in zip(
        files, (noon, noon.replace(tzinfo=None)), (2**60 + 1, 1.5), strict=True
    ):
        pl.DataFrame({"id": [file.stem], "text": "SHOP", "date": day, "ref": ref}).write_parquet(
            file
        )
    january.admin.import_files(files)
    january.truth = pl.DataFrame({"id": [*ROWS["id"], "one", "other"], "label": "Health"})
    assert exported(january, january.annotator()).select("date", "ref").tail(2).rows() == [
        ("2024-01-02 12:00:00.000000+00:00", str(2**60 + 1)),
        ("2024-01-02 12:00:00.000000", "1.5"),
    ]


def test_a_vendor_sees_a_further_column_only_where_many_share_its_value(system, tmp_path):
    payees = ["Homes Ltd"] * 20 + [f"Neighbour {letter}" for letter in "ABCDEFGHIJKLMNOPQRST"]
    truth = ROWS[:40].with_columns(
        text=pl.lit("RENT"), account=pl.format("A{}", pl.int_range(40)), owner=pl.Series(payees)
    )
    project = system.new_project(tmp_path, truth=truth, budget=40, options={"audit": 30})
    vendor = project.annotator("vendor", external=True, expert=True, fields=["id", "owner"])
    project.admin.start()
    seen = set()
    while len(seen) < 2:
        tasks = project.tasks(vendor)
        seen |= {task.fields.get("owner") for task in tasks}
        vendor.answer(project.right_answers(tasks))
    assert seen == {"Homes Ltd", None}
