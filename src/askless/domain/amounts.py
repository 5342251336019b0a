"""What a row weighs in a figure by money. Amounts in different currencies are never added."""

import polars as pl


def commonest_currency(rows: pl.DataFrame) -> str | None:
    """Among the rows with an `amount`. None if most of them name no `currency`."""
    counts = rows.filter(pl.col("amount") != 0).group_by(pl.col("currency").cast(pl.String)).len()
    return counts.sort("len", "currency")["currency"][-1] if len(counts) else None


def money_in(currency: str | None) -> pl.Expr:
    """The size of a row's amount, or 0 if it has none in this currency."""
    own = pl.col("currency").cast(pl.String).eq_missing(pl.lit(currency, pl.String))
    return pl.when(own).then(pl.col("amount").abs()).fill_null(0.0)
