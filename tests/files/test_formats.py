"""Workbooks, Parquet and JSON Lines. Every file is saved as export.csv: the content decides."""

import io
import zipfile
from datetime import date, datetime
from decimal import Decimal

import polars as pl
import pytest
from xlsxwriter import Workbook

from askless.errors import InvalidInputError, TooLargeError

HEADER = ["id", "text", "amount", "date"]


def workbook(corner=(0, 0), **sheets):
    file = io.BytesIO()
    with Workbook(file, {"default_date_format": "dd.mm.yyyy", "in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                sheet.write_row(corner[0] + number, corner[1], row)
    return file.getvalue()


def parquet(**columns):
    file = io.BytesIO()
    pl.DataFrame(columns).write_parquet(file)
    return file.getvalue()


@pytest.mark.parametrize("corner", [(0, 0), (3, 2)])
def test_a_sheet_with_typed_cells_a_title_and_a_total(corner, read):
    rows = [
        ["Export"],
        [],
        HEADER,
        [7, "NA", -1.234, date(2024, 1, 2)],
        ["007", 711, 3, datetime(2024, 2, 1, 23, 30)],  # noqa: DTZ001
        ["Total", None, 1.766],
    ]
    result = read(workbook(corner, Cover=[["Notes"]], Rows=rows))
    assert result.items.select(*HEADER, "line").rows() == [
        ("7", "NA", -1.234, date(2024, 1, 2), 4 + corner[0]),
        ("007", "711", 3, date(2024, 2, 1), 5 + corner[0]),
    ]
    assert result.original.columns == HEADER
    assert result.summary.notes == ["Read the sheet 'Rows'."]


def test_amounts_that_a_sheet_holds_as_text(rows):
    sheet = [["Text", "Betrag"], ["A", "-3.000"], ["B", "-14,99"]]
    assert [amount for _, amount, _ in rows(workbook(S=sheet))] == [-3000, -14.99]


def test_a_cell_with_an_error_is_no_amount(rows):
    file = io.BytesIO()
    with Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["text", "amount"])
        sheet.write(1, 0, "Shop")
        sheet.write_formula(1, 1, "=1/0", None, "#DIV/0!")
    with pytest.raises(InvalidInputError, match=r"line 2: .* is not an amount"):
        rows(file.getvalue())


def test_two_sheets_of_transactions_need_an_option(rows):
    saved = workbook(May=[HEADER, [1, "A"]], June=[HEADER, [2, "B"]])
    with pytest.raises(InvalidInputError, match=r"'May', 'June'.*--sheet"):
        rows(saved)
    assert rows(saved, sheet="june") == rows(saved, sheet="2") == [("B", None, None)]
    with pytest.raises(InvalidInputError, match="no sheet 'July'"):
        rows(saved, sheet="July")


def test_a_long_sheet_is_read_whole(read, tiny_batches):
    result = read(workbook(S=[HEADER, *([n, "Shop"] for n in range(350))]))
    assert result.items["line"].to_list() == list(range(2, 352))


def test_a_vast_empty_sheet_is_refused_before_it_is_loaded(read):
    with pytest.raises(TooLargeError, match="cells"):
        read(workbook(S={0: HEADER, 1_000_000: [None] * 16_000 + ["x"]}))


def test_archives_that_are_not_workbooks(read):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a.csv", "text\nShop\n")
    with pytest.raises(InvalidInputError, match="ZIP archive; unpack it"):
        read(file.getvalue())
    with pytest.raises(InvalidInputError, match="damaged"):
        read(workbook(S=[HEADER])[:-100])
    with pytest.raises(InvalidInputError, match="damaged"):
        read((whole := workbook(S=[HEADER]))[:200] + whole[250:])


@pytest.mark.parametrize(
    "amounts",
    [
        pl.Series([-1.234, None]),
        pl.Series([-1.234, float("nan")], dtype=pl.Float32),
        pl.Series([Decimal("-1.234"), None]),
        pl.Series(["-1.2340", ""]),
    ],
)
def test_parquet_keeps_its_types(amounts, read):
    late = pl.Series([datetime(2024, 1, 2, 0, 30)] * 2)  # noqa: DTZ001
    result = read(
        parquet(
            id=[2**62, 1],
            text=pl.Series(["A", "B"], dtype=pl.Categorical),
            amount=amounts,
            date=late.dt.replace_time_zone("Europe/Berlin"),
            tags=[[1], []],
        )
    )
    assert result.items.select(HEADER).rows() == [
        (str(2**62), "A", -1.234, date(2024, 1, 2)),
        ("1", "B", None, date(2024, 1, 2)),
    ]
    assert result.original.schema["tags"] == pl.List(pl.Int64)


def test_broken_parquet(read):
    with pytest.raises(InvalidInputError, match="damaged or cut off"):
        read(parquet(text=["A"])[:-5])
    with pytest.raises(InvalidInputError, match="line 1: 'inf'"):
        read(parquet(text=["A"], amount=[float("inf")]))


def test_json_lines(read):
    result = read(
        '\ufeff{"id": 12345678901234567890, "text": "A", "amount": -1.234, "description": "x"}\r\n'
        '\n{"id": "007", "text": "B", "amount": 2, "date": "2024-01-02", "more": {"a": [1]}}\n'
        '{"text": "C", "pending": true, "transaction_id": "own"}'
    )
    assert result.items.select(*HEADER, "line").rows() == [
        ("12345678901234567890", "A", -1.234, None, 1),
        ("007", "B", 2, date(2024, 1, 2), 3),
    ]
    assert result.original["more"].to_list() == [None, '{"a": [1]}']
    assert result.summary.pending == 1


def test_a_key_that_first_comes_late_is_read(read, tiny_batches):
    result = read('{"text": "A"}\n' * 400 + '{"text": "B", "amount": 1.5}\n')
    assert result.items.select("amount", "line").row(-1) == (1.5, 401)


@pytest.mark.parametrize("line", ['{"text": "B"', "[1]", "3", '{"text": "B", "amount": NaN}'])
def test_broken_json_names_its_line(line, read):
    with pytest.raises(InvalidInputError, match="line 2: JSON Lines needs"):
        read('{"text": "A"}\n' + line)


def test_every_row_is_taken_whatever_its_status_or_the_file_fails(read):
    lines = '{"text": "Shop", "status": "pending"}\n{"text": "Inn", "status": "failed"}\n'
    assert read(lines, every_row=True).items["text"].to_list() == ["Shop", "Inn"]
    with pytest.raises(InvalidInputError, match=r"line 3: the row cannot be taken \(no text\)"):
        read(lines + '{"text": " "}\n', every_row=True)
    with pytest.raises(InvalidInputError, match="line 1: the row stands above"):
        read("My export\ntext,amount\nShop,-1.00\n", every_row=True)


@pytest.mark.parametrize("between", [0, 400])
@pytest.mark.parametrize("long", ["123456789012345678", "-1234567890123456789012"])
def test_a_long_number_beside_fractions_keeps_its_digits(long, between, read, tiny_batches):
    lines = ['"ref": 1.5, "amount": 1.234', *['"ref": null'] * between, f'"ref": {long}']
    result = read("".join(f'{{"text": "A", {line}}}\n' for line in lines))
    assert result.original["ref"].drop_nulls().to_list() == ["1.5", long]
    assert result.items["amount"][0] == 1.234
