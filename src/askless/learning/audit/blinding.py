"""Keeping the learner and the audit apart.

The learner sees no audit evidence and chooses as if there were no audit. Where it happens to
choose an audited row, it gets the answer in place of asking the same person the same thing again.
"""

from dataclasses import replace

import polars as pl

from askless.learning.audit.state import MEMO_KEY, AuditState
from askless.learning.plan import Plan
from askless.learning.snapshot import IS_CORRECTION, IS_IMPORTED, OPEN_LOOKUPS, Snapshot

IS_AUDIT = pl.col("purpose") == "audit"
LOOKUP = ["item", "rule_system"]


def for_learner(snapshot: Snapshot, state: AuditState, reserved: int = 0) -> Snapshot:
    """Without the audit's evidence, its spending, and what is `reserved` for the rest of it."""
    answers, open_tasks = marked(snapshot.answers, state), marked(snapshot.open_tasks, state)
    # A correction that only an audit answer can have prompted is audit evidence too.
    prompted = (IS_AUDIT | (IS_CORRECTION & ~IS_IMPORTED)).all() & IS_AUDIT.any()
    hidden = pl.DataFrame(sorted(set(state.lookups)), schema=OPEN_LOOKUPS, orient="row")
    paid = pl.concat([snapshot.lookups.select(LOOKUP), snapshot.open_lookups.select(LOOKUP)])
    systems = paid.join(hidden, on=LOOKUP, how="semi")["rule_system"]
    spent = sum(int(frame.filter(IS_AUDIT)["price"].sum()) for frame in (answers, open_tasks))
    spent += sum(s.price * int((systems == s.id).sum()) for s in snapshot.rule_systems)
    return replace(
        snapshot,
        budget=snapshot.budget - spent - reserved,
        committed=snapshot.committed - spent,
        round=state.test.round if state.test else snapshot.round,
        answers=answers.filter(~IS_AUDIT, ~prompted.over("item")),
        open_tasks=open_tasks.filter(~IS_AUDIT),
        lookups=snapshot.lookups.join(hidden, on=LOOKUP, how="anti", maintain_order="left"),
        open_lookups=snapshot.open_lookups.join(
            hidden, on=LOOKUP, how="anti", maintain_order="left"
        ),
        memo={key: value for key, value in snapshot.memo.items() if key != MEMO_KEY},
    )


def marked(tasks: pl.DataFrame, state: AuditState) -> pl.DataFrame:
    """Audit tasks or answers take the learner's purpose where it chose their item as well."""
    if not state.chosen:
        return tasks
    own = pl.col("item").replace_strict(dict(state.chosen), default="audit", return_dtype=pl.String)
    return tasks.with_columns(purpose=pl.when(IS_AUDIT).then(own).otherwise("purpose"))


def without_repeats(plan: Plan, snapshot: Snapshot, state: AuditState) -> Plan:
    """Drop what the audit has bought already, and note in `state` that the learner may see it."""
    columns = ["item", "annotator", "purpose"]
    bought = pl.concat([snapshot.answers.select(columns), snapshot.open_tasks.select(columns)])
    price = {annotator.id: annotator.price for annotator in snapshot.annotators}
    audited = marked(bought, state).filter(IS_AUDIT).sort("annotator")
    auditor = dict(audited.select("item", "annotator").iter_rows())
    # Someone cheaper than the auditor is asked all the same, or the row would gain by the audit.
    repeats = {
        task.item: task.purpose
        for task in plan.tasks
        if task.item in auditor and price[task.annotator] >= price.get(auditor[task.item], 0)
    }
    state.chosen += repeats.items()

    wanted = {(lookup.item, lookup.rule_system) for lookup in plan.lookups}
    known = wanted & set(state.lookups)
    if known:
        state.lookups = [lookup for lookup in state.lookups if lookup not in wanted]
        known &= looked_up(snapshot)
    return replace(
        plan,
        tasks=tuple(task for task in plan.tasks if task.item not in repeats),
        lookups=tuple(one for one in plan.lookups if (one.item, one.rule_system) not in known),
    )


def looked_up(snapshot: Snapshot) -> set[tuple[int, int]]:
    """Lookups that are made or under way."""
    frames = (snapshot.lookups, snapshot.open_lookups)
    return {pair for frame in frames for pair in frame.select(LOOKUP).iter_rows()}
