"""Amounts as people and banks write them."""

import polars as pl

from askless.files.options import DecimalMark
from askless.files.texts import plain_figures
from askless.files.vocabulary import CURRENCIES

MARKS: tuple[DecimalMark, ...] = ("point", "comma")
MINUS_SIGNS = "−–‑‐△▲"  # Japanese accounts mark a negative amount with a triangle.

# A sign, a code, or a short word: in another script any, but for those that multiply.
_CURRENCY = (
    rf"[A-Z]{{0,3}}\p{{Sc}}|(?i:euro?|{CURRENCIES}|zł|kč|(?:s?fr|kr|kn|ft|lei|tl|rs|rp|rm)\.?)|"
    r"^(?:[A-Z]{3} |R ?|S/\.?)| [A-Z]{3}$|(?:[\p{L}--[\p{Latin}万千億亿]]\.?){1,4}"
)
_NEGATIVE = r"^[-(]|[-)SD]$|DR$|DB$"
_SIGNED = r"^(?:[-+]?{0}|\(-?{0}\)|{0} ?(?:[-+SHDC]|DR|DB|CR))$"
# The last group of thousands has three digits; in India those before it have two.
_FIGURE = (
    r"(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}' ][0-9]{{2,3}})*[{group}' ][0-9]{{3}})"
    r"(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:E[-+]?[0-9]{{1,2}})?"
)


def parse_amounts(cells: pl.Series, mark: DecimalMark) -> pl.Series:
    """Null stands for a cell that is no amount with this decimal mark."""
    plain = cells if mark == "point" else cells.str.replace_many([",", "."], [".", "?"])
    amounts = plain.cast(pl.Float64, strict=False)
    dressed = (amounts.is_null() & cells.is_not_null()).arg_true()
    if len(dressed):
        distinct = cells.gather(dressed).unique()
        parsed = cells.gather(dressed).replace_strict(distinct, _parse_dressed(distinct, mark))
        amounts = amounts.scatter(dressed, parsed)
    return finite(amounts)


def finite(amounts: pl.Series) -> pl.Series:
    # Minus zero becomes zero, so that equal amounts have equal bits.
    number = pl.lit(amounts)
    kept = pl.when(number == 0).then(0.0).when(number.is_finite()).then(number)
    return pl.select(kept.alias(amounts.name)).to_series()


def likely_amounts(cells: pl.Series, first: str | None = None) -> pl.Series:
    """With the mark that reads the most cells. It serves to judge a column, never as an amount."""
    return max(_readings(cells, first), key=pl.Series.count)


def any_amounts(cells: pl.Series, first: DecimalMark | None = None) -> pl.Series:
    """Each cell with whichever mark reads it."""
    return pl.select(pl.coalesce(_readings(cells, first))).to_series()


def _readings(cells: pl.Series, first: str | None) -> list[pl.Series]:
    return [parse_amounts(cells, mark) for mark in sorted(MARKS, key=lambda mark: mark != first)]


def _parse_dressed(cells: pl.Series, mark: DecimalMark) -> pl.Series:
    """Amounts with a currency, groups of thousands, or a sign in another place."""
    decimal, group = (".", ",") if mark == "point" else (",", ".")
    bare = (
        plain_figures(cells)
        .str.replace_all(_CURRENCY, "")
        .str.replace_many(dict.fromkeys(MINUS_SIGNS, "-") | {"’": "'"})
        .str.strip_chars()
        .str.strip_prefix("'")  # What keeps a cell from being run in a spreadsheet.
        .str.replace(r"([.,])--?$", "${1}00")  # 12,- is twelve.
        .str.replace_all(r" *([-+()]) *", "${1}")
        .str.to_uppercase()
    )
    valid = bare.str.contains(_SIGNED.format(_FIGURE.format(mark=decimal, group=group)))
    figure = (
        bare.str.strip_chars("-+() SHDCRB")
        .str.replace_many([group, "'", " ", decimal], ["", "", "", "."])
        .cast(pl.Float64, strict=False)
    )
    sign = 1 - 2 * bare.str.contains(_NEGATIVE).cast(pl.Int8)
    return pl.select(pl.when(valid).then(figure * sign)).to_series()
