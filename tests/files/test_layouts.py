"""Files that follow each other: remembered layouts, identity under any choice, reading again."""

import io
from datetime import date

import polars as pl
import pytest

from askless.domain.accounts import ErasedAccounts, account_digest
from askless.domain.groups import with_groups
from askless.errors import InvalidInputError
from askless.files import rereading
from askless.files.currencies import amount_columns, currencies
from askless.files.imports import items_of_account, later_labels
from askless.files.searching import may_hold_account
from tests.files.project import BARE, BUS, COFFEE, FEE, WITH_IDS, export

HEADER = "Nr,Account,Date,Value date,Payee,Purpose,Remark,Amount,Net,Balance,Category"
ROWS = [
    "2024-01-02,2024-01-03,Homes,Rent,flat,-900.00,-890.00",
    "2024-01-30,2024-01-31,Shop,Bread,card,-3.00,-2.50",
    "2024-01-30,2024-01-31,Shop,Milk,card,-3.00,-2.50",
    "2024-02-02,2024-02-03,Homes,Rent,flat,-900.00,-890.00",
]
CHOICES = [
    {},
    {"text": ["Remark"]},
    {"text": ["Purpose", "Payee"]},
    {"text": ["Payee", "Purpose"]},
    {"text": ["Category"], "amount": "Balance"},
    {"amount": "Net", "date": "Value date"},
    {"text": ["Payee"], "amount": "none", "date": "none"},
]


def statement(rows, edition):
    """The running number, the balance and the category differ from one export to the next."""
    lines = (f"{n + edition},A,{row},{n + edition}.00,kind {edition}" for n, row in enumerate(rows))
    return export(*lines, header=HEADER)


JANUARY, FEBRUARY = statement(ROWS[:2], 1), statement([ROWS[2], ROWS[1], ROWS[3]], 7)


@pytest.mark.parametrize("first_release", [False, True])
@pytest.mark.parametrize("first", CHOICES)
def test_no_choice_of_columns_changes_which_rows_are_known(first, first_release, project):
    project.add(JANUARY, **first)
    if first_release:
        project.as_first_release()
    for second in CHOICES:
        summary = project.add(FEBRUARY, **second)
        added = project.earlier.pop().items.collect()
        assert (summary.known, added["line"].to_list()) == (1, [2, 4]), second


def test_a_known_id_is_not_changed_by_another_choice(project):
    project.add(export("1,Shop,card,-3.00", header="id,text,how,amount"))
    again = export("1,Shop,card,-3.00", "2,Inn,cash,-4.00", header="id,text,how,amount")
    summary = project.add(again, text=["how"])
    assert (summary.added, summary.known, summary.changed_total) == (1, 1, 0)


def test_rows_of_the_first_release_are_known_in_another_format(project):
    project.add(export('A,Shop,"-1,200",03/04/2024', "A,Inn,-4.50,03/25/2024"))
    project.as_first_release()
    rows = {"account": "a", "text": ["Shop"], "amount": -1200.0, "date": date(2024, 3, 4)}
    pl.DataFrame(rows).write_parquet(file := io.BytesIO())
    assert project.add(file.getvalue()).known == 1


def test_the_next_file_is_read_the_same_way_unless_options_say_otherwise(project):
    project.add(JANUARY, text=["7"], amount="Net", label="Category")
    columns = pl.read_csv(FEBRUARY.encode(), infer_schema=False)
    summary = project.add(columns.select(reversed(columns.columns)).write_csv())
    assert project.items().select("text", "amount", "label").row(-1) == ("flat", -890, None)
    assert summary.notes[-1] == (
        "Read like an earlier file with these columns: --text 'Remark' --amount 'Net'."
    )
    summary = project.add(statement(ROWS, 20), debit="Amount")
    assert summary.used["text"] == ["Remark"]
    assert "its amount read differently" in summary.notes[-1]
    assert "askless imports reread" in summary.notes[-1]


@pytest.mark.parametrize("first_release", [False, True])
def test_the_same_file_with_other_options_says_how_to_read_it_again(first_release, project):
    project.add(JANUARY)
    if first_release:
        project.as_first_release()
    assert "imported before" not in " ".join(project.add(JANUARY).notes)
    summary = project.add(JANUARY, text=["Remark"])
    assert (summary.added, len(project.earlier)) == (0, 1)
    assert "imported before" in summary.notes[-1]
    assert "askless imports reread" in summary.notes[-1]


def test_what_an_earlier_file_settled_decides_only_what_a_later_one_leaves_open(project):
    project.add(export("A,Shop,-3.50,03/25/2024"))
    project.add(export("A,Inn,-1.200,04/05/2024"))
    project.add(export('A,Bus,"-2,50",25/06/2024'))
    assert project.items().select("amount", "date").rows()[1:] == [
        (-1.2, date(2024, 4, 5)),
        (-2.5, date(2024, 6, 25)),
    ]


def test_an_encoding_is_remembered_for_files_that_do_not_show_their_own(project):
    project.add(export("A,Žluťák,-3.00,2024-01-02").encode("cp1250"), encoding="cp1250")
    project.add(export("A,Řeka,-3.00,2024-01-03").encode("cp1250"))
    project.add(export("A,Čaj,-3.00,2024-01-04"))
    assert project.items()["text"].to_list() == ["Žluťák", "Řeka", "Čaj"]


@pytest.mark.parametrize(
    ("start", "options"),
    [
        ("who~what\n", {"separator": "~", "text": ["what"]}),
        ("who,what\n", {"header": 1, "text": ["what"]}),
        ("", {"header": 0, "text": ["2"]}),
    ],
)
def test_how_a_file_is_opened_is_remembered(start, options, project):
    gap = options.get("separator", ",")
    project.add(f"{start}Ann{gap}Shop\nBob{gap}Inn\n", **options)
    project.add(f"{start}Cy{gap}Bus\nDee{gap}Fee\n")
    project.add("text,amount\nRent,-9.00\n")
    assert project.items()["text"].to_list() == ["Shop", "Inn", "Bus", "Fee", "Rent"]


def test_a_push_neither_teaches_nor_takes_a_layout(project):
    header = "id,text,how,amount"
    project.add(export("1,Shop,card,-3.00", header=header), amount="none", every_row=True)
    project.add(export("2,Inn,cash,-4.00", header=header), text=["how"])
    project.add(export("3,Bus,card,-5.00", header=header), every_row=True)
    assert project.items().select("text", "amount").rows() == [
        ("Shop", None),
        ("cash", -4),
        ("Bus", -5),
    ]


@pytest.mark.parametrize("first_release", [False, True])
def test_reading_again_changes_only_what_the_options_name(first_release, project, monkeypatch):
    monkeypatch.setattr(rereading, "BATCH_CELLS", 22)
    project.add(statement(ROWS, 1), amount="Net", label="Category")
    project.earlier[0] = project.earlier[0].without(pl.Series([2]))
    if first_release:
        project.as_first_release()
    before = project.items()
    assert project.reread(0, text=["Remark"]).taken == 3
    after = project.items()
    assert after["text"].to_list() == ["flat", "card", "flat"]
    assert after.drop("text", "group").equals(before.drop("text", "group"))
    assert after["group"].equals(with_groups(after.drop("group"))["group"])

    project.reread(0, decimal="point", label="none")
    assert project.items().equals(after.with_columns(label=pl.lit(None, pl.String)))
    assert project.add(FEBRUARY).used["text"] == ["Remark"]


def test_another_amount_turns_payer_and_payee_round(project):
    project.add(export("Ann,Shop,3.00,-3.00", header="Payer,Payee,Amount,Signed"))
    project.reread(0, amount="Signed")
    assert project.items().select("text", "amount").rows() == [("Shop", -3)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"amount": "Payee"}, r"mine\.csv, line 2: 'Homes' in column 'Payee' is not an amount"),
        ({"text": ["Missing"]}, "is not one of its columns"),
        ({"encoding": "cp1250"}, "remove the import"),
    ],
)
def test_a_reading_that_cannot_work_is_refused(options, message, project):
    project.add(JANUARY)
    with pytest.raises(InvalidInputError, match=message):
        project.reread(0, **options)


def test_labels_of_known_rows_are_kept_and_the_latest_wins(project):
    header = f"{WITH_IDS},class"
    first = export(f"1,{COFFEE},Food", f"2,{BUS},Travel", f"3,{FEE},", header=header)
    project.add(first)
    assert project.add(first, label="class").labelled == 2
    project.add(first, label="class")
    assert len(project.earlier) == 2
    assert project.add("id,text,class\n1,Coffee,Treats\n", label="class").labelled == 1
    assert project.add(export(f"2,{FEE},Fees", header=header), label="class").labelled == 0
    assert dict(later_labels(project.earlier).rows()) == {1: "Treats", 2: "Travel"}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("12-34-56", "123456"),
        ("NL69INGB0123456789", "nl69 ingb 0123 4567 89"),
        ("NL69INGB0123456789EUR", "NL69INGB0123456789"),
    ],
)
def test_an_account_is_one_however_it_is_written(one, other, project, save):
    project.add(export(f"{one},{COFFEE}"))
    assert project.add(export(f"{other},{COFFEE}", f"B,{COFFEE}")).added == 1
    assert project.earlier[0].original.collect()["account"].item() == one
    key = other.replace(" ", "").upper()
    assert items_of_account(project.earlier, key).to_list() == [1]
    assert may_hold_account(save(export(f"{one},{FEE}")), "a.csv", key)
    assert may_hold_account(save(f"Account: {one}\n\n" + export(FEE, header=BARE)), "a.csv", key)
    assert not may_hold_account(save(export(f"B,{FEE}")), "a.csv", key)

    project.erased = ErasedAccounts({account_digest(key, "salt")}, "salt")
    summary = project.add(export(f"{one},{BUS}", f"B,{BUS}", f",{FEE}"))
    assert (summary.added, summary.erased) == (2, 1)


def test_an_item_belongs_to_the_account_that_a_later_file_gave_it(project):
    project.add(export(f"1,{COFFEE}", header=WITH_IDS))
    project.add(export(f"A,1,{COFFEE}", header=f"account,{WITH_IDS}"))
    assert items_of_account(project.earlier, "A").to_list() == [1]


@pytest.mark.parametrize("first_release", [False, True])
@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("text,amount\nShop,-3.00\nInn,-4.00\n", {}, [None, None]),
        ("text,currency\nShop,EUR\n", {}, [None]),
        ("text,amount,currency\nShop,-3.00,eur\nInn,-4.00,\n", {}, ["EUR", None]),
        ("text,amount\nShop,-3.00 €\nInn,USD-4.00\nBus,$5.00\n", {}, ["EUR", "USD", "$"]),
        ("text,amount,ccy\nShop,$5.00,CAD\n", {}, ["CAD"]),
        ("Text;Betrag (EUR);Währung\nShop;-3,00;USD\n", {}, ["EUR"]),
        ("text,Paid out (£),Paid in (£)\nShop,3.00,\nPay,,9.00\n", {}, ["GBP", "GBP"]),
        ("text,amount EUR,net_usd\nShop,-3.00,-4.00\n", {"amount": "net_usd"}, ["USD"]),
        (
            "text,amount,currency,original amount,original currency\nShop,-3.00,EUR,-4.00,USD\n",
            {"amount": "original amount"},
            ["USD"],
        ),
    ],
)
def test_the_currency_is_that_of_the_amount_read(
    content, options, expected, first_release, project
):
    project.add(content, **options)
    if first_release:
        project.as_first_release()
    stored = project.earlier[0]
    assert (
        currencies(stored.original, amount_columns(stored)).collect()["currency"].to_list()
        == expected
    )


def test_a_column_of_codes_is_no_amount_whatever_it_looks_like(project):
    project.add("text,amount,code\nShop,-3.00,1.10\n")
    assert amount_columns(project.earlier[0]) == ["amount"]
