"""The audit's part of a monthly allowance: how many more rows it may ask about this month."""

from dataclasses import dataclass

import polars as pl

from askless.learning.audit.blinding import IS_AUDIT
from askless.learning.audit.sample import Sample
from askless.learning.audit.sizing import history_rows
from askless.learning.audit.state import Month
from askless.learning.snapshot import Snapshot


@dataclass(frozen=True)
class Quota:
    new_rows: int  # kept for them all month, since they may come at its end
    history: int


def quota(sample: Sample, snapshot: Snapshot, month: Month) -> Quota:
    """A task that was withdrawn has used none of it."""
    asked = pl.concat(
        frame.filter(IS_AUDIT)["item"] for frame in (snapshot.answers, snapshot.open_tasks)
    ).unique()
    new_rows, history = (int(asked.is_in(items).sum()) for items in (month.new_rows, month.history))
    for_new_rows = max(sample.newest.size - new_rows, 0)
    monthly = history_rows(snapshot.allowance or 0, sample.price) - history
    for_history = max(monthly, sample.size - len(asked))
    if sample.price:
        for_history = min(for_history, snapshot.money_left // sample.price - for_new_rows)
    return Quota(for_new_rows, max(for_history, 0))
