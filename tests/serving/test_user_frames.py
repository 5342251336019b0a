import datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest

from askless.domain.user_frames import to_polars, with_columns
from askless.errors import InvalidInputError
from askless.files.fields import fields_of
from askless.files.options import ReadOptions
from askless.files.transactions import read_transactions
from askless.learning.user_input import like_earlier, read_frame


def test_pandas_columns_keep_their_values():
    frame = pd.DataFrame(
        {
            "text": ["a", None],
            "amount": [1.5, float("nan")],
            "id": pd.array([2**60 + 1, None], dtype="Int64"),
            "code": pd.Categorical(["007", None]),
            "mixed": ["007", 8],
            "money": [Decimal("1.10"), None],
            "date": pd.to_datetime(["2027-01-02", None]),
            3: [None, None],
        }
    )
    first = ("a", 1.5, 2**60 + 1, "007", "007", Decimal("1.10"))
    assert to_polars(frame).rows() == [
        (*first, datetime.datetime.fromisoformat("2027-01-02"), None),
        (None, None, None, None, "8", None, None, None),
    ]


def test_added_columns_follow_the_rows_and_not_the_index():
    frame = pd.DataFrame({"source": ["x", "y"]}, index=[7, 3])
    out = with_columns(frame, pl.DataFrame({"source": ["a", "b"]}), {"source": "old"})
    assert out.to_dict() == {"old": {7: "x", 3: "y"}, "source": {7: "a", 3: "b"}}
    assert list(frame) == ["source"]


@pytest.mark.parametrize("given", [[1], pd.DataFrame([[1, 2]], columns=["a", "a"])])
def test_what_is_no_table_is_refused(given):
    with pytest.raises(InvalidInputError):
        to_polars(given)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("Payee;Purpose;Debit;Credit\nACME;Rent;1.200,50;\nBOB;Pay;;3,00\n", {}),
        ("Info;Memo;Amount\nACME;x;12.50\nBOB;y;-3.00\n", {"text": ["Memo"], "flip_signs": True}),
        ("Description;Amount;Type\nACME;12.50;DR\nBOB;3.00;CR\n", {}),
        ("text;payee;purpose;amount\nACME rent;ACME;rent;-1\nBOB pay;BOB;pay;3\n", {}),
    ],
)
def test_one_row_of_a_frame_is_read_as_the_projects_file_was(tmp_path, content, options):
    (file := tmp_path / "bank.csv").write_text(content)
    whole = read_transactions(file, ReadOptions(**options))
    table = whole.original.head(1).with_columns(note=pl.lit("A further column of many words"))
    one = read_frame(table, like_earlier(ReadOptions(), table, [whole.layout]))
    assert one.items["text", "amount"].equals(whole.items["text", "amount"].head(1))
    assert [f.columns for f in fields_of(one.layout)] == [
        f.columns for f in fields_of(whole.layout)
    ]
