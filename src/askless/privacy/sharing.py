"""Masking cannot find names, but a text that many account holders share is nobody's own."""

import polars as pl

from askless.errors import InvalidInputError
from askless.privacy.masking import mask

MIN_HOLDERS = 20


def shareable_items(items: pl.LazyFrame, min_holders: int = MIN_HOLDERS) -> pl.DataFrame:
    """The sorted `item`s whose masked `text` at least `min_holders` `account`s share exactly."""
    if min_holders < 1:
        raise InvalidInputError(f"The number of holders must be at least 1, not {min_holders}.")
    # One holder must not count twice for the way in which an export wrote the account.
    holder = pl.col("account").cast(pl.String).str.replace_all(r"[\s-]", "").str.to_uppercase()
    rows = items.select("item", "text", "account").collect()
    texts = rows.select(pl.col("text").unique()).with_columns(shown=mask(pl.col("text")))
    accounts = rows.select(pl.col("account").unique()).with_columns(holder=holder)
    holders = accounts.filter(pl.col("holder") != "").with_columns(pl.col("holder").rank("dense"))
    shown = rows.join(texts.with_columns(pl.col("shown").rank("dense")), on="text")
    shared = (
        shown.lazy()
        .join(holders.lazy(), on="account")
        .unique(["shown", "holder"])
        .group_by("shown")
        .len()
        .filter(pl.col("len") >= min_holders)
    )
    return shown.lazy().join(shared, on="shown", how="semi").select("item").sort("item").collect()
