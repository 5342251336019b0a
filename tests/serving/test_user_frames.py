import datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest

from askless.domain.user_frames import to_polars, with_columns
from askless.errors import InvalidInputError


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
