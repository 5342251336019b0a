"""How an import of release 0.1.0 was read, which that release did not record."""

import polars as pl

from askless.files import vocabulary
from askless.files.amounts import MARKS, parse_amounts
from askless.files.dates import ORDERS, parse_dates
from askless.files.imports import StoredImport
from askless.files.options import NO_COLUMN, Layout
from askless.files.statements import Entry
from askless.files.tables import as_text
from askless.files.vocabulary import named

_ACCOUNT = pl.col("account")
TIME_AS_ACCOUNT = _ACCOUNT.str.contains("^[0-5][0-9](?:$|[^0-9/])") & (_ACCOUNT.first() != _ACCOUNT)
_ROWS_COMPARED = 1_000
_USUAL = vocabulary.AMOUNT + vocabulary.DEBIT + vocabulary.CREDIT + vocabulary.DATE


def likely_layout(old: StoredImport) -> Layout:
    """What is recorded; where that is silent, the columns that give the first amounts and dates."""
    layout = old.layout or Layout(columns=old.columns)
    if {"amount", "date"} <= layout.used.keys():
        return layout
    items, original = (rows.head(_ROWS_COMPARED).collect() for rows in (old.items, old.original))
    usual_first = dict.fromkeys([*named(old.columns, _USUAL), *old.columns])
    columns = [as_text(original[name]) for name in usual_first]
    found = layout.model_copy(deep=True)
    if "amount" not in layout.used:
        _find_amounts(found, columns, items["amount"])
    if "date" not in layout.used:
        _find_dates(found, columns, items["date"])
    return found


def statement_faults(old: StoredImport) -> dict[str, bool]:
    """What that release may have lost of an MT940 file, which must not make its rows seem new.

    It dropped the cents after a decimal point. And it took a wrapped time for the tag :25:, which
    cut that row's text and gave the next rows the seconds for their account.
    """
    if old.layout or tuple(old.columns) != Entry._fields[1:-1]:
        return {}
    whole = (pl.col("amount").cast(pl.Float64) % 1 == 0).all()
    faults = old.original.select(without_cents=whole, cut_at_times=TIME_AS_ACCOUNT.any())
    return faults.collect().row(0, named=True)


def _find_amounts(layout: Layout, columns: list[pl.Series], amounts: pl.Series) -> None:
    """One column gives them all, or a debit and a credit column give some each."""
    layout.used["amount"], missing = [], (amounts != 0).fill_null(False)
    for cells in columns:
        readings = {mark: parse_amounts(cells, mark).replace(0, None) for mark in MARKS}
        fitting = [mark for mark, read in readings.items() if _agree(read.abs(), amounts.abs())]
        if fitting and (given := missing & readings[fitting[0]].is_not_null()).any():
            layout.used["amount"].append(cells.name)
            layout.decimal = fitting[0] if len(fitting) == 1 else layout.decimal
            missing &= ~given
    if len(found := layout.used["amount"]) < 2:
        layout.options.amount = found[0] if found else NO_COLUMN


def _find_dates(layout: Layout, columns: list[pl.Series], dates: pl.Series) -> None:
    layout.used["date"] = []
    for cells in columns if dates.count() else ():
        if fitting := [order for order in ORDERS if parse_dates(cells, order).equals(dates)]:
            layout.used["date"] = [cells.name]
            layout.date_order = fitting[0] if len(fitting) == 1 else None
            break
    layout.options.date = next(iter(layout.used["date"]), NO_COLUMN)


def _agree(read: pl.Series, stored: pl.Series) -> bool:
    return read.count() > 0 and bool(read.eq_missing(stored).filter(read.is_not_null()).all())
