"""One run of the paper's experiment, as a curve of accuracy and cost."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from askless.campaign.rounds import LookUp
from askless.domain.classes import ClassInfo
from askless.domain.money import MAX_AMOUNT, UNIT, to_units
from askless.domain.project_settings import LearningOptions
from askless.errors import InvalidInputError
from askless.learning.method import Pool
from askless.learning.paper.progress import Progress
from askless.learning.snapshot import Annotator, RuleSystem, Snapshot
from askless.simulation.campaign import Answer, Run, run_campaign

PERSON = Annotator(0, "simulated person", price=UNIT, expert=True)
RULES = RuleSystem(0, "rules", price=UNIT // 10)

CURVE = pl.Schema(
    {
        "rows": pl.Int64,
        "accuracy": pl.Float64,  # of the model alone, on the test rows
        "paper_cost": pl.Float64,  # answers, and the rule labels that were accepted
        "ledger_cost": pl.Float64,  # answers, and every lookup
    }
)


@dataclass(frozen=True)
class PaperTask:
    """Rows with `text` and `label`, a class id. The pool's `rule` is one too, or null."""

    pool: pl.DataFrame
    test: pl.DataFrame
    classes: Sequence[ClassInfo]

    def __post_init__(self) -> None:
        ids = [info.id for info in self.classes]
        for name, rows in (("pool", self.pool), ("test set", self.test)):
            if rows.is_empty():
                raise InvalidInputError(f"The {name} has no rows.")
            if unknown := (~rows["label"].is_in(ids).fill_null(False)).sum():
                raise InvalidInputError(
                    f"{unknown:,} rows of the {name} have no label from the class list."
                )


def run_curve(
    task: PaperTask, pool: Pool, options: LearningOptions, score_every: int = 1
) -> pl.DataFrame:
    """Run to the last batch, with no limit on money. `pool` is built from the task's text.

    The curve has a point for every `score_every`-th batch, and for the last.
    """
    points = []

    def record(run: Run) -> None:
        rows = Progress.of(run.snapshot).chosen
        batch_is_whole = run.plan.stop or Progress.of(run.plan).chosen > rows
        batch = (rows - options.paper.first_rows) // options.batch_size
        if rows and batch_is_whole and (run.plan.stop or batch % score_every == 0):
            spent = to_units(run.snapshot.committed)
            points.append((rows, _accuracy(run, task), _paper_cost(run.snapshot), spent))

    rule_systems = (RULES,) if "rule" in task.pool else ()
    start = Snapshot(options, tuple(task.classes), (PERSON,), rule_systems, MAX_AMOUNT * UNIT)
    run_campaign(pool, start, *simulated_sources(task.pool), record)
    return pl.DataFrame(points, schema=CURVE, orient="row")


def simulated_sources(rows: pl.DataFrame) -> tuple[Answer, LookUp]:
    """A person who answers from `label`, and a rule system that answers from `rule`."""
    return (
        lambda asked: ("", "class", rows["label"][asked.item]),
        lambda _, items: rows["rule"].gather(items).to_list(),
    )


def _accuracy(run: Run, task: PaperTask) -> float:
    ids = np.array([info.id for info in run.model.classes])
    best = run.model.predict(task.test.select("text")).argmax(axis=1)
    return float((ids[best] == task.test["label"].to_numpy()).mean())


def _paper_cost(snapshot: Snapshot) -> float:
    accepted = snapshot.lookups.drop_nulls("class_id").join(snapshot.answers, on="item", how="anti")
    return to_units(len(snapshot.answers) * PERSON.price + len(accepted) * RULES.price)
