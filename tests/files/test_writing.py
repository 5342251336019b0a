import csv
import subprocess
import sys
import tempfile
import zipfile
from datetime import UTC, date, datetime, time
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from askless.errors import InvalidInputError, TooLargeError
from askless.files import sheets, writing
from askless.files.cells import stacked
from askless.files.writing import with_labels, write_table

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx", "-1+cmd|' /C x'!A0", "{=1}"]
NUMBERS = ["-14,99", "-1.234,56 €", "-5", "+3.5", "-$5.00", "-1 234,5 EUR", "-"]


def test_formulas_stay_text_and_amounts_stay_numbers_in_csv(tmp_path):
    cells = FORMULAS[:-1] + NUMBERS
    frame = pl.DataFrame({"=x": cells, "*": pl.Series(cells, dtype=pl.Categorical), "n": -1.5})
    write_table(frame.lazy(), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=x", "*", "n"]
    assert rows == [[c, c, "-1.5"] for c in [f"'{text}" for text in FORMULAS[:-1]] + NUMBERS]


def sheet_of(path):
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    return book.get_sheet_by_index(0, load_merged_cells=False).to_python()


def test_a_workbook_holds_no_formula_and_amounts_as_numbers(tmp_path):
    path = tmp_path / "out.XLSX"
    columns = {"=x": FORMULAS, "Betrag": "-1.214,99", "id": "007", "either": "1.234"}
    frame = pl.DataFrame(columns).with_columns(day=date(2024, 1, 2), tags=[1])
    write_table(frame, path, amounts=["Betrag", "either"])
    assert b"<f" not in zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml")
    header, *rows = sheet_of(path)
    assert header == [*columns, "day", "tags"]
    assert rows == [[text, -1214.99, "007", "1.234", date(2024, 1, 2), "[1]"] for text in FORMULAS]


@pytest.mark.parametrize(
    ("cells", "shown"),
    [
        (["1.1", "1.10"], None),
        (["-12", "123456789012345.678"], None),
        ([7, 999_999_999_999_999], None),
        ([0.1 + 0.2, -3.5], None),
        ([datetime.fromisoformat("2024-01-02 23:30")], None),
        ([time(23, 30)], None),
        ([7, 123456789012345678], ["7", "123456789012345678"]),
        ([2.0**53], ["9007199254740992"]),
        ([float("nan"), 1.5], ["nan", 1.5]),
        (pl.Series([0.1], dtype=pl.Float32), [0.1]),
        ([Decimal("1234567890123456.78")], ["1234567890123456.78"]),
        ([Decimal("12.500000000000000000")], [12.5]),
        ([datetime(2024, 1, 2, 23, 30, tzinfo=UTC)], ["2024-01-02 23:30:00.000000+00:00"]),
        ([datetime.fromisoformat("2024-01-02 00:00:00.123456")], ["2024-01-02 00:00:00.123456"]),
        ([date(1, 1, 1)], ["0001-01-01"]),
    ],
)
def test_a_workbook_changes_no_value(cells, shown, tmp_path):
    write_table(pl.DataFrame({"code": cells}), tmp_path / "out.xlsx")
    assert [cell for (cell,) in sheet_of(tmp_path / "out.xlsx")[1:]] == (shown or cells)


def test_a_workbook_leaves_nothing_in_the_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    write_table(pl.DataFrame({"text": ["Shop"]}), tmp_path / "out.xlsx")
    assert [path.name for path in tmp_path.iterdir()] == ["out.xlsx"]


def test_columns_that_differ_in_type_keep_every_value():
    noon = datetime.fromisoformat("2024-01-02 12:00")
    first = {"date": [noon], "ref": [2**60 + 1], "n": [1], "tags": [[1]], "gap": [None]}
    second = {"date": [noon.replace(tzinfo=UTC)], "ref": [1.5], "tags": ["x"], "gap": [2.5]}
    frames = [pl.LazyFrame(first), pl.LazyFrame(second).with_columns(n=pl.lit(2, pl.Int8))]
    assert stacked(frames).collect().rows() == [
        ("2024-01-02 12:00:00.000000", str(2**60 + 1), 1, "[1]", None),
        ("2024-01-02 12:00:00.000000+00:00", "1.5", 2, "x", 2.5),
    ]


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "XLSX_ROWS", 1)
    for name in ("out.csv", "out.xlsx"):
        (tmp_path / name).write_text("old")
    with pytest.raises(TooLargeError, match="rows at most"):
        write_table(pl.DataFrame({"a": [1, 2]}), tmp_path / "out.xlsx")
    with pytest.raises(pl.exceptions.InvalidOperationError):
        write_table(pl.LazyFrame({"a": ["x"]}).cast(pl.Int8), tmp_path / "out.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old", "old"]


@pytest.mark.parametrize(
    ("name", "message"), [("out.json", r"\.csv, \.parquet or \.xlsx"), ("no/out.csv", "not exist")]
)
def test_a_bad_output_path_is_refused(name, message, tmp_path):
    with pytest.raises(InvalidInputError, match=message):
        write_table(pl.DataFrame({"a": [1]}), tmp_path / name)


def test_labels_replace_no_input_column():
    original = pl.LazyFrame({"source": ["a", "b"], "input_source": [1, 2]})
    labels = pl.LazyFrame({"source": "model", "confidence": [0.5, 1], "predicted_label": "x"})
    assert with_labels(original, labels).collect().row(1, named=True) == {
        "input_input_source": "b",
        "input_source": 2,
        "predicted_label": "x",
        "confidence": 1,
        "source": "model",
    }


def test_options_and_limits_load_without_polars():
    imports = "import sys, askless.files.options, askless.files.limits"
    subprocess.run(
        [sys.executable, "-c", f"{imports}; assert 'polars' not in sys.modules"], check=True
    )


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.none() | st.text("=+-@ \t\r\u00a0\u3000＝－09:;<A~é.", max_size=4)))
def test_only_and_every_formula_is_marked_whatever_it_starts_with(texts):
    cells = pl.Series(texts, dtype=pl.String)
    formula = cells.str.contains(writing._FORMULA_START) & ~cells.str.contains(
        writing._SIGNED_NUMBER
    )
    expected = [f"'{text}" if marked else text for text, marked in zip(texts, formula, strict=True)]
    assert writing._defused(cells).to_list() == expected
    assert cells.to_list() == texts
