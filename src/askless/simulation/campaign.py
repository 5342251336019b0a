"""A campaign whose people answer at once: each round is answered before the next is planned."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from askless.campaign import rounds
from askless.campaign.rounds import LookUp, Round, build_pool
from askless.learning.method import Pool
from askless.learning.plan import PlannedTask
from askless.learning.snapshot import Snapshot

__all__ = ["Answer", "Run", "build_pool", "run_campaign"]

# A task's answer: the worker, the kind (class, skip or cannot_tell) and the class id.
Answer = Callable[[PlannedTask], tuple[str, str, int | None]]


@dataclass(frozen=True)
class Run(Round):
    """The latest round, and the `rounds.CHARGES` of the run so far, each with its `round`."""

    ledger: pl.DataFrame


def run_campaign(
    pool: Pool,
    start: Snapshot,
    answer: Answer,
    look_up: LookUp,
    on_round: Callable[[Run], None] | None = None,
) -> Run:
    """Run until a plan has nothing to do. `on_round` sees each plan before it is bought."""
    snapshot, ledger = start, pl.DataFrame(schema={**rounds.CHARGES, "round": pl.Int64})
    while True:
        run = Run(**vars(rounds.plan_round(pool, snapshot)), ledger=ledger)
        if on_round:
            on_round(run)
        if run.is_last:
            return run
        snapshot = rounds.accept(run.plan, snapshot, look_up)
        replies = [(t.item, t.annotator, *answer(t), t.purpose) for t in run.plan.tasks]
        snapshot = rounds.record(pl.DataFrame(replies, rounds.REPLIES, orient="row"), snapshot)
        bought = rounds.charges(snapshot, since=rounds.next_sequence(run.snapshot))
        ledger = pl.concat(
            [ledger, bought.with_columns(round=pl.lit(run.snapshot.round, pl.Int64))], rechunk=True
        )
