"""What may leave the bank of the rows of real files."""

import polars as pl
import pytest

from askless.errors import InvalidInputError
from askless.files.fields import pushed_layout
from askless.files.options import ReadOptions
from askless.files.transactions import read_transactions
from askless.privacy.forecast import share_of_tasks
from askless.privacy.policy import Policy, check_share_when

GIRO = """Buchungstag;Auftraggeber;Empfänger;Verwendungszweck;Umsatzart;MCC Code;Betrag
01.03.2025;Ada Quill;FRESHWICK 4165550199;Ada's birthday;Card  Payment;0742;-12,50
02.03.2025;FRESHWICK;Ada Quill;Refund to Ada;card payment;5411;12,50
03.03.2025;Ada Quill;Bo Landlord;Rent;Transfer;0000;-900,00
04.03.2025;Ada Quill;;Cash for Bo;Card payment;6011;-50,00
"""


@pytest.fixture
def read(tmp_path):
    def written(content, **options):
        (tmp_path / "rows.csv").write_text(content, encoding="utf-8")
        return read_transactions(tmp_path / "rows.csv", ReadOptions(**options))

    return written


def leaving(file, *share_when, **options):
    policy = Policy(share_when, [file.layout])
    return policy.outgoing(file.items, file.original, file.layout, **options)


@pytest.mark.parametrize(
    "rule", ["mcc", "MCC Code", "Umsatzart=card payment", "booking_type = Card Payment"]
)
def test_a_declared_row_gives_its_masked_payee_and_code_alone(read, rule):
    assert leaving(read(GIRO), rule).select("text", "mcc").rows() == [
        ("FRESHWICK [NUMBER]", "742"),
        ("FRESHWICK", "5411"),
        (None, None),
        (None, None),
    ]


def test_nothing_is_declared_by_default_and_rules_add_up(read):
    file = read(GIRO)
    for rules, count in ([], 0), (["other"], 0), (["mcc=742"], 1), (["mcc=742", "mcc=5411"], 2):
        assert leaving(file, *rules)["text"].count() == count


def test_a_model_that_may_see_every_text_gets_them_masked(read):
    texts = leaving(read(GIRO), show_all_texts=True)["text"]
    assert texts[0].startswith("FRESHWICK [NUMBER]")
    assert not texts.has_nulls()


@pytest.mark.parametrize(
    ("header", "cells", "options", "payee"),
    [
        ("description", "FRESHWICK", {}, "FRESHWICK"),
        ("text", "FRESHWICK", {}, "FRESHWICK"),
        ("description,memo", "FRESHWICK,for Ada", {}, "FRESHWICK"),
        ("text,merchant", "FRESHWICK for Ada,FRESHWICK", {}, "FRESHWICK"),
        ("memo,payee", "for Ada,FRESHWICK", {"text": ["memo", "payee"]}, "FRESHWICK"),
        ("merchant,holder", "FRESHWICK 12,12", {}, "FRESHWICK 12"),
        ("purpose", "FRESHWICK for Ada", {}, None),
        ("Buchungstext", "FRESHWICK for Ada", {}, None),
        ("description", "FRESHWICK SVWZ+for Ada", {}, None),
        ("text,purpose", "FRESHWICK for Ada,for ada", {}, None),
        ("merchant,cardholder", "AIRLINE ADA QUILL,Ada Quill", {}, None),
        ("one,two", "for Ada,FRESHWICK", {"text": ["one", "two"]}, None),
        ("holder,memo", "Ada,FRESHWICK", {"text": ["holder", "memo"]}, None),
    ],
)
def test_a_row_whose_payee_cannot_be_told_apart_stays(read, header, cells, options, payee):
    file = read(f"date,amount,mcc,{header}\n2025-03-01,-5.00,5411,{cells}\n", **options)
    assert leaving(file, "mcc")["text"].to_list() == [payee]


def test_a_text_from_the_api_counts_as_a_payee_only_where_the_files_texts_are(read):
    def pushed(layout, **columns):
        original = pl.DataFrame({"text": "SHOP for Ada", "mcc": "5411", **columns})
        items = original.select("text", amount=-1.0)
        policy = Policy(["mcc"], [layout])
        return policy.outgoing(items, original, pushed_layout(original.columns))["text"].item()

    cards = read("date,amount,description\n2025-03-01,-5.00,SHOP\n").layout
    giro = read(GIRO).layout
    assert pushed(cards) == "SHOP for Ada"
    assert pushed(giro) is None
    assert pushed(giro, memo=pl.Series([None], dtype=pl.String)) is None
    assert pushed(giro, payee="SHOP") == "SHOP"


def test_a_text_that_many_hold_leaves_whole_unless_its_row_is_declared(read):
    lines = (f"2025-03-01,-5.00,A{n},BANK,Fee,{'6012' if n else ''}\n" for n in range(20))
    file = read(
        "date,amount,account,payee,purpose,mcc\n" + "".join(lines), text=["payee", "purpose"]
    )
    for holders, first in (20, "BANK Fee"), (19, None):
        policy = Policy.of_pool(file.items.head(holders), ["mcc"], [file.layout])
        texts = policy.outgoing(file.items, file.original, file.layout)["text"]
        assert texts.to_list() == [first] + ["BANK"] * 19


@pytest.mark.parametrize(
    ("rule", "cause"), [("mmc", "do not have. Their columns"), ("=1", "COL or"), ("mcc=", "COL or")]
)
def test_a_wrong_declaration_is_named(rule, cause):
    check_share_when(["mcc", "a=b"], ["MCC Code", "a=b"])
    with pytest.raises(InvalidInputError, match=cause):
        check_share_when([rule], ["MCC Code"])


def test_one_common_merchant_is_most_of_the_rows_but_few_of_the_tasks():
    groups = pl.Series([0] * 900 + list(range(1, 100)))
    assert share_of_tasks(groups, groups == 0) < 0.25
    assert share_of_tasks(groups, groups >= 0) == 1
