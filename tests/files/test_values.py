import pytest

from askless.errors import InvalidInputError


def column(name, *cells):
    return f"text\t{name}\n" + "".join(f"Shop\t{cell}\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "amounts"),
    [
        (["1.234,56", "-0,5"], [1234.56, -0.5]),
        (["1,234.56", "+.5"], [1234.56, 0.5]),
        (["1 234,56", "1\u00a0234,5", "1\u202f234"], [1234.56, 1234.5, 1234]),
        (["1'234.56", "1’000’000.00"], [1234.56, 1e6]),
        (["-110.7 €", "-$5.00", "$-5", "EUR 3.10", "($1,200.00)"], [-110.7, -5, -5, 3.1, -1200]),
        (["(12.00)", "−3.50", "- 2.00"], [-12, -3.5, -2]),
        (["12,00-", "3,00+", "12,-", "4,00 S", "5,00 H"], [-12, 3, 12, -4, 5]),
        (["12.00 DR", "3.00CR"], [-12, 3]),
        (["-100", "2.50"], [-100, 2.5]),
        (["-3.000", "-14,99"], [-3000, -14.99]),
        (["-3.000", "-14.99"], [-3, -14.99]),
        (["1.000", "1.000.000"], [1000, 1e6]),
        (["0.125", "1.500"], [0.125, 1.5]),
        (["1,23,456.78", "1.5E+3", "１２.５"], [123456.78, 1500, 12.5]),
        (["", "n/a", "-", "NaN", "1"], [None, None, None, None, 1]),
    ],
)
def test_amounts(cells, amounts, read):
    assert read(column("amount", *cells)).items["amount"].to_list() == amounts


@pytest.mark.parametrize("cell", ["abc", "1.2.3", "inf", "#VALUE!", "ca. 5", "12,50", "--5", "(5"])
def test_a_cell_that_is_no_amount_breaks_the_file(cell, read):
    with pytest.raises(InvalidInputError, match=r"line 4: .* is not an amount"):
        read(column("amount", "1.50", "2.50", cell))


def test_an_amount_with_two_meanings_needs_an_option(read):
    export = column("amount", "7", "1.234")
    with pytest.raises(InvalidInputError, match=r"line 3.*1\.234 \(--decimal point\) or 1234"):
        read(export)
    assert read(export, decimal="comma").items["amount"].to_list() == [7, 1234]
    assert read(export, decimal="point").items["amount"].to_list() == [7, 1.234]


@pytest.mark.parametrize(
    "export",
    ["Kontostand;3.600,00 €\n\nText;Betrag\nMiete;-2.000\n", "Text;Betrag;Saldo\nM;-2.000;1,50\n"],
)
def test_a_balance_shows_the_decimal_mark(export, read):
    assert read(export).items["amount"].to_list() == [-2000]


def test_the_last_row_can_settle_the_whole_column(rows, tiny_batches):
    export = "text;amount;date\n" + "Rent;-3.000;01/02/2024\n" * 400 + "Shop;-14,99;01/13/2024\n"
    assert set(rows(export)) == {("Rent", -3000, "2024-01-02"), ("Shop", -14.99, "2024-01-13")}


def test_a_late_row_in_another_convention_breaks_the_file(rows, tiny_batches):
    with pytest.raises(InvalidInputError, match="line 402"):
        rows(column("amount", *["1.50"] * 400, "1,50"))


def test_a_reversal_in_the_debit_column_is_money_in(read):
    export = "text,debit,credit\nA,5.00,0.00\nB,7.00,\nC,-5.00,\nD,,0.10\nE,,\n"
    assert read(export).items["amount"].to_list() == [-5, -7, 5, 0.1, None]


def test_an_unknown_direction_breaks_the_file(read):
    with pytest.raises(InvalidInputError, match=r"line 4.*neither debit nor credit"):
        read("text;Betrag;S/H\nA;1,00;S\nB;1,00;H\nC;1,00;?\n")


@pytest.mark.parametrize(
    "cell",
    [
        *["2024-03-07", "2024/3/7", "2024-03-07T23:59:00-05:00", "2024-03-07 12:34:56 +0000"],
        *["07.03.2024", "7.3.24", "07.03.2024 08:15", "20240307", "20240307120000[0:GMT]"],
        *["07 Mar 2024", "7-MAR-24", "March 7, 2024", "7. März 2024", "Thu, 7th Mar 2024"],
        *["07MAR2024", "Mar 7 2024 3:15 PM", "45358", " 2024-03-07 "],
    ],
)
def test_dates_with_one_meaning(cell, rows):
    assert rows(column("date", cell))[0][2] == "2024-03-07"


@pytest.mark.parametrize(
    ("other", "date"), [("13/02/2024", "2024-02-01"), ("2/13/2024", "2024-01-02")]
)
def test_dates_are_decided_as_a_column(other, date, rows):
    assert rows(column("date", "01/02/2024", other))[0][2] == date


@pytest.mark.parametrize(
    ("cell", "order", "date"),
    [
        ("01/02/2024", "dmy", "2024-02-01"),
        ("01/02/24", "mdy", "2024-01-02"),
        ("24-02-13", "ymd", "2024-02-13"),
    ],
)
def test_a_date_with_two_meanings_needs_an_option(cell, order, date, rows):
    with pytest.raises(InvalidInputError, match=f"line 2.*{date} \\(--date-order {order}"):
        rows(column("date", cell))
    assert rows(column("date", cell), date_order=order)[0][2] == date


def test_an_impossible_date_breaks_the_file_unless_dates_are_not_used(rows):
    export = column("date", "2024-02-28", "2024-02-30")
    with pytest.raises(InvalidInputError, match="line 3: '2024-02-30' in column 'date'"):
        rows(export)
    assert len(rows(export, date="none")) == 2


def test_ids_accounts_and_odd_merchants_stay_text(read):
    export = "id,account,text\n007,00123456789012345678,NA\n12345678901234567890,0 1,NULL\n"
    assert read(export).items.select("id", "account", "text").rows() == [
        ("007", "00123456789012345678", "NA"),
        ("12345678901234567890", "01", "NULL"),
    ]


def test_an_id_that_has_been_a_float_is_the_same_id(read):
    assert read("id,text\n12.0,A\nv1.0,B\n").items["id"].to_list() == ["12", "v1.0"]


def test_an_id_that_a_spreadsheet_has_rounded_is_refused(read):
    with pytest.raises(InvalidInputError, match="lost digits"):
        read("id;text\n1,23457E+19;Shop\n")


def test_text_is_the_same_however_it_was_saved(read):
    cells = ["Cafe\u0301 X", "Café\u00a0X", '"Café\r\nX"', " Café\tX\0", "\x1b[1mCafé X\x1b[0m"]
    result = read("id,text\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells)))
    assert set(result.items["text"]) == {"Café X"}
    assert result.original["text"][0] == "Cafe\u0301 X"


def test_labels_come_only_by_option_and_never_as_text(read):
    export = "text,label,rule\nShop, Food ,x\nBus,,y\n"
    assert read(export).items.select("text", "label").rows() == [("Shop", None), ("Bus", None)]
    assert read(export, label="LABEL").items["label"].to_list() == ["Food", None]
    with pytest.raises(InvalidInputError, match="cannot be part of the text"):
        read(export, label="label", text=["label"])
