"""The steps of a campaign, as functions from one snapshot to the next.

In a running askless the store does this bookkeeping. Items and classes are numbers here.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from askless.domain.classes import ClassInfo
from askless.domain.groups import summarise_groups, with_groups
from askless.domain.project_settings import LearningOptions
from askless.learning import cycle
from askless.learning.method import Model, Pool, method_named
from askless.learning.plan import Plan
from askless.learning.snapshot import ANSWERS, IS_ANSWER, LOOKUPS, OPEN_TASKS, Snapshot

# From a rule system's id and items to their class ids, None where it abstains.
LookUp = Callable[[int, list[int]], Sequence[int | None]]
UNANSWERED = -1  # in place of a class id: the lookup failed, and is neither charged nor repeated

REPLIES = ANSWERS.to_frame().drop("sequence", "price").schema
CHARGES = pl.Schema(
    dict.fromkeys(("item", "annotator", "rule_system", "class_id", "price"), pl.Int64)
)


@dataclass(frozen=True)
class Round:
    """A model fitted on all of `snapshot`, and the plan made from it."""

    model: Model
    snapshot: Snapshot
    plan: Plan

    @property
    def is_last(self) -> bool:
        """Whether another round would find nothing to do either."""
        plan = self.plan
        idle = not (plan.tasks or plan.lookups)
        return idle and (plan.stop is not None or plan.memo == self.snapshot.memo)


def build_pool(items: pl.DataFrame, classes: Sequence[ClassInfo], options: LearningOptions) -> Pool:
    """From `text`, any fields and rule columns; `item`, `amount` and `shareable` have defaults."""
    grouped = as_pool_items(items)
    space = method_named(options.method).build_space(grouped, classes, options)
    return Pool(grouped, space, space.encode(summarise_groups(grouped)))


def as_pool_items(items: pl.DataFrame) -> pl.LazyFrame:
    defaults = {
        "item": pl.int_range(pl.len(), dtype=pl.Int64),
        "amount": pl.lit(None, dtype=pl.Float64),
        "shareable": pl.lit(True),
    }
    items = items.with_columns(**{name: defaults[name] for name in defaults if name not in items})
    return (items if "group" in items else with_groups(items)).lazy()


def plan_round(pool: Pool, snapshot: Snapshot, model: Model | None = None) -> Round:
    """Fit, rank and route. `model` spares the fit, if it was fitted on this snapshot."""
    model = model or cycle.fit(pool, snapshot)
    return Round(model, snapshot, cycle.route(cycle.rank(model, pool, snapshot), snapshot))


def accept(plan: Plan, snapshot: Snapshot, look_up: LookUp) -> Snapshot:
    """Make the plan's lookups, and open its tasks with their money reserved."""
    lines = []
    for system in sorted({lookup.rule_system for lookup in plan.lookups}):
        items = [lookup.item for lookup in plan.lookups if lookup.rule_system == system]
        labels = look_up(system, items)
        lines += [(item, system, label) for item, label in zip(items, labels, strict=True)]
    first = next_sequence(snapshot)
    lookups = pl.DataFrame(
        [(first + place, *line) for place, line in enumerate(lines)], LOOKUPS, orient="row"
    )
    prices = {annotator.id: annotator.price for annotator in snapshot.annotators}
    tasks = [(t.item, t.annotator, t.purpose, prices[t.annotator]) for t in plan.tasks]
    failed = Counter(system for _, system, label in lines if label == UNANSWERED)
    refund = sum(system.price * failed[system.id] for system in snapshot.rule_systems)
    lookups = lookups.with_columns(pl.col("class_id").replace(UNANSWERED, None))
    return _with_evidence(
        replace(
            snapshot,
            round=snapshot.round + 1,
            memo=plan.memo,
            committed=snapshot.committed - refund,
        ),
        lookups=pl.concat([snapshot.lookups, lookups]),
        open_tasks=pl.concat([snapshot.open_tasks, pl.DataFrame(tasks, OPEN_TASKS, orient="row")]),
    )


def record(replies: pl.DataFrame, snapshot: Snapshot) -> Snapshot:
    """Add `REPLIES`, and close their tasks. A skip is free, and so is what nobody asked for."""
    task = ["item", "annotator"]
    prices = snapshot.open_tasks.unique(task).select(*task, "price")
    answers = (
        replies.join(prices, on=task, how="left", maintain_order="left")
        .with_columns(price=pl.when(IS_ANSWER).then("price").fill_null(0))
        .with_row_index("sequence", next_sequence(snapshot))
    )
    return _with_evidence(
        snapshot,
        answers=pl.concat([snapshot.answers, answers.select(ANSWERS.names()).cast(ANSWERS)]),
        open_tasks=snapshot.open_tasks.join(replies, on=task, how="anti", maintain_order="left"),
    )


def take_back(items: pl.Series, snapshot: Snapshot) -> Snapshot:
    """Drop these items' answers. Those that were asked for are open tasks again."""
    dropped = pl.col("item").is_in(items.implode())
    asked = snapshot.answers.filter(dropped, pl.col("purpose") != "correction")
    prices = {annotator.id: annotator.price for annotator in snapshot.annotators}
    price = pl.col("annotator").replace_strict(prices, return_dtype=pl.Int64)
    tasks = asked.with_columns(price=price).select(OPEN_TASKS.names())
    return _with_evidence(
        snapshot,
        answers=snapshot.answers.filter(~dropped),
        open_tasks=pl.concat([tasks, snapshot.open_tasks]),
    )


def charges(snapshot: Snapshot, since: int = 0) -> pl.DataFrame:
    """`CHARGES` from a sequence number on. Each has either an `annotator` or a `rule_system`."""
    prices = {system.id: system.price for system in snapshot.rule_systems}
    price = pl.col("rule_system").replace_strict(prices, default=0, return_dtype=pl.Int64)
    lines = [snapshot.lookups.with_columns(price=price), snapshot.answers.filter(IS_ANSWER)]
    recent = pl.concat(lines, how="diagonal").filter(pl.col("sequence") >= since)
    return recent.sort("sequence").select(CHARGES.names())


def spent(snapshot: Snapshot) -> int:
    return snapshot.committed - int(snapshot.open_tasks["price"].sum())


def next_sequence(snapshot: Snapshot) -> int:
    used = pl.concat([snapshot.answers["sequence"], snapshot.lookups["sequence"]])
    return 0 if used.is_empty() else int(used.to_numpy().max()) + 1


def _with_evidence(snapshot: Snapshot, **tables: pl.DataFrame) -> Snapshot:
    """The snapshot with other tables, and with the money that the change commits or frees."""

    def cost(of: Snapshot) -> int:
        return int(charges(of)["price"].sum()) + int(of.open_tasks["price"].sum())

    changed: Snapshot = replace(snapshot, **{n: t.rechunk() for n, t in tables.items()})  # type: ignore[arg-type]
    return replace(changed, committed=snapshot.committed + cost(changed) - cost(snapshot))
