"""Masking cannot find names, but a text that many account holders share is nobody's own."""

from collections.abc import Sequence

import polars as pl

from askless.domain.accounts import account_key
from askless.domain.frames import by_distinct
from askless.errors import InvalidInputError
from askless.privacy.masking import mask

MIN_HOLDERS = 20


def held_by_many(
    keys: Sequence[pl.Series], accounts: pl.Series, min_holders: int = MIN_HOLDERS
) -> pl.Series:
    """For each row, whether at least `min_holders` accounts have a row with the same keys.

    A row without an account counts for nobody, and a missing key is shared with nobody.
    """
    if min_holders < 1:
        raise InvalidInputError(f"The number of holders must be at least 1, not {min_holders}.")
    named = {f"key {number}": key for number, key in enumerate(keys)}
    rows = pl.DataFrame(named | {"holder": accounts}).with_columns(account_key(pl.col("holder")))
    many = (
        rows.lazy()
        .drop_nulls()
        .unique()
        .group_by(list(named))
        .agg(shared=pl.len() >= min_holders)
        .filter("shared")
    )
    flags = rows.lazy().join(many, list(named), "left", maintain_order="left")
    return flags.select(pl.col("shared").fill_null(False)).collect().to_series()


def as_shown(texts: pl.Series) -> pl.Series:
    """The texts, masked."""
    return by_distinct(texts, lambda distinct: pl.select(mask(pl.lit(distinct))).to_series())
