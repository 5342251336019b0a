"""From a batch of cells to the fields of items."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce

import polars as pl

from askless.files import vocabulary
from askless.files.amounts import MARKS, finite, likely_amounts, parse_amounts
from askless.files.conventions import Convention
from askless.files.dates import ORDERS, parse_dates, without_times
from askless.files.options import Layout, ReadOptions
from askless.files.roles import MONEY_ROLES, Roles
from askless.files.signs import directions, signed
from askless.files.tables import Batch, Table, as_text, lowered
from askless.files.texts import readable_purpose, tidy, trimmed
from askless.files.vocabulary import word_key

ITEM_SCHEMA = pl.Schema(
    {
        "id": pl.String(),
        "text": pl.String(),
        "amount": pl.Float64(),
        "date": pl.Date(),
        "account": pl.String(),
        "label": pl.String(),
        "line": pl.Int64(),
    }
)
_ROUNDED = r"^[0-9](?:[.,][0-9]+)?E\+[0-9]{2}$"  # What a spreadsheet makes of a long number.


@dataclass(frozen=True)
class Reading:
    """A batch and its items. `unread` says, by role, which cells could not be read."""

    batch: Batch
    items: pl.DataFrame
    unread: dict[str, pl.Series]
    balances: pl.Series | None


class Values:
    """Reads a table's batches in order, and remembers what they have settled."""

    def __init__(
        self, table: Table, roles: Roles, options: ReadOptions, like: Layout | None
    ) -> None:
        self.table = table
        self._options = options
        self.roles = roles
        marks = [options.decimal] if options.decimal else MARKS
        self.decimal = Convention(
            table.source,
            "--decimal",
            {mark: partial(parse_amounts, mark=mark) for mark in marks},
            partial(self._alike, MONEY_ROLES, vocabulary.BALANCE, r"[0-9][.,][0-9]{2}\b[^0-9]*$"),
            like.decimal if like else None,
        )
        orders = [options.date_order] if options.date_order else ORDERS
        stated = options.date_order is not None
        self.date_order = Convention(
            table.source,
            "--date-order",
            {order: partial(parse_dates, order=order, stated=stated) for order in orders},
            partial(self._alike, ("date",), vocabulary.DATE, r"[0-9]"),
            like.date_order if like else None,
        )
        self._signs: dict[str, int] = {}

    def read(self, batch: Batch) -> Reading:
        unread: dict[str, pl.Series] = {}
        amount = self._amount(batch, unread)
        fields = {
            "id": self._code(batch, "id", unread),
            "text": self._text(batch, amount),
            "amount": amount,
            "date": self._parsed(batch, "date", self.date_order, unread),
            "account": self._account(batch, unread),
            "label": self._label(batch),
            "line": batch.lines,
        }
        columns = (
            pl.lit(fields[name]).cast(kind).alias(name) for name, kind in ITEM_SCHEMA.items()
        )
        return Reading(batch, pl.select(columns), unread, self._balances(batch))

    def _balances(self, batch: Batch) -> pl.Series | None:
        if self.roles.balance is None:
            return None
        cells = as_text(batch.cells.get_column(self.roles.balance))
        return likely_amounts(cells, self._options.decimal or self.decimal.decided)

    def notes(self) -> list[str]:
        said = {
            "comma": "Amounts have a decimal comma.",
            "dmy": "Dates are day, month, year.",
            "mdy": "Dates are month, day, year.",
            "ymd": "Dates are year, month, day.",
        }
        return [said[c.decided] for c in (self.decimal, self.date_order) if c.decided in said]

    def settled(self, layout: Layout) -> Layout:
        """The layout, with the decimal mark and the order of dates as far as they are known."""
        ways = {
            "decimal": self._options.decimal or self.decimal.decided,
            "date_order": self._options.date_order or self.date_order.decided,
        }
        return layout.model_copy(update=ways)

    def _cells(self, batch: Batch, role: str) -> pl.Series | None:
        name = self.roles.single.get(role)
        return None if name is None else batch.cells.get_column(name)

    def _label(self, batch: Batch) -> pl.Series | None:
        cells = self._cells(batch, "label")
        return None if cells is None else tidy(as_text(cells))

    def _code(self, batch: Batch, role: str, unread: dict[str, pl.Series]) -> pl.Series | None:
        if (cells := self._cells(batch, role)) is None:
            return None
        codes = trimmed(as_text(cells))
        if codes.str.ends_with(".0").any():  # A whole number that has been through a float.
            codes = codes.str.replace(r"^([0-9]+)\.0$", "${1}")
        rounded = cells.abs() >= 2**53 if cells.dtype.is_float() else codes.str.contains(_ROUNDED)
        if rounded.any():
            unread[role] = rounded
        return codes

    def _account(self, batch: Batch, unread: dict[str, pl.Series]) -> pl.Series | str | None:
        if (accounts := self._code(batch, "account", unread)) is not None:
            return accounts.str.replace_all(" ", "", literal=True)
        return "".join((self.roles.account_number or "").split()) or None

    def _parsed(
        self, batch: Batch, role: str, convention: Convention, unread: dict[str, pl.Series]
    ) -> pl.Series | None:
        if (cells := self._cells(batch, role)) is None:
            return None
        if role in MONEY_ROLES and cells.dtype.is_numeric():
            # By way of text, a 32-bit 0.1 and a decimal 0.10 both become the nearest float.
            exact = cells if cells.dtype == pl.Float64 else cells.cast(pl.String)
            values = finite(exact.cast(pl.Float64))
        elif role == "date" and cells.dtype in (pl.Date, pl.Datetime):
            values = cells.dt.date()
        elif role == "date":
            days = without_times(as_text(cells))
            firsts = days.arg_unique()
            dates = convention.read(days.gather(firsts), batch.lines.gather(firsts))
            values = days.replace_strict(days.gather(firsts), dates, default=None)
        else:
            values = convention.read(as_text(cells), batch.lines)
        if values.null_count() > cells.null_count():
            unread[role] = values.is_null() & ~lowered(cells).is_in(vocabulary.NOTHING)
        return values

    def _amount(self, batch: Batch, unread: dict[str, pl.Series]) -> pl.Series | None:
        parsed = {role: self._parsed(batch, role, self.decimal, unread) for role in MONEY_ROLES}
        figures = {role: values for role, values in parsed.items() if values is not None}
        marks = self._cells(batch, "direction")
        if marks is not None and "amount" in figures:
            unread["direction"] = directions(marks, self.roles).is_null() & (figures["amount"] != 0)
        return signed(figures, marks, self.roles, self._signs)

    def _text(self, batch: Batch, amount: pl.Series | None) -> pl.Series:
        def part(name: str) -> pl.Series:
            cells = tidy(as_text(batch.cells.get_column(name)))
            key = word_key(name)
            tagged = key in vocabulary.PURPOSE or key not in vocabulary.TEXT_COLUMNS
            return readable_purpose(cells) if tagged else cells

        parts = [part(name) for name in self.roles.text]
        if self.roles.payer_payee and amount is not None:
            payer, payee = map(part, self.roles.payer_payee)
            parts.insert(0, payer.zip_with((amount > 0).fill_null(False), payee))
        if not parts:  # Rows that are read again keep the text that they have.
            return pl.repeat("", len(batch.lines), eager=True)
        text = reduce(_joined, parts)
        for name in self.roles.spare:
            if not (wordless := ~text.str.contains(r"\p{L}").fill_null(False)).any():
                break
            text = _joined(part(name), text).zip_with(wordless, text)
        return text.fill_null("")

    def _alike(
        self, roles: tuple[str, ...], names: tuple[str, ...], pattern: str
    ) -> Iterator[pl.Series]:
        """The columns in these roles or with these names, then such cells above the header."""
        used = [self.roles.single[role] for role in roles if role in self.roles.single]
        columns = [n for n in self.table.columns if n in used or word_key(n) in names]
        for batch in self.table.batches():
            cells = (batch.cells.get_column(name) for name in columns)
            yield pl.concat(
                as_text(c) for c in cells if c.name in used or c.dtype == pl.String
            ).unique()
        if self.table.header:
            above = [cell for row in self.table.header.above for cell in row.cells]
            written = pl.Series(above, dtype=pl.String)
            yield written.filter(written.str.contains(pattern))


def _joined(first: pl.Series, second: pl.Series) -> pl.Series:
    both = pl.when(first != second).then(first + " " + second)
    return pl.select(pl.coalesce(both, first, second)).to_series()
