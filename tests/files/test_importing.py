from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from askless.domain.groups import with_groups
from askless.errors import InvalidInputError
from askless.files import delimited, identity, staging
from askless.files.importing import ITEM_COLUMN
from askless.files.inspection import inspect_file
from askless.files.options import ReadOptions
from askless.synthetic import generate
from tests.files.project import BARE, BUS, COFFEE, FEE, WITH_IDS, Project, export


def test_only_new_rows_are_written_with_their_own_columns(project):
    project.add(export(f"A,{COFFEE}", f"A,{COFFEE}"))
    rows = [f"A,{COFFEE},w", f"A,{BUS},x", f"A,{COFFEE},y", f"A,{COFFEE},z"]
    summary = project.add(export(*rows, header="account,text,amount,date,item"))

    assert (summary.added, summary.known) == (2, 2)
    assert {path.stem for path in project.folder.iterdir()} == {"items", "original", "known"}
    items = pl.read_parquet(project.folder / "items.parquet")
    assert items.select("item", "text", "line").rows() == [(3, "Bus", 3), (4, "Coffee", 5)]
    original = pl.read_parquet(project.folder / "original.parquet")
    assert original.select("amount", "item", ITEM_COLUMN).rows() == [
        ("-2.00", "x", 3),
        ("-3.00", "z", 4),
    ]


def test_groups_are_the_same_however_few_wordings_are_remembered(project, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_CELLS", 60)
    monkeypatch.setattr(staging, "_WORDINGS_KEPT", 25)
    rows = generate(700, seed=2, merchants=30).select("id", "text", "amount")
    project.add(rows.write_csv())
    assert project.items()["group"].equals(with_groups(rows)["group"])


@pytest.mark.parametrize("broken", ["grouped", "with_groups"])
def test_a_fault_while_writing_behind_is_raised_and_leaves_nothing(project, monkeypatch, broken):
    def fail_at_once_or_later(rows):
        if broken == "with_groups" and next(calls) < 2:
            return with_groups(rows)
        raise OSError(28, "No space left on device")

    calls = count()
    monkeypatch.setattr(delimited, "BATCH_CELLS", 60)
    monkeypatch.setattr(staging, broken, fail_at_once_or_later)
    with pytest.raises(Exception, match="No space left"):
        project.add(generate(900, seed=2).select("id", "text", "amount").write_csv())
    assert list(project.folder.iterdir()) == []


@pytest.mark.parametrize(("rows", "shown"), [(0, 0), (45, 45), (None, 100)])
def test_an_inspection_counts_every_row_and_keeps_the_first(tmp_path, monkeypatch, rows, shown):
    monkeypatch.setattr(delimited, "BATCH_CELLS", 60)
    truth = generate(100, seed=2).select("id", "text", "amount")
    truth.write_csv(tmp_path / "mine.csv")
    seen = inspect_file(tmp_path / "mine.csv", ReadOptions(), rows=rows)
    assert (seen.taken, [row.id for row in seen.rows]) == (100, truth["id"][:shown].to_list())


def test_the_same_file_adds_nothing_even_after_an_erasure(project):
    content = export(COFFEE, COFFEE, BUS, header=BARE)
    assert project.add(content).added == 3
    project.earlier[0] = project.earlier[0].without(pl.Series([3]))
    assert project.add(content).added == 0
    assert (len(project.earlier), project.items().height) == (1, 2)


def test_a_file_saved_another_way_adds_nothing(project):
    project.add(export("DE01,Café,-3.50,2024-01-02", "DE01,Nil,0.00,2024-01-02"))
    german = "Auftragskonto;Text;Betrag;Datum\nDE 01;Cafe\u0301 ;-3,5;2.1.24\nDE01;Nil;-0;2.1.24\n"
    assert project.add(german).added == 0


def test_two_customers_identical_fees_stay_two(project):
    assert project.add(export(f"A,{FEE}", f"B,{FEE}")).added == 2
    assert project.add(export(f"C,{FEE}", f"B,{FEE}")).added == 1
    assert project.add(export(FEE, header=BARE), account_number="D").added == 1
    assert project.add(export(FEE, header=BARE), account_number="E").added == 1


@pytest.mark.parametrize(("matches", "added"), [("skip", 1), ("keep", 2)])
@pytest.mark.parametrize(
    "first",
    [export(COFFEE, header=BARE), export(f"A,{COFFEE}"), export(f"1,{COFFEE}", header=WITH_IDS)],
)
def test_a_match_with_neither_id_nor_account_needs_an_answer(first, matches, added, project):
    project.add(first)
    second = export(BUS, COFFEE, header=BARE)
    with pytest.raises(InvalidInputError, match=r"mine\.csv, line 3: .*--matches skip"):
        project.add(second)
    assert not any(project.folder.iterdir())
    assert project.add(second, matches=matches).added == added


def test_known_ids_and_changed_content(project):
    project.add(export(f"1,{COFFEE}", f"2,{BUS}", header=WITH_IDS))
    summary = project.add(export(f"1,{COFFEE}", f"2,{FEE}", f"3,{COFFEE}", header=WITH_IDS))
    assert (summary.added, summary.known) == (1, 1)
    assert [(row.id, row.line) for row in summary.changed] == [("2", 3)]
    assert project.items()["text"].to_list() == ["Coffee", "Bus", "Coffee"]


def test_an_id_counts_within_its_account(project):
    header = "id,account,text,amount,date"
    assert project.add(export(f"1,A,{COFFEE}", f"1,B,{BUS}", header=header)).added == 2
    assert project.add(export(f"1,C,{FEE}", f"1,B,{BUS}", header=header)).added == 1
    assert project.add(export(f"1,{BUS}", header=WITH_IDS)).known == 1


def test_an_id_twice_in_one_file(project):
    assert project.add(export(f"1,{COFFEE}", f"1,{COFFEE}", header=WITH_IDS)).added == 1
    clash = export(f"2,{BUS}", f"2,{FEE}", header=WITH_IDS)
    with pytest.raises(InvalidInputError, match=r"line 3: line 2 has the id '2' too.*--id none"):
        project.add(clash)
    assert project.add(clash, id="none").added == 2


def test_a_fault_in_the_last_row_imports_nothing(project, tiny_batches):
    with pytest.raises(InvalidInputError, match="line 402"):
        project.add(export(*[f"A,{COFFEE}"] * 400, "A,Bus,oops,2024-01-03"))
    assert not any(project.folder.iterdir())


@pytest.mark.parametrize("key", ["id", "account"])
def test_batches_and_parts_change_nothing(key, project, tiny_batches, monkeypatch):
    monkeypatch.setattr(identity, "_PART_ROWS", 200)
    rows = [f"{n if key == 'id' else 'A'},Shop {'abc'[n % 3]}x,{n % 7 - 3}" for n in range(900)]
    project.add(export(*rows[:500], header=f"{key},text,amount"))
    assert project.add(export(*rows, header=f"{key},text,amount")).added == 400
    items = project.items()
    assert items["item"].to_list() == list(range(1, 901))
    assert items["line"].to_list() == list(range(2, 902))
    assert items["group"].equals(with_groups(items.drop("group"))["group"])


@settings(
    max_examples=20,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.lists(
        st.lists(st.tuples(st.sampled_from("AB"), st.sampled_from("xy")), min_size=1, max_size=6),
        min_size=2,
        max_size=3,
    )
)
def test_a_project_holds_each_row_as_often_as_the_fullest_export(tmp_path, files):
    project, expected = Project(tmp_path), Counter()
    for rows in files:
        project.add(export(*map(",".join, rows), header="account,text"))
        expected |= Counter(rows)
    assert Counter(project.items().select("account", "text").rows()) == expected


def test_imports_can_run_side_by_side(tmp_path, tiny_batches):
    def add(number):
        (tmp_path / f"p{number}").mkdir()
        return Project(tmp_path / f"p{number}").add(export(*[f"A,{COFFEE}"] * 300)).added

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(add, range(6))) == [300] * 6


def test_ids_that_start_again_can_be_set_aside_afterwards(project):
    project.add(export(f"1,{COFFEE}", header=WITH_IDS))
    second = export(f"1,{BUS}", header=WITH_IDS)
    assert "--id none" in project.add(second).notes[-1]
    assert project.add(second, id="none").added == 1


def test_a_file_with_only_pending_rows_adds_nothing(project):
    assert project.add("text,status\nShop,pending\n").pending == 1
    assert project.add("text,status\nShop,booked\n").added == 1
    assert project.items()["item"].to_list() == [1]
