"""What the status says beside the audit's intervals."""

import polars as pl

from askless.domain.findings import Interval, RuleAccuracy
from askless.domain.money import format_money
from askless.learning.audit.asking import in_order, kept_for_new_rows, wanted
from askless.learning.audit.sample import Sample
from askless.learning.audit.state import AuditState
from askless.learning.plan import Plan
from askless.learning.snapshot import Annotator, RuleSystem, Snapshot


def lags_pool(sample: Sample, state: AuditState) -> bool:
    """Whether a change to the pool has put rows into the sample that are still to be answered."""
    asked = sample.uniform.rows.head(state.asked)
    return state.before_import is not None and not asked["settled"].all()


def on_open_rows(sample: Sample, snapshot: Snapshot, state: AuditState) -> list[str]:
    if state.month:
        gaps = len(sample.uniform.rows.head(state.asked).filter(~pl.col("settled")))
        waiting = f"{gaps:,} audit rows are still to be answered, and widen the interval till then."
        return [waiting] if lags_pool(sample, state) else []
    rows = in_order(sample, state, sample.uniform.size).filter(~pl.col("settled"))
    unpaid = not rows["awaited"].all() and snapshot.money_left < sample.price
    way_out = " Raise the budget to ask about them." if unpaid else ""
    waiting = f"{len(rows):,} of its rows are still to be answered.{way_out}"
    if state.before_import and lags_pool(sample, state):
        change = "smaller pool" if state.shrunk else "new import"
        return [
            f"The audit does not yet describe the {change}: {waiting} "
            f"Before that, the accuracy was {_span(state.before_import)}."
        ]
    return [f"The audit is not complete: {waiting}"] if unpaid else []


def on_answers(rows: pl.DataFrame, judges: list[Annotator], state: AuditState) -> list[str]:
    notes = []
    if unknown := rows.filter("settled")["truth"].null_count():
        notes.append(
            f"{unknown:,} of {len(rows):,} audit rows were skipped, could not be told or may not "
            "be shown to the auditor. They widen the interval."
        )
    return notes + [
        f"The audit holds answers by {judge.name}, who is not an expert and whose own errors "
        "count against the labels."
        for judge in judges
        if judge.id in dict(state.doubted)
    ]


def on_rules(system: RuleSystem, rated: RuleAccuracy, covered: int, rows: int) -> list[str]:
    notes = []
    if covered < rows:
        notes.append(
            f"The rule system {system.name} covers {covered:,} of the {rows:,} audit rows, and is "
            "rated and compared on those alone."
        )
    if not rated.gain_shown:
        notes.append(f"No gain over the rule system {system.name} has been shown.")
    return notes


def on_trusted_rows(sample: Sample, others: Interval | None) -> list[str]:
    if not sample.uniform.trusted:
        return []
    rest = f" Of the other rows, {_span(others)} are right without the audit." if others else ""
    trusted = f"{sample.uniform.trusted:,.0f} rows came with trusted labels"
    return [f"{trusted}. They are not audited, and count as right.{rest}"]


def on_absence(sample: Sample, snapshot: Snapshot, state: AuditState, due: int) -> list[str]:
    if any(auditor.available for auditor in sample.auditors) or snapshot.money_left < sample.price:
        return []
    if wanted(sample, snapshot, state, due)["settled"].all():
        return []
    names = " or ".join(auditor.name for auditor in sample.auditors)
    return [f"The audit is waiting for {names or 'an annotator'}."]


def on_plan(sample: Sample, snapshot: Snapshot, state: AuditState, plan: Plan) -> list[str]:
    if state.test and not plan.stop:
        rows = state.test.end - state.test.start
        return [
            f"The labels are frozen while {rows:,} fresh audit rows test them against the target."
        ]
    if state.month and plan.stop == "budget":
        due = wanted(sample, snapshot, state, sample.uniform.size)
        kept = kept_for_new_rows(due, sample, snapshot, state) * sample.price
        money = format_money(min(kept, snapshot.money_left))
        note = f"{money} of this month's money is kept to audit the rows that are still to come."
        return [note] if kept and snapshot.money_left >= sample.price else []
    has_rows = sample.uniform.total > sample.uniform.trusted
    if has_rows and not sample.size and snapshot.options.audit is None:
        return [
            "The accuracy is not measured: a fifth of the budget does not pay for one audit row."
        ]
    return []


def _span(interval: Interval) -> str:
    return f"{interval.low:.1%} to {interval.high:.1%}"
