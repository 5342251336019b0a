"""Which audit rows to ask about now, and how they are hidden among a plan's other tasks."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from askless.domain.money import UNIT
from askless.learning.audit.blinding import IS_AUDIT, looked_up
from askless.learning.audit.sample import Sample, known
from askless.learning.audit.sizing import BUDGET_PARTS, MOST_DEFAULT_ROWS
from askless.learning.audit.state import AuditState
from askless.learning.hashing import hash_items
from askless.learning.plan import Plan, PlannedLookup, PlannedTask
from askless.learning.snapshot import Snapshot

OPEN_BATCHES = 2  # audit tasks that may wait at once
LOOKUP_TRIES = 3  # a rule system that is down must not keep a project from finishing


def still_owed(sample: Sample, snapshot: Snapshot, state: AuditState) -> int:
    """The money that the rest of the audit needs, as far as there is any."""
    rows = sample.rows.head(max(sample.size, state.asked))
    prices = {system.id: system.price for system in snapshot.rule_systems}
    answer = sample.price - sum(s.price for s in snapshot.rule_systems if not s.covers_pool)
    owed = answer * len(rows.filter(~pl.col("settled"), ~pl.col("awaited")))
    owed += sum(prices[system] for _, system in _lookups_due(rows, snapshot, state))
    return min(owed, max(snapshot.money_left, 0))


def keeping_pace(sample: Sample, learner: Snapshot, plan: Plan) -> int:
    """The share of the sample that is due is the share of its money that learning has spent."""
    horizon = (BUDGET_PARTS - 1) * MOST_DEFAULT_ROWS * (sample.price or UNIT)
    money = max(min(learner.budget, horizon), 1)
    return min(sample.size * (learner.committed + cost_of(plan, learner)) // money, sample.size)


def with_audit(plan: Plan, sample: Sample, snapshot: Snapshot, state: AuditState, due: int) -> Plan:
    """Add tasks and lookups for the first `due` rows, in order; `state` keeps how far they got."""
    money = snapshot.money_left - cost_of(plan, snapshot)
    room = OPEN_BATCHES * snapshot.options.batch_size - len(snapshot.open_tasks.filter(IS_AUDIT))
    present = sorted((a for a in sample.auditors if a.available), key=lambda a: a.price)
    prices = {system.id: system.price for system in snapshot.rule_systems}
    rows = sample.rows.head(max(due, state.asked)).with_row_index()
    planned = {(lookup.item, lookup.rule_system) for lookup in plan.lookups}
    lookups_due = set(_lookups_due(rows, snapshot, state)) - planned
    # A row that is being asked about waits for that answer, which may serve the audit too.
    busy = pl.col("open") | pl.col("item").is_in([task.item for task in plan.tasks])
    rows = rows.with_columns(unasked=~pl.col("settled") & ~busy)
    wanting = pl.col("unasked") | pl.col("item").is_in([item for item, _ in lookups_due])
    tasks: list[PlannedTask] = []
    lookups: list[tuple[int, int]] = []
    reached = len(rows)
    for index, item, shareable, unasked in (
        rows.filter(wanting).select("index", "item", "shareable", "unasked").iter_rows()
    ):
        able = [a for a in present if unasked and (shareable or not a.external)]
        cheapest = [a for a in able if a.price == able[0].price]
        own = [(item, system) for system in sorted(prices) if (item, system) in lookups_due]
        money -= sum(prices[system] for _, system in own) + (able[0].price if able else 0)
        if money < 0 or (unasked and (not able or len(tasks) >= room)):
            reached = index
            break
        lookups += own
        if unasked:
            tasks.append(PlannedTask(item, cheapest[index % len(cheapest)].id, "audit"))
    state.asked = max(state.asked, reached)
    state.lookups += lookups
    return replace(
        plan,
        tasks=_mixed(plan.tasks, tasks, snapshot),
        lookups=(*plan.lookups, *(PlannedLookup(*lookup) for lookup in lookups)),
    )


def cost_of(plan: Plan, snapshot: Snapshot) -> int:
    answers = {annotator.id: annotator.price for annotator in snapshot.annotators}
    lookups = {system.id: system.price for system in snapshot.rule_systems}
    return sum(answers[task.annotator] for task in plan.tasks) + sum(
        lookups[lookup.rule_system] for lookup in plan.lookups
    )


def _lookups_due(
    rows: pl.DataFrame, snapshot: Snapshot, state: AuditState
) -> list[tuple[int, int]]:
    """None for a row that is settled without a class, since nothing could be scored on it."""
    rows = rows.filter(~pl.col("settled") | pl.col("truth").is_not_null())
    missing = [
        (item, system.id)
        for system in snapshot.rule_systems
        for item in rows.filter(~pl.col(known(system)))["item"]
    ]
    if not missing:
        return []
    made, tries = looked_up(snapshot), Counter(state.lookups)
    return [lookup for lookup in missing if lookup not in made and tries[lookup] < LOOKUP_TRIES]


def _mixed(
    ordinary: tuple[PlannedTask, ...], audit: list[PlannedTask], snapshot: Snapshot
) -> tuple[PlannedTask, ...]:
    """Each kind keeps its order; which kind comes next is left to chance."""
    places = np.arange(len(ordinary) + len(audit))
    shuffled = np.argsort(hash_items(places, snapshot.options.seed, f"mix {snapshot.round}"))
    kinds = iter(ordinary), iter(audit)
    return tuple(next(kinds[int(place >= len(ordinary))]) for place in shuffled)
