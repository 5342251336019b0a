"""Finding a row's payee, apart from its purpose and its holder. In doubt, a row has none."""

from collections.abc import Iterable

import polars as pl

from askless.files import vocabulary
from askless.files.fields import fields_of
from askless.files.options import Layout
from askless.files.tables import converted
from askless.files.texts import readable_purpose, tidy
from askless.files.vocabulary import named

_NAMES_A_PARTY = vocabulary.PARTY + vocabulary.PAYEE + vocabulary.SOMEBODY
_NO_PAYEE = (
    *(*vocabulary.PURPOSE, *vocabulary.DETAILS, *vocabulary.KIND),
    *(*vocabulary.PAYER, *vocabulary.HOLDER, *vocabulary.HOLDER_NAME),
)


def payee_columns(layout: Layout) -> list[str]:
    """The column with the counterparty, or the two of which the amount's sign picks one."""
    if layout.payer_payee:
        return list(layout.payer_payee)
    # The rows of the API name their payee and purpose beside the text.
    apart = [own.columns for own in fields_of(layout) if own.name in ("payee", "purpose")]
    text = [name for columns in apart for name in columns] or _text_columns(layout)
    payer, payee = (named(text, names)[:1] for names in (vocabulary.PAYER, vocabulary.PAYEE))
    if payer and payee:
        return payer + payee
    if parties := named(text, _NAMES_A_PARTY) or named(layout.columns, vocabulary.PARTY):
        return parties[:1]
    # A card's descriptor, which goes by many names.
    rest = [name for name in text if not named([name], _NO_PAYEE)]
    return rest if len(rest) == 1 else []


def texts_are_payees(layouts: Iterable[Layout]) -> bool:
    """Whether these files' texts hold a payee and nothing else."""
    return all(set(_text_columns(layout)) <= set(payee_columns(layout)) for layout in layouts)


def is_put_together(layout: Layout) -> bool:
    """A lone column called `text`, as the API takes it, is whatever the bank has joined into it."""
    return _text_columns(layout) == ["text"] == payee_columns(layout)


def payee(layout: Layout, amount: pl.Expr) -> pl.Expr:
    """From the file's own columns. Null where it also holds the holder's name or the purpose."""
    columns = payee_columns(layout)
    if not columns:
        return pl.lit(None, pl.String)
    name = converted(columns[-1], _untagged)
    if len(columns) == 2:  # Without a sign, either may be the holder.
        name = (
            pl.when(amount > 0).then(converted(columns[0], _untagged)).when(amount < 0).then(name)
        )
    private = named(layout.columns, vocabulary.HOLDER_NAME)
    if not named(columns, _NAMES_A_PARTY):
        private += named(layout.columns, vocabulary.PURPOSE)
    lower = name.str.to_lowercase()
    holds = (lower.str.contains(converted(column, _words), literal=True) for column in private)
    return pl.when(~pl.any_horizontal(False, *holds).fill_null(False)).then(name)


def _text_columns(layout: Layout) -> list[str]:
    """Release 0.1.0 did not record them, and there the usual names stand in."""
    return layout.used.get("text") or named(layout.columns, vocabulary.TEXT_COLUMNS)


def _untagged(cells: pl.Series) -> pl.Series:
    """A cell with the tags of a SEPA purpose holds more than a name."""
    cells = tidy(cells)
    return pl.select(pl.when(pl.lit(readable_purpose(cells) == cells)).then(cells)).to_series()


def _words(cells: pl.Series) -> pl.Series:
    """Null for a mere number, such as a holder's, which a store's number may hold by chance."""
    lower = pl.lit(tidy(cells).str.to_lowercase())
    return pl.select(pl.when(lower.str.contains(r"\p{L}{3}")).then(lower)).to_series()
