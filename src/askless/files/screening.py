"""Which rows are transactions, which are left out, and which break the file."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import polars as pl

from askless.files import limits, vocabulary
from askless.files.amounts import any_amounts
from askless.files.answer_files import is_answers_file
from askless.files.balances import RunningBalance, same, sides, steps, sums_at_the_end
from askless.files.options import LISTED, LeftOut
from askless.files.roles import MONEY_ROLES, Roles
from askless.files.sources import quoted
from askless.files.tables import Batch, Table, as_text, lowered
from askless.files.values import Reading
from askless.files.vocabulary import word_key

PENDING = "pending"
_FEW_ROWS = 10  # Among fewer, a purchase may well equal the sum of the others.
_NEVER, _TOTAL = "never booked", "total or balance"
_AMOUNT = "is not an amount like the others (see --amount and --decimal)"
_ROUNDED = "has lost digits in a spreadsheet; export the file again, or use --{} none"
_UNREAD = {
    **dict.fromkeys(MONEY_ROLES, _AMOUNT),
    "direction": "says neither debit nor credit; give each value that means money out with "
    "--debit-mark, or name another column, or none, with --direction",
    "date": "is not a date like the others (see --date and --date-order; --date none does without)",
    "id": _ROUNDED.format("id"),
    "account": _ROUNDED.format("account"),
}


class Screen:
    """Sees a table's batches in order, and keeps the count of what it leaves out."""

    def __init__(self, table: Table, roles: Roles, *, every_row: bool = False) -> None:
        self.table = table
        self.roles = roles
        self.every_row = every_row
        self._of_answers = is_answers_file(table.columns)
        above = table.header.above if table.header else []
        if above and every_row:
            raise table.source.error("the row stands above the table", above[0].line)
        self.left_out = [LeftOut(line=row.line, reason="above the table") for row in above[:LISTED]]
        self.left_out_total = len(above)
        self.pending = 0
        self.taken = 0
        self._valued = not roles.single.keys().isdisjoint(MONEY_ROLES)
        self._sides = np.zeros(2)
        self._balance = RunningBalance(roles.balance or "")
        self._texts: set[str] = set()
        self._notes: dict[str, str] = {}
        self._short_rows = 0
        self._short_last_line: int | None = None
        self._needed = max(map(table.columns.index, roles.names())) + 1

    def keep(self, read: Reading, *, last: bool) -> pl.Series:
        """Which rows to take. Raises if one of those is broken."""
        batch, items = read.batch, read.items
        keep = pl.repeat(True, items.height, eager=True)
        unbooked = () if self.every_row else self._unbooked(read)
        # An exported answer's row was screened when it first came.
        is_item = lowered(batch.cells["votes"]).fill_null("") != "" if self._of_answers else ~keep
        for reason, rows in chain(unbooked, self._reasons(read)):
            if (rows := rows.fill_null(False) & keep & ~is_item).any():
                self._leave_out(reason, batch.lines.filter(rows))
                keep &= ~rows
        if last and self.table.header and keep.any() and not (self.every_row or is_item[-1]):
            keep = self._without_sums(items, keep)
        self._check_fields(batch.where(keep))
        check_cells(self.table, self.roles, read, keep)
        if self._valued and not self._of_answers and items["amount"].has_nulls():
            self._check_amounts(batch.where(keep & items["amount"].is_null()))
        undated = batch.lines.filter(keep & items["date"].is_null())
        if "date" in self.roles.single and len(undated):
            self._notes.setdefault("date", f"Some rows have no date, first on line {undated[0]}.")
        self._count(items["text", "amount"].filter(keep))
        if read.balances is not None:
            self._balance.check(items.filter(keep), read.balances.filter(keep))
        return keep

    def finish(self, *, text_chosen: bool) -> None:
        error = self.table.source.error
        if self._short_rows == 1 and self._short_last_line:
            cause = "the last row has fewer fields than the others, so the file is cut off"
            raise error(cause, self._short_last_line)
        if not text_chosen and self.table.open_to_guesses and len(self._texts) == 1:
            repeated = self.taken > 2 and [*map(word_key, self.roles.text)] != ["text"]
            if repeated or self._texts == {""}:
                text = quoted(*self._texts)
                raise error(f"every row has the text {text}; name its columns with --text")

    def notes(self) -> list[str]:
        return [*self._notes.values(), *self._balance.notes()]

    def _check_amounts(self, lacking: Batch) -> None:
        """These rows have no amount. It may be in a column that the first rows left empty."""
        if not (len(lacking.lines) and self.table.open_to_guesses):
            return
        self._notes.setdefault(
            "amount", f"Some rows have no amount, first on line {lacking.lines[0]}."
        )
        for name in {c.name for c in self.table.head if not c.count()} - {*self.roles.names()}:
            amounts = any_amounts(as_text(lacking.cells[name]))
            if (row := _first(amounts.is_not_null())) is not None:
                cause = f"the amount is in column {quoted(name)}; use --debit and --credit"
                raise self.table.source.error(cause, lacking.lines[row])

    def _count(self, taken: pl.DataFrame) -> None:
        self.taken += taken.height
        self.table.source.check_height(self.taken)
        self._sides += sides(taken["amount"].fill_null(0).to_numpy())
        if len(self._texts) < 2:
            self._texts.update(taken["text"].unique().head(2))

    def _leave_out(self, reason: str, lines: pl.Series) -> None:
        if self.every_row:
            raise self.table.source.error(f"the row cannot be taken ({reason})", lines[0])
        self.left_out_total += len(lines)
        self.pending += len(lines) if reason == PENDING else 0
        listed = self.left_out + [LeftOut(line=line, reason=reason) for line in lines.head(LISTED)]
        self.left_out = sorted(listed, key=lambda row: row.line)[:LISTED]

    def _unbooked(self, read: Reading) -> Iterator[tuple[str, pl.Series]]:
        cells, items, unread, balances = read.batch.cells, read.items, read.unread, read.balances
        idle: pl.Series | bool = True
        if balances is not None:
            amounts = items["amount"].replace(0, None).to_numpy()
            moves = max(steps(balances), key=lambda order: same(order, amounts).sum())
            idle = pl.Series(~same(moves, amounts))  # Any other row is booked, whatever it says.
            still = pl.Series(np.nan_to_num(moves) == 0) & balances.is_not_null()
            for role in unread.keys() & set(MONEY_ROLES):
                still &= ~unread[role]
            yield _TOTAL, still & items["amount"].is_null()
            if "date" in unread:  # Pending, in any language
                word = lowered(cells[self.roles.single["date"]]).str.contains(r"^[\p{L} ]+$")
                yield PENDING, word & balances.is_null() & items["amount"].is_not_null()
        for name in self.roles.status:
            status = lowered(cells[name])
            flag = word_key(name) in vocabulary.PENDING_FLAG
            pending = status.is_in(vocabulary.YES if flag else vocabulary.PENDING)
            never = status.str.contains(vocabulary.NEVER_BOOKED)
            yield from ((PENDING, pending & idle), (_NEVER, never & idle))
            if 1 < len(rest := status.filter(~((pending | never) & idle)).unique()) < 6:
                listed = ", ".join(map(quoted, rest.sort()))
                self._notes[name] = f"Rows are taken as booked where {quoted(name)} is {listed}."
        for name, values in self.roles.unbooked.items():
            yield _NEVER, lowered(cells[name]).is_in(values) & idle

    def _reasons(self, read: Reading) -> Iterator[tuple[str, pl.Series]]:
        cells, items, unread = read.batch.cells, read.items, read.unread
        if "date" in unread:
            yield PENDING, lowered(cells[self.roles.single["date"]]).is_in(vocabulary.PENDING)

        text, dated, valued = items["text"], items["date"].is_not_null(), items["amount"]
        empty = text == ""
        if self.table.header is not None:
            odd = empty | ~dated | valued.is_null() | text.str.contains(vocabulary.SUMMARY_ROW)
            if len(rows := odd.arg_true()):
                for reason, found in self._layout_rows(read, rows):
                    yield reason, (odd & False).scatter(rows, found)
        known = dated | items["id"].is_not_null()
        broken = dated & unread["amount"] if "amount" in unread else False
        yield "no text", empty & ~(valued.is_not_null() & known) & ~(empty & broken)

    def _layout_rows(self, read: Reading, rows: pl.Series) -> Iterator[tuple[str, pl.Series]]:
        """What a sheet or a CSV file holds for the eye, among these rows."""
        cells, items = read.batch.cells[rows], read.items[rows]
        text, dated, names = items["text"], items["date"].is_not_null(), self.roles.names()
        if len(names) > 1 and not self.table.numbered:
            again = (cells.get_column(n).str.strip_chars("\ufeff ") == n for n in names)
            yield "the header again", pl.select(pl.all_horizontal(again)).to_series()

        first = cells.select(pl.coalesce(pl.all().replace("", None))).to_series().str.strip_chars()
        # Total is also a filling station, but that has a date or an id.
        undated = ~dated & ("date" in self.roles.single)
        unnamed = items["id"].is_null() & ("id" in self.roles.single) & ~dated
        in_text = text.str.contains(vocabulary.TOTAL_ROW) & (undated | unnamed)
        in_front = (
            first.str.contains(vocabulary.SUMMARY_ROW) & (first != text) & (~dated | (text == ""))
        )
        balance = text.str.contains(vocabulary.BALANCE_ROW) & items["id"].is_null()
        balance &= len(names) > 1
        yield _TOTAL, in_text.fill_null(False) | in_front | balance
        if (text == "").any():
            anywhere = pl.any_horizontal(pl.all().str.contains(vocabulary.BALANCE_ROW))
            yield _TOTAL, cells.select(anywhere).to_series() & (text == "")

        if self._needed > 1:
            fields = read.batch.fields.gather(rows)
            yield "a note", (fields == 1) & first.str.contains(r"\p{L}{3}")
            if date := self.roles.single.get("date"):  # A caption and its figure, below the table
                short = fields < min(self._needed, self.table.fields.start)
                yield "a note", short & cells[date].str.contains(r"^\p{L}{3}\D*$")

    def _without_sums(self, items: pl.DataFrame, keep: pl.Series) -> pl.Series:
        """Leave out the last rows if they sum up the others, and check a total that says so."""
        rows, end = keep.arg_true(), items[-1:]
        amounts = items["amount"].gather(rows).fill_null(0).to_numpy()
        out, into = self._sides + sides(amounts[: -1 if keep[-1] else None])
        sums_up = same(abs(end["amount"].item() or np.nan), abs(np.array([out, into, out + into])))
        called_total = end["text"].str.contains(vocabulary.TOTAL_ROW).item()
        undated = "date" in self.roles.single and end["date"].item() is None
        count, opening = sums_at_the_end(amounts, self._sides)
        if not keep[-1] and called_total and end["amount"].item() and not sums_up.any():
            line = end["line"].item()
            self._notes["total"] = f"The amounts do not add up to the total on line {line}."
        elif keep[-1] and (called_total or undated) and self.taken + len(rows) > 2:
            count = count or int(sums_up.any())
        # An opening balance is named much like the closing one.
        first, final = (set(items["text"][rows[n]].lower().split()) for n in (0, -1))
        opening |= count == 1 and not undated and bool(first & final)
        by_chance = count == 1 and not (opening or undated) and self.taken + len(rows) < _FEW_ROWS
        if not count or (not called_total and (by_chance or items["id"][rows[-1]] is not None)):
            return keep
        sums = pl.concat([rows.head(int(opening and not self.taken)), rows.tail(count)])
        self._leave_out(_TOTAL, items["line"].gather(sums))
        return keep.scatter(sums, False)

    def _check_fields(self, batch: Batch) -> None:
        self.table.check_overflow(batch)
        if not len(batch.fields):
            return
        # Some programs leave off the empty fields at the end of a row.
        short = batch.fields < self.table.fields.start
        if (row := _first(short & (batch.fields < self._needed))) is not None:
            width = len(self.table.columns)
            cause = f"the row has only {batch.fields[row]} of the table's {width} fields"
            raise self.table.source.error(cause, batch.lines[row])
        self._short_rows += int(short.sum())
        self._short_last_line = batch.lines[-1] if short[-1] else None


def check_cells(table: Table, roles: Roles, read: Reading, among: pl.Series | bool = True) -> None:
    """Raise at the first cell that could not be read, or that makes too long a text."""
    batch = read.batch
    for role, rows in read.unread.items():
        if (row := _first(rows & among)) is not None:
            cells = batch.cells.get_column(roles.single[role])
            cell = f"{quoted(cells[row] or '')} in column {quoted(cells.name)}"
            raise table.source.error(f"{cell} {_UNREAD[role]}", batch.lines[row])
    if (row := _first(read.items["text"].str.len_bytes() > limits.ROW_BYTES)) is not None:
        raise table.source.row_too_long(batch.lines[row])


def _first(rows: pl.Series) -> int | None:
    found = rows.arg_true()
    return int(found[0]) if len(found) else None
