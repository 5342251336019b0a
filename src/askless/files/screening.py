"""Which rows are transactions, which are left out, and which break the file."""

from collections.abc import Iterator

import polars as pl

from askless.files import limits, vocabulary
from askless.files.columns import Roles
from askless.files.options import LISTED, LeftOut
from askless.files.sources import quoted
from askless.files.tables import Batch, Table, as_text
from askless.files.vocabulary import word_key

PENDING = "pending"
_SUMMARY_ROW = f"{vocabulary.BALANCE_ROW}|{vocabulary.TOTAL_ROW}"
_AMOUNT = "is not an amount like the others (see --amount and --decimal)"
_ROUNDED = "has lost digits in a spreadsheet; export the file again, or use --{} none"
_UNREAD = {
    "amount": _AMOUNT,
    "debit": _AMOUNT,
    "credit": _AMOUNT,
    "direction": "says neither debit nor credit (see --direction)",
    "date": "is not a date like the others (see --date and --date-order)",
    "id": _ROUNDED.format("id"),
    "account": _ROUNDED.format("account"),
}


class Screen:
    """Sees a table's batches in order, and keeps the count of what it leaves out."""

    def __init__(self, table: Table, roles: Roles, *, every_row: bool = False) -> None:
        self.table = table
        self.roles = roles
        self._every_row = every_row
        above = table.header.above if table.header else []
        if above and every_row:
            raise table.source.error("the row stands above the table", above[0].line)
        self.left_out = [LeftOut(line=row.line, reason="above the table") for row in above[:LISTED]]
        self.left_out_total = len(above)
        self.pending = 0
        self.taken = 0
        self._sum = 0.0
        self._short_rows = 0
        self._short_last_line: int | None = None
        used = [name for names in roles.used().values() for name in names]
        self._needed = max(map(table.columns.index, used)) + 1

    def keep(self, batch: Batch, items: pl.DataFrame, unread: dict[str, pl.Series]) -> pl.Series:
        """Which rows to take. Raises if one of those is broken."""
        keep = pl.repeat(True, items.height, eager=True)
        for reason, rows in self._reasons(batch, items, unread):
            if (rows := rows.fill_null(False) & keep).any():
                self._leave_out(reason, batch.lines.filter(rows))
                keep &= ~rows
        self._check_fields(batch.where(keep))
        check_cells(self.table, self.roles, batch, items, unread, keep)
        self.taken += int(keep.sum())
        self._sum += float(items["amount"].filter(keep).sum())
        if self.taken > limits.ROWS:
            raise self.table.source.too_large(f"it has more than {limits.ROWS:,} rows; split it")
        return keep

    def finish(self) -> None:
        if self._short_rows == 1 and self._short_last_line:
            cause = "the last row has fewer fields than the others, so the file is cut off"
            raise self.table.source.error(cause, self._short_last_line)

    def _leave_out(self, reason: str, lines: pl.Series) -> None:
        if self._every_row:
            raise self.table.source.error(f"the row cannot be taken ({reason})", lines[0])
        self.left_out_total += len(lines)
        self.pending += len(lines) if reason == PENDING else 0
        listed = self.left_out + [LeftOut(line=line, reason=reason) for line in lines.head(LISTED)]
        self.left_out = sorted(listed, key=lambda row: row.line)[:LISTED]

    def _reasons(
        self, batch: Batch, items: pl.DataFrame, unread: dict[str, pl.Series]
    ) -> Iterator[tuple[str, pl.Series]]:
        for name in () if self._every_row else self.roles.status:
            status = _words(batch, name)
            flag = word_key(name) in vocabulary.PENDING_FLAG
            yield PENDING, status.is_in(vocabulary.YES if flag else vocabulary.PENDING)
            yield "never booked", status.is_in(vocabulary.NEVER_BOOKED)
        if "date" in unread:
            yield PENDING, _words(batch, self.roles.single["date"]).is_in(vocabulary.PENDING)

        text, dated, valued = items["text"], items["date"].is_not_null(), items["amount"]
        empty = text == ""
        if self.table.header is not None:
            odd = empty | ~dated | valued.is_null() | text.str.contains(_SUMMARY_ROW)
            if len(rows := odd.arg_true()):
                for reason, found in self._layout_rows(batch, items, rows, unread):
                    yield reason, (odd & False).scatter(rows, found)
        known = dated | items["id"].is_not_null()
        broken = dated & unread["amount"] if "amount" in unread else False
        yield "no text", empty & ~(valued.is_not_null() & known) & ~(empty & broken)

    def _layout_rows(
        self, batch: Batch, all_items: pl.DataFrame, rows: pl.Series, unread: dict[str, pl.Series]
    ) -> Iterator[tuple[str, pl.Series]]:
        """What a sheet or a CSV file holds for the eye, among these rows."""
        cells, items = batch.cells[rows], all_items[rows]
        text, dated, amount = items["text"], items["date"].is_not_null(), items["amount"]
        names = [name for names in self.roles.used().values() for name in names]
        if len(names) > 1 and not self.table.numbered:
            same = (cells.get_column(n).str.strip_chars("\ufeff ") == n for n in names)
            yield "the header again", pl.select(pl.all_horizontal(same)).to_series()

        first = cells.select(pl.coalesce(pl.all().replace("", None))).to_series().str.strip_chars()
        # Total is also a filling station. It sums up if it has no date or id, or does sum up.
        before = self._sum + all_items["amount"].fill_null(0).cum_sum().gather(rows) - amount
        sums_up = ((before - amount).abs() < 0.005) & (self.taken + rows >= 2)
        undated = ~dated & ("date" in self.roles.single)
        unnamed = items["id"].is_null() & ("id" in self.roles.single) & ~dated
        in_text = text.str.contains(vocabulary.TOTAL_ROW) & (undated | unnamed | sums_up)
        in_front = first.str.contains(_SUMMARY_ROW) & (first != text) & (~dated | (text == ""))
        balance = text.str.contains(vocabulary.BALANCE_ROW) & items["id"].is_null()
        balance &= len(names) > 1
        yield "total or balance", in_text.fill_null(False) | in_front | balance
        if (text == "").any():
            anywhere = pl.any_horizontal(pl.all().str.contains(vocabulary.BALANCE_ROW))
            yield "total or balance", cells.select(anywhere).to_series() & (text == "")

        if batch.fields is not None and self._needed > 1:
            alone = batch.fields.gather(rows) == 1
            yield "a note", alone & first.str.contains(r"\p{L}{3}")

    def _check_fields(self, batch: Batch) -> None:
        self.table.check_overflow(batch)
        if batch.fields is None or self.table.fields is None or not len(batch.fields):
            return
        # Some programs leave off the empty fields at the end of a row.
        short = batch.fields < self.table.fields.start
        if (row := _first(short & (batch.fields < self._needed))) is not None:
            width = len(self.table.columns)
            cause = f"the row has only {batch.fields[row]} of the table's {width} fields"
            raise self.table.source.error(cause, batch.lines[row])
        self._short_rows += int(short.sum())
        self._short_last_line = batch.lines[-1] if short[-1] else None


def check_cells(
    table: Table,
    roles: Roles,
    batch: Batch,
    items: pl.DataFrame,
    unread: dict[str, pl.Series],
    among: pl.Series | bool = True,
) -> None:
    """Raise at the first cell that could not be read, or that makes too long a text."""
    for role, rows in unread.items():
        if (row := _first(rows & among)) is not None:
            cells = batch.cells.get_column(roles.single[role])
            cell = f"{quoted(cells[row] or '')} in column {quoted(cells.name)}"
            raise table.source.error(f"{cell} {_UNREAD[role]}", batch.lines[row])
    if (row := _first(items["text"].str.len_bytes() > limits.ROW_BYTES)) is not None:
        raise table.source.row_too_long(batch.lines[row])


def _words(batch: Batch, name: str) -> pl.Series:
    return as_text(batch.cells.get_column(name)).str.strip_chars().str.to_lowercase()


def _first(rows: pl.Series) -> int | None:
    found = rows.arg_true()
    return int(found[0]) if len(found) else None
