"""Trusted labels, and the file of exported answers."""

import polars as pl
import pytest

from askless.errors import InvalidInputError
from askless.files.answer_files import answers_table
from askless.files.options import ReadOptions
from askless.files.writing import write_table
from tests.files.project import BUS, COFFEE, FEE, Project, export

TRUSTED = {"label": "label", "trusted": True}
LABELLED = "id,text,amount,date,label"


def answers(project):
    return pl.concat(old.answers for old in project.earlier).collect().rows()


def test_they_become_answers_for_new_and_known_rows_and_are_no_source(tmp_path):
    project = Project(tmp_path)
    project.add(export(f"1,{COFFEE}", header="id,text,amount,date"))
    rows = f"2,{BUS}, TRANSPORT", f"1,{COFFEE},food > cafés", f"3,{FEE},", f"4,{FEE},unclassifiable"
    read = project.add(export(*rows, header=LABELLED), **TRUSTED)
    assert (read.added, read.trusted, read.labelled) == (3, 3, 0)
    assert sorted(answers(project)) == [(1, 1), (2, 2), (4, None)]
    assert project.earlier[1].held().collect()["label"].is_null().all()
    assert project.earlier[1].withdrawn().answers.collect().is_empty()

    project.add(export(*rows, header=LABELLED), **TRUSTED)
    assert len(project.earlier) == 2
    assert project.add(export(f"5,{BUS},Transport", header=LABELLED)).trusted == 0


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([f"1,{BUS},Transport", f"2,{BUS},Buses", f"3,{FEE},Food"], "line 3: .*'Buses'.*'Food'"),
        ([f"1,{BUS},Transport", f"1,{BUS},Cafés"], "line 3: line 2 is the same transaction"),
        ([f"1,{BUS},"], "--label column is empty"),
    ],
)
def test_a_doubtful_file_imports_nothing(rows, message, tmp_path):
    with pytest.raises(InvalidInputError, match=message):
        Project(tmp_path).add(export(*rows, header=LABELLED), **TRUSTED)


def test_trusted_needs_a_column():
    with pytest.raises(ValueError, match="needs --label"):
        ReadOptions(trusted=True)


def test_a_total_that_was_added_below_exported_answers_is_left_out(tmp_path):
    header = "id,text,amount,date,account,label,annotator,votes,believed"
    rows = f"1,{BUS},,Transport,ann,1 of 1,true", f"2,{FEE},,,ann,1 of 2,false", "Total,,-7,,,,,,"
    read = Project(tmp_path).add(export(*rows, header=header), **TRUSTED)
    assert (read.added, read.trusted, read.left_out_total) == (2, 1, 1)


FILES = [
    ("id,text,amount,date\n-a,@HOME,-3.5,2024-01-02\n=b,Bus,,\n007,,2,2024-01-03\n", {}),
    ("text\nCoffee\nCoffee\nTotal\n", {}),
    (
        "Buchungstag;Empfänger;Verwendungszweck;Betrag;S/H;Status\n"
        "02.01.24;Café;EREF+77SVWZ+Kaffee;1.003,50;S;gebucht\n03.01.24;Chef;Lohn;9,00;H;gebucht\n",
        {"direction": "S/H", "account_number": "12-34"},
    ),
    (
        "text,purpose,amount,fee,label\nShop,Paper,-1.125,1,x\nBus,Ticket,-2,1,y\n",
        {"text": ["text"], "decimal": "point", "fee": "none"},
    ),
]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize(("content", "options"), FILES)
def test_exported_answers_find_their_rows_in_either_order(content, options, suffix, tmp_path):
    old, new = Project(tmp_path), Project(tmp_path)
    count = old.add(content, **options).added
    said = {"label": "+Fees", "annotator": "ann", "votes": "1 of 1", "believed": True}
    given = old.items().select("item", **{name: pl.lit(value) for name, value in said.items()})
    write_table(answers_table(old.earlier, given), path := tmp_path / f"answers.{suffix}")

    assert new.add(path.read_bytes(), **TRUSTED).added == count
    fields = ["item", "id", "text", "amount", "date", "account"]
    assert new.items()[fields].equals(old.items()[fields])
    assert new.add(content, **options).known == old.add(path.read_bytes(), **TRUSTED).known == count
    assert answers(new) == answers(old) == [(item, 3) for item in range(1, count + 1)]
