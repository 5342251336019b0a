"""From the sample to intervals and notes."""

import numpy as np
import polars as pl
from scipy.special import bdtr

from askless.domain.findings import Findings, Interval, RuleAccuracy
from askless.learning.audit.intervals import RISK, exact_interval, risk_of_attempt
from askless.learning.audit.sample import Sample, known
from askless.learning.audit.state import AuditState
from askless.learning.snapshot import IS_ANSWER, RuleSystem, Snapshot

RIGHT = (pl.col("label") == pl.col("truth")).fill_null(False)
_WIDTH_AT_ONE_ROW = 1.4  # an interval's width is about this over the root of its rows


def rows_so_far(sample: Sample, state: AuditState) -> pl.DataFrame:
    """The start of the sample that should give the narrowest interval, whatever was answered.

    Leaving out single rows that are still unanswered would favour the easy ones.
    """
    rows = sample.rows.head(state.asked)
    if rows.is_empty():
        return rows
    count = np.arange(1, len(rows) + 1)
    waiting = (~rows["settled"]).cum_sum().to_numpy()
    return rows.head(int(np.argmin(waiting / count + _WIDTH_AT_ONE_ROW / np.sqrt(count))) + 1)


def delivered_accuracy(rows: pl.DataFrame, sample: Sample, risk: float = RISK) -> Interval:
    """Rows are scored without their audit answers; the labels that those mend are then added."""
    right = int(rows.select(RIGHT.sum()).item())
    scored = exact_interval(right, len(rows), rows["truth"].null_count(), risk)
    mended = sample.mended / sample.pool_rows
    checked = rows["truth"].count() / sample.pool_rows
    low, high = (min(max(bound + mended, checked), 1) for bound in (scored.low, scored.high))
    return Interval(low=low, high=high)


def measure(sample: Sample, snapshot: Snapshot, state: AuditState, on_target: bool) -> Findings:
    rows = rows_so_far(sample, state)
    notes = _open_notes(sample, snapshot, state)
    answered = rows.filter(IS_ANSWER)
    if answered.is_empty():
        return Findings(notes=notes)
    accuracy = delivered_accuracy(rows, sample)
    if on_target and state.test:
        fresh = sample.rows[state.test.start : state.test.end]
        accuracy = delivered_accuracy(fresh, sample, risk_of_attempt(state.attempts))
    rules = []
    for system in snapshot.rule_systems:
        covered = rows.filter(_is_covered(system, snapshot))
        if not covered.is_empty():
            rules.append(_rule_accuracy(covered, system))
            notes += _rule_notes(system, rules[-1], len(covered), len(rows))
    if unknown := rows.filter("settled")["truth"].null_count():
        notes.append(
            f"{unknown:,} of {len(rows):,} audit rows were skipped, could not be told or may not "
            "be shown to the auditor. They widen the interval."
        )
    judges = [a for a in snapshot.annotators if a.id in answered["annotator"]]
    notes += [
        f"The audit holds answers by {judge.name}, who is not an expert and whose own errors "
        "count against the labels."
        for judge in judges
        if judge.id in dict(state.doubted)
    ]
    return Findings(
        accuracy=accuracy,
        rule_accuracy=rules,
        audit_answers=len(answered),
        measured_against=sorted(judge.name for judge in judges),
        notes=notes,
    )


def lags_pool(sample: Sample, state: AuditState) -> bool:
    """Whether a change to the pool has put rows into the sample that are still to be answered."""
    return state.before_import is not None and not sample.rows.head(state.asked)["settled"].all()


def _open_notes(sample: Sample, snapshot: Snapshot, state: AuditState) -> list[str]:
    rows = sample.rows.head(max(sample.size, state.asked)).filter(~pl.col("settled"))
    unpaid = not rows["awaited"].all() and snapshot.money_left < sample.price
    way_out = " Raise the budget to ask about them." if unpaid else ""
    waiting = f"{len(rows):,} of its rows are still to be answered.{way_out}"
    if state.before_import and lags_pool(sample, state):
        change = "smaller pool" if state.shrunk else "new import"
        before = f"{state.before_import.low:.1%} to {state.before_import.high:.1%}"
        return [
            f"The audit does not yet describe the {change}: {waiting} "
            f"Before that, the accuracy was {before}."
        ]
    return [f"The audit is not complete: {waiting}"] if unpaid else []


def _is_covered(system: RuleSystem, snapshot: Snapshot) -> pl.Expr:
    """A row that came without the rule system's column, or without a label, is no abstention."""
    if system.imported_labels:
        return pl.col(system.column).is_not_null()
    spans = snapshot.uncovered.get(system.id, [])
    lacking = (pl.col("item").is_between(span.start, span.stop, "left") for span in spans)
    return ~pl.any_horizontal(False, *lacking)


def _rule_notes(system: RuleSystem, rated: RuleAccuracy, covered: int, rows: int) -> list[str]:
    notes = []
    if covered < rows:
        notes.append(
            f"The rule system {system.name} covers {covered:,} of the {rows:,} audit rows, and is "
            "rated and compared on those alone."
        )
    if not rated.gain_shown:
        notes.append(f"No gain over the rule system {system.name} has been shown.")
    return notes


def _rule_accuracy(rows: pl.DataFrame, system: RuleSystem) -> RuleAccuracy:
    """An abstention is not a right label. The gain is tested on rows where only one is right."""
    judged = rows.drop_nulls("truth").filter(known(system))
    rule = (pl.col(system.column) == pl.col("truth")).fill_null(False)
    right, wins, losses = judged.select(
        right=rule.sum(), wins=(RIGHT & ~rule).sum(), losses=(rule & ~RIGHT).sum()
    ).row(0)
    return RuleAccuracy(
        rule_system=system.id,
        accuracy=exact_interval(right, len(rows), len(rows) - len(judged)),
        gain_shown=bool(wins and bdtr(losses, wins + losses, 0.5) <= RISK / 2),
    )
