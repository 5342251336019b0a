"""Whether new rows are still like those that a model was fitted on. It needs no answers.

A signal is a number x in [0, 1] for each row, and is the higher the worse:

    unseen   1 if the pool had no row of the merchant
    unsure   1 - the label's confidence
    rule_N   1 if the label is not the one that this rule system gave

A new row is to the pool what a row of the pool is to the others. So it should fall into a group of
k rows as often as the pool's rows are in groups of k + 1 (Good and Turing). For k = 0 that is the
share of unseen merchants. The other signals are tested on the merchants that were seen, against a
sample of the pool that is weighted in this way.

Page's CUSUM tests the mean p against q = p + TOLERANCE, with the log likelihood ratio
x log(q / p) + (1 - x) log((1 - q) / (1 - p)). Its exponential has a mean of at most 1 for any x in
[0, 1] whose mean is at most p, so `conduct.Doubt` and its rate of false alarms apply.
"""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from askless.learning.conduct import ALARM
from askless.learning.labeller import Labeller

UNSEEN, UNSURE = "unseen", "unsure"
TOLERANCE = 0.05
SAMPLE = 2_000  # rows, of the pool and of each batch that is tested
FEWEST_MERCHANTS = 50  # of a batch
_LARGE = 5  # Groups of so many rows and more are weighted alike.
_ERRORS = 3  # The doubt grows only if the mean is so many standard errors above the pool's.


@dataclass(frozen=True)
class Mean:
    value: float
    error: float

    @classmethod
    def of(cls, values: pl.Series, weights: pl.Series) -> "Mean":
        """Two more rows at each end keep the error above zero (Agresti and Coull)."""
        x, w = np.append(values, [0, 0, 1, 1]), np.append(weights, [1, 1, 1, 1])
        error = np.linalg.norm(w * (x - np.average(x, weights=w))) / w.sum()
        return cls(float(np.average(values, weights=weights)), float(error))


@dataclass(frozen=True)
class Merchants:
    """A pool's groups in ascending order, and the weight of a row of each among new rows."""

    groups: pl.Series
    weights: pl.Series
    unseen: Mean

    @classmethod
    def of(cls, group_of_row: pl.Series) -> "Merchants":
        counts, rows = group_of_row.alias("group").value_counts().sort("group"), len(group_of_row)
        sizes = counts["count"].to_numpy().astype(np.int64)
        have, will_have = (
            np.bincount((sizes - less).clip(max=_LARGE), sizes, _LARGE + 1) for less in (0, 1)
        )
        weights = (will_have / have.clip(1))[sizes.clip(max=_LARGE)]
        # Esty's variance of the Good-Turing estimate.
        error = math.sqrt(1 + have[1] + have[2] - have[1] ** 2 / rows) / rows
        return cls(counts["group"], pl.Series(weights), Mean(float(have[1] / rows), error))

    def marked(self, seen: pl.DataFrame) -> pl.DataFrame:
        """Add `unseen` to `observe`'s rows."""
        unseen = self.groups.gather(self._places(seen)) != seen["group"]
        return seen.with_columns(unseen.cast(pl.Float64).alias(UNSEEN))

    def expect(self, sample: pl.DataFrame) -> dict[str, Mean]:
        """From `observe`'s rows for a uniform sample of the pool."""
        weights, means = self.weights.gather(self._places(sample)), {}
        for cells in sample.drop("group"):
            if (own := weights.filter(cells.is_not_null())).sum():
                means[cells.name] = Mean.of(cells.drop_nulls(), own)
        return means | {UNSEEN: self.unseen}

    def _places(self, seen: pl.DataFrame) -> pl.Series:
        return self.groups.search_sorted(seen["group"]).clip(upper_bound=len(self.groups) - 1)


def observe(
    labeller: Labeller, evidence: pl.DataFrame, decided: pl.DataFrame, *, model_only: bool = False
) -> pl.DataFrame:
    """Rows of this `schema`. A signal is null where it does not apply."""
    nothing = decided["confidence"].clear(len(evidence))
    # The confidence without the rule systems is not comparable with the pool's.
    unsure = nothing if model_only and labeller.rules else 1 - decided["confidence"]
    signals = {"group": evidence["group"], UNSURE: unsure}
    for column in (rules.system.column for rules in labeller.rules):
        said = evidence.get_column(column, default=nothing)
        signals[column] = (said != decided["class_id"].fill_null(-1)).cast(pl.Float64)
    return pl.DataFrame(signals)


def schema(labeller: Labeller) -> pl.Schema:
    signals = [UNSURE, *(rules.system.column for rules in labeller.rules)]
    return pl.Schema({"group": pl.UInt64} | dict.fromkeys(signals, pl.Float64))


def compare(batch: pl.DataFrame, means: dict[str, Mean]) -> dict[str, tuple[float, float]]:
    """For each signal of some `marked` rows: its expected mean, and the change in the doubt."""
    is_unseen, share, found = pl.col(UNSEEN) == 1, means[UNSEEN].value, {}
    for signal, mean in means.items():
        rows = batch.drop_nulls(signal)
        tested, expected = rows, mean.value
        if signal != UNSEEN:
            tested, others = rows.filter(~is_unseen), rows.filter(is_unseen)[signal].to_numpy()
            expected += share * (others.mean() - mean.value) if len(others) else 0
        if len(tested):
            found[signal] = float(expected), _change(tested, signal, mean)
    return found


def _change(rows: pl.DataFrame, signal: str, mean: Mean) -> float:
    p = mean.value + max(0.0, _ERRORS * mean.error - TOLERANCE / 2)
    p, q = max(p, mean.error), max(p, mean.error) + TOLERANCE
    if q >= 1:
        return -1.0
    groups = rows.group_by("group").agg(bad=pl.sum(signal), good=(1 - pl.col(signal)).sum())
    # A burst, or a request that is repeated, is no trend. Leaving out bad rows only lowers the sum.
    excess = (groups["bad"] - groups["good"] * p / (1 - p) - 1 - len(groups) / 100).clip(0)
    bad, good = float((groups["bad"] - excess).sum()), float(groups["good"].sum())
    return (bad * math.log(q / p) + good * math.log((1 - q) / (1 - p))) / ALARM
