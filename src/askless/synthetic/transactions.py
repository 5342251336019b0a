"""Draws transactions from the made-up merchants."""

from calendar import monthrange
from collections.abc import Mapping
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from askless.errors import InvalidInputError
from askless.sources.matching import match_keywords
from askless.synthetic.merchants import describe_merchants
from askless.synthetic.vocabulary import TRADES, keyword_table

_ALL_MERCHANTS = 1_500_000
_YEAR = 2025
_REFUND_SHARE = 0.015
_TRUNCATED_SHARE = 0.03
_TRUNCATED_WIDTH = 30


def generate(
    rows: int,
    *,
    seed: int = 0,
    merchants: int | None = None,
    month: int | None = None,
    codes: bool = False,
) -> pl.DataFrame:
    """Made-up transactions: id, text, amount (spending is negative), date, account, label, rule.

    Every seed and size draws from the same merchants, so a second seed gives a test set.
    `merchants` keeps to that many of the heaviest. `rule` is what `keyword_table` says.
    The dates are in one `month` of 2025, or in any. `codes` adds the card payments' `mcc`.
    """
    if rows < 1 or seed < 0 or (merchants is not None and merchants < 1):
        raise InvalidInputError("Rows and merchants must be at least 1, and the seed at least 0.")
    rng = np.random.default_rng(seed)
    first_day = date(_YEAR, month or 1, 1)
    days = monthrange(_YEAR, month)[1] if month else 365
    drawn = _draw_merchants(rng, rows, merchants or _ALL_MERCHANTS).with_columns(
        size=rng.lognormal(0, 0.55, rows),
        number=rng.random(rows),
        oddity=rng.random(rows),
        day=rng.integers(0, days, rows),
        holder=rng.integers(0, max(50, rows // 100), rows),
    )
    is_small = pl.col("size") < 0.6
    transactions = drawn.select(
        id=pl.format(f"T{seed}-{{}}", pl.int_range(1, rows + 1)),
        text=_text(),
        amount=_amount(),
        date=(pl.lit(first_day).cast(pl.Int32) + pl.col("day")).cast(pl.Date),
        account=pl.format("AC{}", pl.col("holder") + 1_000_000),
        label=pl.coalesce(pl.when(is_small).then("small_class"), "label"),
    )
    table = keyword_table().select(pattern="keyword", label="class", regex=False)
    transactions = transactions.with_columns(rule=match_keywords(transactions["text"], table))
    return transactions.with_columns(drawn["mcc"]) if codes else transactions


def write_sample(folder: Path | str, rows: int, seed: int = 0) -> pl.DataFrame:
    """Write transactions.csv, classes.csv and rules.csv; return the rows with label and rule."""
    truth = generate(rows, seed=seed)
    write_bank(Path(folder), {"transactions.csv": truth})
    return truth


def write_bank(folder: Path, exports: Mapping[str, pl.DataFrame]) -> None:
    """Write each export without its truth, beside classes.csv and rules.csv."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in exports.items():
        rows.drop("label", "rule").write_csv(folder / name, float_precision=2)
    TRADES.select(name="class", description="description").write_csv(folder / "classes.csv")
    keyword_table().write_csv(folder / "rules.csv")


def _draw_merchants(rng: np.random.Generator, rows: int, merchants: int) -> pl.DataFrame:
    """A merchant for each row, by a power law: a few heavy ones and a long tail."""
    offset, power = 3.0, -0.2
    top, bottom = offset**power, (merchants + offset) ** power
    ranks = (top - rng.random(rows) * (top - bottom)) ** (1 / power) - offset
    distinct, positions = np.unique(
        ranks.astype(np.int64).clip(0, merchants - 1), return_inverse=True
    )
    return describe_merchants(distinct)[positions]


def _is_refund() -> pl.Expr:
    is_purchase = (pl.col("channel") == "card") & (pl.col("label") != "Cash")
    return is_purchase & (pl.col("oddity") < _REFUND_SHARE)


def _text() -> pl.Expr:
    numbers, is_card = pl.col("numbers"), pl.col("channel") == "card"
    number = pl.col("first_number") + (pl.col("number") ** 2 * numbers).cast(pl.Int64)
    refund = pl.when("is_german").then(pl.lit("Erstattung ")).otherwise(pl.lit("REFUND "))
    mark = pl.when("is_german").then(pl.lit(" ")).otherwise(pl.lit(" #"))
    text = pl.concat_str(
        pl.when(_is_refund()).then(refund),
        "before",
        pl.when(is_card & (numbers > 0)).then(mark),
        pl.when(numbers > 0).then(number),
        "after",
        ignore_nulls=True,
    )
    is_truncated = pl.col("oddity") > 1 - _TRUNCATED_SHARE
    truncated = text.str.head(_TRUNCATED_WIDTH).str.strip_chars()
    return pl.when(is_truncated).then(truncated).otherwise(text)


def _amount() -> pl.Expr:
    amount = pl.col("amount") * pl.col("size")
    notes = (amount / 10).floor() * 10
    signed = pl.when(_is_refund()).then(-amount).otherwise(amount)
    return pl.when(pl.col("label") == "Cash").then(notes).otherwise(signed.round(2))
