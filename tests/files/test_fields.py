import polars as pl
import pytest

from askless.errors import InvalidInputError
from askless.files.fields import fields_of, pushed_layout, read_fields, source_columns
from askless.files.options import Layout, ReadOptions
from askless.files.transactions import read_transactions

GIRO = """\
Buchungstag;Auftraggeber;Empfänger;Verwendungszweck;Umsatzart;Gegenkonto;Betrag (EUR);Stelle;Kunde
01.03.2024;Own Name;Stadtwerk;CRED+DE98ZZZ09999999999SVWZ+Strom;Lastschrift;de02 1203;-80,00;K1;7
02.03.2024;Eiche AG;Own Name;Lohn;Gutschrift;DE44 5001;2100,00;K2;8
03.03.2024;Own Name;Birke;;Karte;;-4,20;K1;7
"""


@pytest.fixture
def giro(tmp_path):
    (path := tmp_path / "giro.csv").write_text(GIRO)
    return path


def values(read, layout=None):
    fields = fields_of(layout or read.layout)
    original = read.original.select(source_columns(fields)).lazy()
    return read_fields(fields, original, read.items.lazy()).collect().to_dict(as_series=False)


def test_fields_have_the_same_names_at_any_bank_and_never_name_the_holder(giro):
    assert values(read_transactions(giro, ReadOptions(feature=["stelle"]))) == {
        "payee": ["Stadtwerk", "Eiche AG", "Birke"],
        "purpose": ["Strom", "Lohn", None],
        "counterparty_account": ["DE021203", "DE445001", None],
        "creditor_id": ["DE98ZZZ09999999999", None, None],
        "booking_type": ["lastschrift", "gutschrift", "karte"],
        "currency": ["EUR"] * 3,
        "Stelle": ["K1", "K2", "K1"],
    }


def test_an_import_with_no_recorded_text_has_the_same_fields(giro):
    read = read_transactions(giro, ReadOptions())
    old = Layout(columns=read.layout.columns, used={"amount": ["Betrag (EUR)"]})
    assert values(read, old) == values(read)


def test_pushed_items_have_the_fields_that_a_model_asks_for():
    sent = pl.LazyFrame({"text": ["Birch"], "Purpose": ["Tea"], "MCC": [742], "unit": ["K1"]})
    fields = fields_of(pushed_layout(["Purpose", "MCC", "unit"]), {"Unit": "code", "x": "text"})
    assert read_fields(fields, sent, sent).collect().to_dicts() == [
        {"payee": "Birch", "purpose": "Tea", "mcc": "742", "creditor_id": None, "Unit": "K1"}
    ]


def test_features_are_suggested_and_remembered(giro):
    assert read_transactions(giro, ReadOptions()).summary.feature_candidates == ["Stelle"]
    first = read_transactions(giro, ReadOptions(feature=["8"]))
    again = read_transactions(giro, ReadOptions(), layouts=[first.layout])
    assert (again.layout.features, again.summary.feature_candidates) == ({"Stelle": "code"}, [])
    off = read_transactions(giro, ReadOptions(feature=["none"]), layouts=[first.layout])
    assert not off.layout.features


@pytest.mark.parametrize(
    ("column", "cause"),
    [("Stelle", "label"), ("Kunde", "holder"), ("Empfänger", "holder"), ("x", "not one of")],
)
def test_the_label_and_the_holder_are_no_features(giro, column, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read_transactions(giro, ReadOptions(feature=[column], label="Stelle"))
