"""Stopping on a target: when to freeze the labels, and what their test on fresh rows shows."""

from typing import Literal

import numpy as np
import polars as pl
from scipy.special import betaincinv, betaln, gammaln

from askless.learning.audit.intervals import risk_of_attempt
from askless.learning.audit.measuring import RIGHT, delivered_accuracy, mended, rows_so_far
from askless.learning.audit.sample import GROWTH_FOR_TESTS, Sample
from askless.learning.audit.state import AuditState, TargetTest
from askless.learning.snapshot import Snapshot

CHANCE_TO_PASS = 0.7  # that the running audit must give a test before it starts
FEWEST_ROWS_SEEN = 10
ALWAYS_WORTH_ROWS = 100


def verdict(
    test: TargetTest, sample: Sample, snapshot: Snapshot, state: AuditState
) -> Literal["passed", "failed", "open"]:
    """A test fails as soon as it cannot pass, and passes only once nothing is outstanding."""
    target, rows = snapshot.options.target_accuracy, sample.uniform.rows[test.start : test.end]
    if target is None or rows.is_empty():
        return "failed"
    as_if_right = [
        pl.when("settled").then(name).otherwise(0).alias(name) for name in ("label", "truth")
    ]
    at_best, risk = rows.with_columns(as_if_right), risk_of_attempt(state.attempts)
    if delivered_accuracy(at_best, sample.uniform, sample, risk).low < target:
        return "failed"
    waiting = not (snapshot.open_tasks.is_empty() and snapshot.open_lookups.is_empty())
    if rows["settled"].all():
        return "open" if waiting else "passed"
    present = any(auditor.available for auditor in sample.auditors)
    return "open" if present and (waiting or snapshot.money_left >= sample.price) else "failed"


def next_test(
    sample: Sample, snapshot: Snapshot, state: AuditState, learning_cost: int
) -> TargetTest | None:
    """The smallest test that is likely to pass, if there is one that is worth its price."""
    target, seen = snapshot.options.target_accuracy, rows_so_far(sample, state).filter("settled")
    if target is None or state.month or len(seen) < FEWEST_ROWS_SEEN:
        return None
    if not any(auditor.available for auditor in sample.auditors):
        return None
    price = max(sample.price, 1)
    unasked = sample.uniform.rows.head(state.asked).filter(~pl.col("settled"), ~pl.col("awaited"))
    most = min(
        sample.size,
        min(GROWTH_FOR_TESTS * sample.size, len(sample.uniform.rows)) - state.asked,
        snapshot.money_left // price - len(unasked),
        # Better labels need a smaller test, so a test dearer than all learning so far is early.
        max(learning_cost // price, ALWAYS_WORTH_ROWS),
    )
    if most < FEWEST_ROWS_SEEN:
        return None
    # The final interval rests on the fresh rows alone, so they should be most of the audit.
    fewest = min(max(2 * state.asked, FEWEST_ROWS_SEEN), most)
    right = int(seen.select(RIGHT.sum()).item())
    whole, risk = sample.uniform, risk_of_attempt(state.attempts + 1)
    short = target * whole.total - whole.trusted - mended(whole, sample)
    needed = short / (whole.total - whole.trusted)
    for rows in np.unique(np.geomspace(fewest, most, 8).round().astype(int)).tolist():
        if _chance_to_pass(rows, right, len(seen) - right, needed, risk) >= CHANCE_TO_PASS:
            return TargetTest(start=state.asked, end=state.asked + rows, round=snapshot.round)
    return None


def _chance_to_pass(rows: int, right: int, wrong: int, target: float, risk: float) -> float:
    """Beta-binomial, so that a short running audit counts for no more than it is worth."""
    hits = np.arange(1, rows + 1)
    hits = hits[betaincinv(hits, rows - hits + 1, risk / 2) >= target]
    ways = gammaln(rows + 1) - gammaln(hits + 1) - gammaln(rows - hits + 1)
    a, b = right + 0.5, wrong + 0.5
    return float(np.exp(ways + betaln(hits + a, rows - hits + b) - betaln(a, b)).sum())
