"""Which audit rows to ask about now, and how they are hidden among a plan's other tasks."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from askless.domain.money import UNIT
from askless.learning.audit.blinding import IS_AUDIT, looked_up
from askless.learning.audit.monthly import quota
from askless.learning.audit.sample import Sample, known, may_see
from askless.learning.audit.sizing import BUDGET_PARTS, MOST_DEFAULT_ROWS
from askless.learning.audit.state import AuditState
from askless.learning.hashing import hash_items
from askless.learning.plan import Plan, PlannedLookup, PlannedTask
from askless.learning.snapshot import Snapshot

OPEN_BATCHES = 2  # audit tasks that may wait at once
LOOKUP_TRIES = 3  # a rule system that is down must not keep a project from finishing
UNASKED = ~pl.col("settled") & ~pl.col("awaited")


def still_owed(sample: Sample, snapshot: Snapshot, state: AuditState) -> int:
    """The money that the rest of the audit needs, as far as there is any."""
    rows = wanted(sample, snapshot, state, sample.uniform.size)
    prices = {system.id: system.price for system in snapshot.rule_systems}
    answer = sample.price - sum(s.price for s in snapshot.rule_systems if not s.covers_pool)
    answers = len(rows.filter(UNASKED)) + kept_for_new_rows(rows, sample, snapshot, state)
    owed = answer * answers + sum(prices[rules] for _, rules in _lookups_due(rows, snapshot, state))
    return min(owed, max(snapshot.money_left, 0))


def kept_for_new_rows(
    rows: pl.DataFrame, sample: Sample, snapshot: Snapshot, state: AuditState
) -> int:
    """How many answers this month's allowance holds back beyond the `wanted` rows."""
    if state.month is None:
        return 0
    return quota(sample, snapshot, state.month).new_rows - len(rows.filter(UNASKED, "is_new"))


def keeping_pace(sample: Sample, learner: Snapshot, plan: Plan) -> int:
    """The share of the sample that is due is the share of its money that learning has spent."""
    horizon = (BUDGET_PARTS - 1) * MOST_DEFAULT_ROWS * (sample.price or UNIT)
    money, size = max(min(learner.budget, horizon), 1), sample.uniform.size
    return min(size * (learner.committed + cost_of(plan, learner)) // money, size)


def in_order(sample: Sample, state: AuditState, due: int) -> pl.DataFrame:
    """The first `due` uniform rows, with the draws by money among them, after the newest period's.

    `is_new` marks the period's, and those that the latest import has put among rows already asked.
    """
    due = max(due, state.asked)
    uniform, by_money = sample.uniform.rows.head(due), sample.money_draws(due)
    turn = pl.int_range(1, pl.len() + 1) / pl.len()
    history = pl.concat(part.with_columns(turn=turn) for part in (uniform, by_money))
    if state.test is None:  # A test's money is for its own rows first.
        history = history.sort("turn", maintain_order=True)
    latest_import = state.pool[1] if state.pool else 0
    is_gap = (pl.col("item") >= latest_import) & (pl.col("position") < state.asked)
    parts = [
        sample.newest.rows.head(sample.newest.size).with_columns(is_new=True),
        history.drop("turn").with_columns(is_new=(is_gap & ~pl.col("newest")).fill_null(False)),
    ]
    rows = pl.concat(parts).unique("item", keep="first", maintain_order=True)
    return rows.with_columns(is_uniform=(pl.col("position") < due).fill_null(False))


def wanted(sample: Sample, snapshot: Snapshot, state: AuditState, due: int) -> pl.DataFrame:
    """The rows `in_order`, as far as a monthly allowance reaches."""
    rows = in_order(sample, state, due)
    if state.month is None:
        return rows
    left, is_new = quota(sample, snapshot, state.month), pl.col("is_new")
    rows = rows.with_columns(is_new=is_new & ((is_new & UNASKED).cum_sum() <= left.new_rows))
    return rows.filter(is_new | ~UNASKED | ((~is_new & UNASKED).cum_sum() <= left.history))


def with_audit(plan: Plan, sample: Sample, snapshot: Snapshot, state: AuditState, due: int) -> Plan:
    """Add tasks and lookups for the `wanted` rows, in order; `state` keeps how far they got."""
    money = snapshot.money_left - cost_of(plan, snapshot)
    room = OPEN_BATCHES * snapshot.options.batch_size - len(snapshot.open_tasks.filter(IS_AUDIT))
    present = sorted((a for a in sample.auditors if a.available), key=lambda a: a.price)
    prices = {system.id: system.price for system in snapshot.rule_systems}
    rows = wanted(sample, snapshot, state, due).with_row_index()
    planned = {(lookup.item, lookup.rule_system) for lookup in plan.lookups}
    lookups_due = set(_lookups_due(rows, snapshot, state)) - planned
    # A row that is being asked about waits for that answer, which may serve the audit too.
    busy = pl.col("open") | pl.col("item").is_in([task.item for task in plan.tasks])
    unasked = ~pl.col("settled") & ~busy
    wanting = unasked | pl.col("item").is_in([item for item, _ in lookups_due])
    tasks: list[PlannedTask] = []
    lookups: list[tuple[int, int]] = []
    served = []
    for index, item, shareable, is_new, asks in (
        rows.filter(wanting).select("index", "item", "shareable", "is_new", unasked).iter_rows()
    ):
        able = [a for a in present if asks and (shareable or not a.external)]
        cheapest = [a for a in able if a.price == able[0].price]
        own = [(item, system) for system in sorted(prices) if (item, system) in lookups_due]
        money -= sum(prices[system] for _, system in own) + (able[0].price if able else 0)
        if money < 0 or (asks and (not able or len(tasks) >= room)):
            break
        served.append(item)
        lookups += own
        if asks:
            tasks.append(PlannedTask(item, cheapest[index % len(cheapest)].id, "audit"))
            if state.month:
                (state.month.new_rows if is_new else state.month.history).append(item)
    uniform = sample.uniform.rows.head(due)
    left_over = uniform.filter(wanting, ~pl.col("item").is_in(served))["position"]
    state.asked = max(state.asked, left_over[0] if len(left_over) else len(uniform))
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
    """Rule systems are rated on the uniform rows, but for those settled without a class."""
    rows = rows.filter("is_uniform", ~pl.col("settled") | pl.col("truth").is_not_null())
    missing = [
        (item, system.id)
        for system in snapshot.rule_systems
        for item in rows.filter(~pl.col(known(system)), may_see(system))["item"]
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
