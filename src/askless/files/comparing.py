"""What counts as a row's content when two files are compared.

The items' own text, amount and date will do if both files were read alike. Otherwise the files'
cells are compared, in the columns that both have: those with a usual name, and those that were
chosen for either file. So no choice of columns makes two rows of one, or one row of two.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

import polars as pl

from askless.domain.frames import by_distinct
from askless.files import vocabulary
from askless.files.amounts import any_amounts
from askless.files.answer_files import is_answers_file
from askless.files.continuations import CONTINUED
from askless.files.dates import ORDERS, parse_dates, without_times
from askless.files.imports import StoredImport
from askless.files.layouts import differences, stated
from askless.files.options import FIELD_OPTIONS, DateOrder, DecimalMark, Layout
from askless.files.recovery import TIME_AS_ACCOUNT, likely_layout, statement_faults
from askless.files.tables import converted
from askless.files.texts import readable_purpose, tidy
from askless.files.vocabulary import word_key

_CHANGING = vocabulary.BALANCE + vocabulary.CATEGORY + vocabulary.RUNNING_NUMBER
_PARTIES = vocabulary.PARTY + vocabulary.PAYEE + vocabulary.PAYER + vocabulary.SOMEBODY


@dataclass(frozen=True)
class Comparison:
    """The columns that stand for each field; with none, the item's own value does."""

    text: tuple[str, ...] = ()
    amount: tuple[str, ...] = ()
    date: tuple[str, ...] = ()
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    without_cents: bool = False
    cut_at_times: bool = False

    def rows(self, stored: StoredImport) -> pl.LazyFrame:
        """Each `item`, its `id` and `account`, and the `text`, `amount` and `date` to compare."""
        rows = stored.items.select("item", "id", "account", "text", "amount", "date")
        plain: dict[str, tuple[tuple[str, ...], Callable[[pl.Series], pl.Series]]] = {
            "text": (self.text, _plain_text),
            "amount": (self.amount, partial(_plain_amounts, first=self.decimal)),
            "date": (self.date, partial(_plain_dates, first=self.date_order)),
        }
        fields: dict[str, pl.Expr] = {
            field: pl.concat_str(
                (converted(name, convert).fill_null("") for name in names), separator="\x1f"
            )
            for field, (names, convert) in plain.items()
            if names
        }
        if self.without_cents:
            fields["amount"] = pl.col("amount").cast(pl.Int64, strict=False)
        if self.cut_at_times:
            fields["text"] = pl.repeat("", pl.len())
            fields["account"] = pl.when(~TIME_AS_ACCOUNT).then("account").forward_fill()
        if not fields:
            return rows
        return pl.concat([rows.drop(fields), stored.original.select(**fields)], how="horizontal")


def comparison_of(new: Layout, stored: StoredImport) -> Comparison:
    old = likely_layout(stored)
    if is_answers_file(new.columns) or is_answers_file(old.columns):
        return Comparison()  # Its cells are the items' own values.
    shared = set(new.columns).intersection(old.columns)
    recorded = stored.layout.used if stored.layout else {}
    columns = {}
    for field, usual in _usual_columns(shared).items():
        chosen = shared.intersection([*new.used[field], *old.used.get(field, ())])
        wanted = {name for name in {*usual, *chosen} if word_key(name) not in _CHANGING}
        alike = field in recorded and _read_alike(field, new, old, wanted)
        columns[field] = () if alike else tuple(sorted(wanted))
    return Comparison(
        columns["text"],
        columns["amount"],
        columns["date"],
        decimal=(new.decimal or old.decimal) if columns["amount"] else None,
        date_order=(new.date_order or old.date_order) if columns["date"] else None,
        **(statement_faults(stored) if "further_details" in new.columns else {}),
    )


def _read_alike(field: str, new: Layout, old: Layout, wanted: set[str]) -> bool:
    """Whether the items' own values say all that the `wanted` columns would."""
    chosen = [not stated(one.options).keys().isdisjoint(FIELD_OPTIONS[field]) for one in (new, old)]
    differing = differences(new, old)
    if field == "text" and "amount" in differing:
        return False  # The amount's sign may have picked the payer or the payee.
    if not any(chosen):  # An amount is the same whether it is signed, marked or in two columns.
        other_columns = set(new.columns) != set(old.columns)
        return field not in differing or (field == "amount" and other_columns)
    return all(chosen) and field not in differing and wanted == set(new.used[field])


def _usual_columns(columns: Collection[str]) -> dict[str, list[str]]:
    named = partial(vocabulary.named, sorted(columns))
    purpose = named(vocabulary.DESCRIPTION + vocabulary.PURPOSE) or named(vocabulary.DETAILS)[:1]
    amounts = named(vocabulary.DEBIT + vocabulary.CREDIT) + named(vocabulary.AMOUNT)[:1]
    return {
        "text": named(_PARTIES) + purpose,
        "amount": amounts and amounts + named(vocabulary.DIRECTION),
        "date": named(vocabulary.DATE)[:1],
    }


def _plain_text(cells: pl.Series) -> pl.Series:
    """Without the lines that continue it, which release 0.1.0 took for rows of their own."""
    return readable_purpose(tidy(cells.str.splitn(CONTINUED, 2).struct[0]))


def _plain_amounts(cells: pl.Series, first: DecimalMark | None) -> pl.Series:
    """The same however an amount is written. What is no amount, such as a debit mark, stays."""
    return _or_text(pl.lit(any_amounts(cells, first)).cast(pl.String).replace("0.0", ""), cells)


def _plain_dates(cells: pl.Series, first: DateOrder | None) -> pl.Series:
    def plain(days: pl.Series) -> pl.Series:
        orders = sorted(ORDERS, key=lambda order: order != first)
        read = pl.coalesce(pl.lit(parse_dates(days, order)) for order in orders)
        return _or_text(read.cast(pl.String), days)

    return by_distinct(without_times(cells), plain)


def _or_text(read: pl.Expr, cells: pl.Series) -> pl.Series:
    return pl.select(pl.coalesce(read, pl.lit(tidy(cells)))).to_series()
