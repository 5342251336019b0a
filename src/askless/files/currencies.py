"""The currency of each amount, as far as its file says."""

import re
from collections.abc import Sequence

import polars as pl

from askless.files import vocabulary
from askless.files.imports import StoredImport
from askless.files.recovery import likely_layout
from askless.files.vocabulary import named, word_key

_SIGNS = {
    "€": "EUR",
    "EURO": "EUR",
    "£": "GBP",
    "₹": "INR",
    "ZŁ": "PLN",
    "KČ": "CZK",
    "US$": "USD",
    "CA$": "CAD",
    "C$": "CAD",
    "AU$": "AUD",
    "A$": "AUD",
    "NZ$": "NZD",
    "HK$": "HKD",
    "R$": "BRL",
}
_NAMED = rf"(?:^|\P{{L}})({'|'.join(map(re.escape, _SIGNS))}|{vocabulary.CURRENCIES})(?:\P{{L}}|$)"
_VAGUE = r"(\p{Sc}|KR\b|FR\b)"  # Several currencies are written $, but none of them is the euro.
_AMOUNT_WORD = re.compile("amount|betrag|umsatz")
_CURRENCY_WORD = re.compile("currency(?:code)?|s?waehrung|ccy")


def amount_columns(stored: StoredImport) -> list[str]:
    """The columns that its amounts came from."""
    return likely_layout(stored).used["amount"]


def currencies(original: pl.LazyFrame, amounts: Sequence[str]) -> pl.LazyFrame:
    """A `currency` for each row: its amount's own, else the heading's, else a column's."""
    schema = original.collect_schema()
    texts = [pl.col(n).cast(pl.String) for n in amounts] + [pl.lit(name) for name in amounts]
    written = [text.str.to_uppercase() for text in texts]
    column = [
        pl.col(name).cast(pl.String).str.strip_chars().str.to_uppercase().replace("", None)
        for name in _currency_column(schema.names(), amounts)
        if not schema[name].is_nested()
    ]
    # The first is null for every row, and gives the result its length.
    found = pl.coalesce(
        pl.when(pl.first().is_null()).then(pl.lit(None, pl.String)),
        *(text.str.extract(_NAMED) for text in written),
        *column,
        *(text.str.extract(_VAGUE) for text in written),
    )
    return original.select(currency=found.replace(_SIGNS))


def currency_field(columns: list[str], amounts: Sequence[str]) -> tuple[str, str | None] | None:
    """The column that holds the currency; or the amounts' column, and the one in its heading."""
    if len(amounts) == 1:
        heading = pl.Series(amounts).str.to_uppercase().str.extract(_NAMED).replace(_SIGNS).item()
        if heading:
            return amounts[0], heading
    found = _currency_column(columns, amounts) or named(columns, vocabulary.CURRENCY)
    return (found[0], None) if found else None


def _currency_column(columns: list[str], amounts: Sequence[str]) -> list[str]:
    """Original Currency goes with Original Amount, and a plain Currency with any other."""
    if not amounts:
        return []
    kind, place = _AMOUNT_WORD.sub("", word_key(amounts[0])), columns.index(amounts[0])
    keys = {name: word_key(name) for name in columns if name not in amounts}
    own = [
        name
        for name, key in keys.items()
        if _CURRENCY_WORD.search(key) and _CURRENCY_WORD.sub("", key) == kind.removesuffix("s")
    ]
    found = own or named(keys, vocabulary.CURRENCY)
    # Of several, the one beside the amount; rather after it than before.
    return sorted(found, key=lambda name: abs(columns.index(name) - place - 0.25))[:1]
