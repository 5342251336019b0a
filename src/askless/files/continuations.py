"""Descriptions that go on in the rows below, which hold nothing else."""

from collections.abc import Iterator

import polars as pl

from askless.files import vocabulary
from askless.files.roles import Roles
from askless.files.tables import Batch, blank

CONTINUED = " \n"  # Joins the lines in the first row's cell.
_HELD_ROWS = 1_000


def with_continuations(batches: Iterator[Batch], roles: Roles) -> Iterator[Batch]:
    """A batch's last rows wait for the next batch, which may continue them."""
    texts, held = roles.used()["text"], None
    for new in batches:
        batch = new if held is None else held.followed_by(new)
        follows = _continues(batch, roles.single["date"], texts)
        if follows.any():
            batch = _joined(batch, follows, texts)
        cut = len(batch.lines) - _HELD_ROWS
        if cut > 0:
            yield batch[:cut]
        held = batch[max(cut, 0) :]
    if held is not None:
        yield held


def _continues(batch: Batch, date: str, texts: list[str]) -> pl.Series:
    follows = batch.cells.get_column(date).fill_null("") == ""
    if not follows.any():
        return follows
    dated, words = ~follows, pl.concat_str(texts, ignore_nulls=True).str.strip_chars()
    follows &= blank(batch.cells.drop(texts))
    follows &= batch.cells.select(~words.str.contains(vocabulary.SUMMARY_ROW)).to_series()
    follows &= batch.fields > 1  # A line with no separator is a note.
    after_a_transaction = pl.when(~follows).then(dated).forward_fill().fill_null(False)
    return follows & pl.select(after_a_transaction).to_series()


def _joined(batch: Batch, follows: pl.Series, texts: list[str]) -> Batch:
    rows = batch.cells.select(texts).group_by((~follows).cum_sum().alias(" "), maintain_order=True)
    whole = rows.agg(
        pl.when(pl.col(n).count() > 0).then(pl.col(n).str.join(CONTINUED)) for n in texts
    )
    first = batch.where(~follows)
    return Batch(first.cells.with_columns(whole.select(texts)), first.lines, first.fields)
