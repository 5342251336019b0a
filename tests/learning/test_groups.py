import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askless.domain.groups import summarise_groups, with_groups


def grouped(texts, amounts=None):
    schema = {"text": pl.String, "amount": pl.Float64}
    return with_groups(pl.DataFrame([texts, amounts or [None] * len(texts)], schema, orient="col"))


@pytest.mark.parametrize(
    "texts",
    [
        ["WAL-MART #1151", "Wal Mart 3022", "WAL-MART3195"],
        ["AMAZON.CA*MT4331RC0", "AMAZON.CA*2K9XQ7LL1", "Amazon.ca"],
        ["LUCIANO'S #34", "LUCIANOS"],
        ["SHELL0123", "0456SHELL", "ＳＨＥＬＬ"],
        [
            "EREF+AB-12/XK MREF+QX-77 CRED+DE98ZZZ09999999999 SVWZ+Miete März 2024",
            "EREF+NOTPROVIDEDMREF+ZZ-1CRED+DE98ZZZ09999999999SVWZ+Miete Mai 2024",
            "Miete Dez. 23 IBAN: DE02120300000000202051 BIC: BYLADEMM",
            "Miete Okt",
        ],
        ["Loyer février RF1234 AB9876", "Loyer août"],
        ["Stadtwerke Mandatsreferenz: AB-XY-123 Strom", "Stadtwerke Mandatsreferenz: QQ-Z-9 Strom"],
    ],
)
def test_references_and_months_do_not_split_a_group(texts):
    assert grouped(texts)["group"].n_unique() == 1


@pytest.mark.parametrize(
    "texts",
    [
        ["123456", "654321", "12-34", "*", ""],
        ["A 123", "A 456"],
        ["O2 Rechnung", "3M Rechnung", "Rechnung"],
        ["Jan Meier", "Meier", "May Meier"],
        ["東京電力", "東京ガス"],
        ["東京1丁目", "大阪2丁目"],
        ["बिल", "बाल"],
        ["1234567 ONTARIO", "Mandat Ontario"],
    ],
)
def test_different_things_stay_apart(texts):
    assert grouped(texts)["group"].n_unique() == len(texts)


def test_credits_differ_from_debits():
    debit, other_debit, credit = grouped(["IKEA"] * 3, [-5.0, -80.0, 5.0])["group"]
    assert debit == other_debit != credit


def test_a_group_id_never_changes():
    assert grouped(["REWE 123"], [-1.0])["group"].item() == 12865533832461239937


def test_the_heaviest_group_comes_first():
    groups = summarise_groups(grouped(["Aldi", "Lidl 1", "LIDL 2"]).lazy())
    assert groups.select("name", "rows").rows() == [("lidl", 2), ("aldi", 1)]


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.text(max_size=30), max_size=4))
def test_a_group_depends_on_its_own_row_alone(texts):
    assert grouped(texts)["group"].to_list() == [grouped([text])["group"].item() for text in texts]
