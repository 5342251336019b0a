"""Reading a file of transactions into items: the one reader behind every command."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from askless.files.answer_files import is_answers_file
from askless.files.columns import assign_roles
from askless.files.continuations import with_continuations
from askless.files.fields import fields_of, source_columns
from askless.files.layouts import layout_notes, layout_of, open_as_remembered
from askless.files.options import Layout, ReadOptions, ReadSummary
from askless.files.profiles import Column, feature_candidates
from askless.files.screening import Screen
from askless.files.tables import STATEMENT_FORMATS, Batch
from askless.files.values import Values
from askless.files.writing import restored


@dataclass(frozen=True)
class Transactions:
    """The input's own columns and the items read from them, row for row."""

    original: pl.DataFrame
    items: pl.DataFrame
    summary: ReadSummary
    layout: Layout


def read_transactions(
    path: Path, options: ReadOptions, *, name: str | None = None, layouts: Sequence[Layout] = ()
) -> Transactions:
    """Read a whole file into memory. `name` is what messages call it."""
    reader = TransactionReader(path, options, name=name, layouts=layouts)
    originals, items = zip(*reader.batches(), strict=True)
    return Transactions(pl.concat(originals), pl.concat(items), reader.summary(), reader.layout())


class TransactionReader:
    """Reads a file once, in batches, so that its size does not matter.

    `layouts` say how a project's earlier files were read, the latest last.
    """

    def __init__(
        self,
        path: Path,
        options: ReadOptions,
        *,
        name: str | None = None,
        layouts: Sequence[Layout] = (),
    ) -> None:
        self._given, self._layouts = options, layouts
        self._opened = open_as_remembered(path, name, options, layouts)
        self._table, self.options = self._opened.table, self._opened.options
        self.source = self._table.source
        self._roles = assign_roles(self._table, self.options, self._opened.like)
        self._values = Values(self._table, self._roles, self.options, self._opened.like)
        self._screen = Screen(self._table, self._roles, every_row=options.every_row)

    def batches(self) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """Original rows and their items, at least once. A fault may show only at the very end."""
        screen = self._screen
        batches, single = self._table.batches(), self._roles.single
        may_continue = self._table.header and "date" in single and len(single) > 1
        if is_answers_file(self._table.columns):
            batches = map(_as_exported, batches) if self._table.format == "csv" else batches
        elif may_continue and not screen.every_row:
            batches = with_continuations(batches, self._roles)
        for batch, last in _one_ahead(batches):
            read = self._values.read(batch)
            keep = screen.keep(read, last=last)
            yield batch.cells.filter(keep), read.items.filter(keep)
        screen.finish(text_chosen=bool(self.options.text or self._opened.like))
        # A day without bookings still has its statement.
        if not screen.taken and not screen.pending and self._table.format not in STATEMENT_FORMATS:
            first = screen.left_out[-1] if screen.left_out else None
            hint = f" (line {first.line} was left out: {first.reason})" if first else ""
            raise self.source.error(f"it holds no transactions{hint}")

    def layout(self) -> Layout:
        """How it was read, once the batches are used up."""
        return self._values.settled(layout_of(self._table.columns, self._roles, self.options))

    def summary(self) -> ReadSummary:
        """What was read, once the batches are used up."""
        table, screen = self._table, self._screen
        is_text = table.format not in ("excel", "parquet")
        layout, used = self.layout(), self._roles.used()
        remembered = layout_notes(layout, self._given, self._opened, self._layouts)
        taken = {*self._roles.names(), *layout.features, *source_columns(fields_of(layout))}
        unused = [Column(cells) for cells in table.head if cells.name not in taken]
        notes = [*self.source.notes(), *table.notes, *self._roles.notes, *self._values.notes()]
        return ReadSummary(
            format=table.format,
            encoding=(self.source.encoding or "utf-8") if is_text else None,
            used=used | ({"feature": list(layout.features)} if layout.features else {}),
            columns=table.columns,
            taken=screen.taken,
            left_out=screen.left_out,
            left_out_total=screen.left_out_total,
            pending=screen.pending,
            notes=[*notes, *screen.notes(), *remembered],
            feature_candidates=feature_candidates(unused),
        )


def _as_exported(batch: Batch) -> Batch:
    return replace(batch, cells=pl.DataFrame([restored(cells) for cells in batch.cells]))


def _one_ahead(batches: Iterator[Batch]) -> Iterator[tuple[Batch, bool]]:
    """Split the next batch into cells while this one is worked on. True marks the last."""
    with ThreadPoolExecutor(1) as pool:
        batch, coming = next(batches, None), pool.submit(next, batches, None)
        while batch is not None:
            following = coming.result()
            coming = pool.submit(next, batches, None)
            yield batch, following is None
            batch = following
