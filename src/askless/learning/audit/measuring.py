"""From the sample to intervals."""

import numpy as np
import polars as pl

from askless.domain.classes import parents_of
from askless.domain.findings import Findings, Interval, MoneyAccuracy, PeriodAccuracy, RuleAccuracy
from askless.learning.audit import notes
from askless.learning.audit.intervals import (
    RISK,
    chance_of_fall,
    exact_interval,
    paired_p_value,
    risk_of_attempt,
)
from askless.learning.audit.sample import Draw, Sample, known, may_see
from askless.learning.audit.state import AuditState
from askless.learning.snapshot import IS_ANSWER, RuleSystem, Snapshot

RIGHT = (pl.col("label") == pl.col("truth")).fill_null(False)
FALL_RISK = 0.01  # lower than an interval's, because the test is made month after month
SMALLEST_FALL = 0.05  # new rows are always a little harder than those that were learned from
_WIDTH_AT_ONE_ROW = 1.4  # an interval's width is about this over the root of its rows


def best_start(rows: pl.DataFrame) -> pl.DataFrame:
    """The start of a draw that should give the narrowest interval, whatever was answered.

    Leaving out single rows that are still unanswered would favour the easy ones.
    """
    if rows.is_empty():
        return rows
    count = np.arange(1, len(rows) + 1)
    waiting = (~rows["settled"]).cum_sum().to_numpy()
    return rows.head(int(np.argmin(waiting / count + _WIDTH_AT_ONE_ROW / np.sqrt(count))) + 1)


def rows_so_far(sample: Sample, state: AuditState) -> pl.DataFrame:
    return best_start(sample.uniform.rows.head(state.asked))


def scored(rows: pl.DataFrame, risk: float = RISK, right: pl.Expr = RIGHT) -> Interval:
    """Of the labels that the rows would have without their audit answers."""
    return exact_interval(_count(rows, right), len(rows), rows["truth"].null_count(), risk)


def mended(draw: Draw, sample: Sample, right: pl.Expr = RIGHT) -> float:
    """The weight of the wrong labels that audit answers replace, in the whole pool."""
    return float(sample.overruled.filter(~right).select(draw.weight.sum()).item())


def delivered_accuracy(
    rows: pl.DataFrame, draw: Draw, sample: Sample, risk: float = RISK, right: pl.Expr = RIGHT
) -> Interval:
    """(trusted + share right * (total - trusted) + mended) / total, for some rows of a draw."""
    share, put_right = scored(rows, risk, right), mended(draw, sample, right)
    checked = rows.drop_nulls("truth").unique("item").select(draw.weight.sum()).item()
    low, high = (
        (draw.trusted + max(bound * (draw.total - draw.trusted) + put_right, checked)) / draw.total
        for bound in (share.low, share.high)
    )
    return Interval(low=min(low, 1), high=min(high, 1))


def measure(sample: Sample, snapshot: Snapshot, state: AuditState, on_target: bool) -> Findings:
    rows, newest = rows_so_far(sample, state), _newest_accuracy(sample, state)
    said = notes.on_open_rows(sample, snapshot, state)
    if not _count(rows, IS_ANSWER):
        return Findings(newest=newest, notes=said + notes.on_trusted_rows(sample, None))
    accuracy = delivered_accuracy(rows, sample.uniform, sample)
    if on_target and state.test:
        fresh = sample.uniform.rows[state.test.start : state.test.end]
        accuracy = delivered_accuracy(
            fresh, sample.uniform, sample, risk_of_attempt(state.attempts)
        )
    rules = []
    for system in snapshot.rule_systems:
        covered = rows.filter(_is_covered(system, snapshot))
        if not covered.is_empty():
            rules.append(_rule_accuracy(covered, system))
            said += notes.on_rules(system, rules[-1], len(covered), len(rows))
    used = pl.concat([rows, money_so_far(sample, state), _newest_so_far(sample, state)])
    used = used.unique("item")
    answered = used.filter(IS_ANSWER)
    judges = [a for a in snapshot.annotators if a.id in answered["annotator"]]
    return Findings(
        accuracy=accuracy,
        by_money=_money_accuracy(sample, state),
        newest=newest,
        parent_accuracy=_parent_accuracy(rows, sample, snapshot),
        rule_accuracy=rules,
        audit_answers=len(answered),
        measured_against=sorted(judge.name for judge in judges),
        notes=[
            *said,
            *notes.on_answers(used, judges, state),
            *notes.on_trusted_rows(sample, scored(rows)),
        ],
    )


def money_so_far(sample: Sample, state: AuditState) -> pl.DataFrame:
    return best_start(sample.money_draws(state.asked))


def _money_accuracy(sample: Sample, state: AuditState) -> MoneyAccuracy | None:
    rows = money_so_far(sample, state)
    if not (answers := _count(rows.unique("item"), IS_ANSWER)):
        return None
    return MoneyAccuracy(
        accuracy=delivered_accuracy(rows, sample.by_money, sample),
        currency=sample.currency,
        rows=sample.money_rows,
        audit_answers=answers,
    )


def _newest_so_far(sample: Sample, state: AuditState) -> pl.DataFrame:
    """The uniform rows that are in the period are the first of its own draw."""
    among_uniform = _count(sample.uniform.rows.head(state.asked), pl.col("newest"))
    return best_start(sample.newest.rows.head(max(sample.newest.size, among_uniform)))


def _newest_accuracy(sample: Sample, state: AuditState) -> PeriodAccuracy | None:
    rows, whole, period = _newest_so_far(sample, state), sample.uniform, sample.newest
    if not (answers := _count(rows, IS_ANSWER)):
        return None
    is_older = ~pl.col("newest")
    others = best_start(whole.rows.head(state.asked).filter(is_older))
    rest = Draw(others, 0, is_older, whole.total - period.total, whole.trusted - period.trusted)
    return PeriodAccuracy(
        accuracy=delivered_accuracy(rows, period, sample),
        start=sample.period[0],
        end=sample.period[1],
        rows=int(period.total),
        audit_answers=answers,
        earlier=delivered_accuracy(others, rest, sample) if _count(others, IS_ANSWER) else None,
        fallen=_has_fallen(others.drop_nulls("truth"), rows.drop_nulls("truth")),
    )


def _has_fallen(before: pl.DataFrame, now: pl.DataFrame) -> bool:
    if before.is_empty() or now.is_empty():
        return False
    right_before, right_now = _count(before, RIGHT), _count(now, RIGHT)
    return (
        right_before / len(before) - right_now / len(now) >= SMALLEST_FALL
        and chance_of_fall(right_before, len(before), right_now, len(now)) <= FALL_RISK
    )


def _parent_accuracy(rows: pl.DataFrame, sample: Sample, snapshot: Snapshot) -> Interval | None:
    if not (parents := parents_of(snapshot.classes)):
        return None
    label, truth = (pl.col(c).replace_strict(parents, default=None) for c in ("label", "truth"))
    return delivered_accuracy(rows, sample.uniform, sample, right=(label == truth).fill_null(False))


def _count(rows: pl.DataFrame, which: pl.Expr) -> int:
    return int(rows.select(which.sum()).item())


def _is_covered(system: RuleSystem, snapshot: Snapshot) -> pl.Expr:
    """A row without its column or a label, or that it may not see, is no abstention."""
    if system.imported_labels:
        return pl.col(system.column).is_not_null()
    spans = snapshot.uncovered.get(system.id, [])
    lacking = (pl.col("item").is_between(span.start, span.stop, "left") for span in spans)
    return may_see(system) & ~pl.any_horizontal(False, *lacking)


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
        gain_shown=wins > losses and paired_p_value(wins, losses) <= RISK,
    )
