"""A whole campaign in one process: each round is answered before the next is planned."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from askless.domain.classes import ClassInfo
from askless.domain.groups import summarise_groups, with_groups
from askless.domain.project_settings import LearningOptions
from askless.learning import cycle
from askless.learning.method import Model, Pool, method_named
from askless.learning.plan import Plan, PlannedTask
from askless.learning.snapshot import ANSWERS, LOOKUPS, Snapshot

# A task's answer: the worker, the kind (class, skip or cannot_tell) and the class id.
Answer = Callable[[PlannedTask], tuple[str, str, int | None]]
# From a rule system's id and items to their class ids, None where it abstains.
LookUp = Callable[[int, list[int]], Sequence[int | None]]

LEDGER = pl.Schema(
    dict.fromkeys(("round", "item", "annotator", "rule_system", "class_id", "price"), pl.Int64)
)


@dataclass(frozen=True)
class Campaign:
    """A model fitted on all of `snapshot`, the plan made from it, and each charge so far.

    A line of the ledger has either an `annotator` or a `rule_system`.
    """

    model: Model
    snapshot: Snapshot
    plan: Plan
    ledger: pl.DataFrame


def build_pool(items: pl.DataFrame, classes: Sequence[ClassInfo], options: LearningOptions) -> Pool:
    """From `text`, any fields and rule columns; `item`, `amount` and `shareable` have defaults."""
    defaults = {
        "item": pl.int_range(pl.len(), dtype=pl.Int64),
        "amount": pl.lit(None, dtype=pl.Float64),
        "shareable": pl.lit(True),
    }
    items = items.with_columns(**{name: defaults[name] for name in defaults if name not in items})
    grouped = (items if "group" in items else with_groups(items)).lazy()
    space = method_named(options.method).build_space(grouped, classes, options)
    return Pool(grouped, space, space.encode(summarise_groups(grouped)))


def run_campaign(
    pool: Pool,
    start: Snapshot,
    answer: Answer,
    look_up: LookUp,
    on_round: Callable[[Campaign], None] | None = None,
) -> Campaign:
    """Run until a plan has nothing to do. `on_round` sees each plan before it is bought."""
    snapshot, ledger = start, LEDGER.to_frame()
    while True:
        model = cycle.fit(pool, snapshot)
        plan = cycle.route(cycle.rank(model, pool, snapshot), snapshot)
        campaign = Campaign(model, snapshot, plan, ledger)
        if on_round:
            on_round(campaign)
        if not (plan.tasks or plan.lookups) and (plan.stop or plan.memo == snapshot.memo):
            return campaign
        snapshot, charges = _buy(plan, snapshot, answer, look_up)
        ledger = pl.concat([ledger, charges], rechunk=True)


def _buy(
    plan: Plan, snapshot: Snapshot, answer: Answer, look_up: LookUp
) -> tuple[Snapshot, pl.DataFrame]:
    sequence = snapshot.answers.height + snapshot.lookups.height
    lookups = _look_up(plan, look_up).with_row_index("sequence", sequence)
    answers = _ask(plan, snapshot, answer).with_row_index("sequence", sequence + lookups.height)
    lookups, answers = lookups.cast(LOOKUPS), answers.cast(ANSWERS)
    prices = {system.id: system.price for system in snapshot.rule_systems}
    price = pl.col("rule_system").replace_strict(prices, default=None, return_dtype=pl.Int64)
    charged = [lookups.with_columns(price=price), answers.filter(pl.col("kind") != "skip")]
    charges = pl.concat(charged, how="diagonal").with_columns(round=snapshot.round)
    following = replace(
        snapshot,
        round=snapshot.round + 1,
        memo=plan.memo,
        committed=snapshot.committed + int(charges["price"].sum()),
        answers=pl.concat([snapshot.answers, answers], rechunk=True),
        lookups=pl.concat([snapshot.lookups, lookups], rechunk=True),
    )
    return following, charges.select(LEDGER.names()).cast(LEDGER)


def _look_up(plan: Plan, look_up: LookUp) -> pl.DataFrame:
    lines = []
    for system in sorted({lookup.rule_system for lookup in plan.lookups}):
        items = [lookup.item for lookup in plan.lookups if lookup.rule_system == system]
        labels = look_up(system, items)
        lines += [(item, system, label) for item, label in zip(items, labels, strict=True)]
    return pl.DataFrame(lines, schema=LOOKUPS.to_frame().drop("sequence").schema, orient="row")


def _ask(plan: Plan, snapshot: Snapshot, answer: Answer) -> pl.DataFrame:
    prices = {annotator.id: annotator.price for annotator in snapshot.annotators}
    lines = []
    for task in plan.tasks:
        worker, kind, class_id = answer(task)
        price = 0 if kind == "skip" else prices[task.annotator]
        lines.append((task.item, task.annotator, worker, kind, class_id, task.purpose, price))
    return pl.DataFrame(lines, schema=ANSWERS.to_frame().drop("sequence").schema, orient="row")
