"""Whether a rule system still behaves as it was measured.

As measured, its label fits the merchant with probability r. Broken, it ignores the item, and its
label fits by chance, q. A label that fits with probability p has the log likelihood ratio
-log(p r / q + (1 - p) (1 - r) / (1 - q)) in favour of "broken". Page's CUSUM adds these up, never
falling below zero, and the sum as a share of `ALARM` is the doubt in the rule system.

Only merchants that the model knows are evidence, since a catch-all for the others is normal. Each
counts once, since a rule system repeats its errors.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from askless.learning.item_index import ItemIndex
from askless.learning.method import FIELD_COLUMNS, Expectation, Model, Pool
from askless.learning.snapshot import Snapshot

ALARM = math.log(100_000)  # a false one takes at least that many merchants, on average
MOST_RELIABLE = 0.9  # so that no alarm rests on fewer than five merchants
BROKEN_IMPORTS = pl.Schema({"rule_system": pl.Int64, "first_item": pl.Int64})


@dataclass(frozen=True)
class Doubt:
    """A rule system is suspended when the level reaches 1, and until it is back at 0."""

    level: float = 0.0
    suspended: bool = False

    def after(self, change: float) -> "Doubt":
        level = min(max(self.level + change, 0.0), 1.0)
        return Doubt(level, level > 0 if self.suspended else level == 1)


def observe(model: Model, rows: pl.DataFrame, column: str, names: dict[int, str]) -> pl.DataFrame:
    """The evidence in a rule system's `column`: a `change` in doubt for each `group`.

    Merged classes share one of the `names`, and a label stands for all of them.
    """
    rows = rows.select("group", "text", "amount", FIELD_COLUMNS, class_id=column).drop_nulls(
        "class_id"
    )
    rows = rows.unique("group", keep="last", maintain_order=True)
    fitted = np.array([names[info.id] for info in model.classes])
    said = np.array([names[class_id] for class_id in rows["class_id"]], dtype=str)
    meant = said[:, np.newaxis] == fitted
    change = _change(model.expects(rows, column, meant))
    return rows.select("group", change=pl.Series(change)).filter(change != 0)


def broken_imports(pool: Pool, snapshot: Snapshot) -> pl.DataFrame:
    """The imports in which a free rule system's column is constant, shifted or the like."""
    found = []
    if len(set(snapshot.imports)) > 1:
        answers = snapshot.answers.drop_nulls("class_id")
        answers = pool.index.named(answers["item"]).join(answers, on="item")
        answers = answers.group_by("group").agg(answers="class_id")
        right = pl.col("answers").list.contains(pl.col("class_id"))
        for system in (system for system in snapshot.rule_systems if system.covers_pool):
            labels = pool.index.once(_commonest_labels, system.column, snapshot.imports)
            labels = labels.join(answers, on="group", how="left").with_columns(right=right)
            found += [(system.id, first) for first in _unlike_best(labels, len(snapshot.classes))]
    return pl.DataFrame(found, BROKEN_IMPORTS, orient="row")


def without_broken_imports(pool: Pool, snapshot: Snapshot) -> Pool:
    """The pool in which each rule system abstains on its `broken_imports`."""
    broken = broken_imports(pool, snapshot)
    if broken.is_empty():
        return pool
    columns = {system.id: system.column for system in snapshot.rule_systems}
    voided = tuple((columns[system], first) for system, first in broken.iter_rows())
    return Pool.of(pool.index.once(_void, voided, snapshot.imports), pool.space, pool.features)


def without_broken_stretches(pool: Pool, snapshot: Snapshot) -> Snapshot:
    """The snapshot in which a rule system abstains wherever it gave one label to all that came.

    A run of k groups with a label whose share is q has the chance q^k. It counts as a break where
    that is past the alarm, unless most of the answers in its groups agree with it.
    """
    lookups = snapshot.lookups.drop_nulls("class_id")
    lookups = lookups.join(pool.index.named(lookups["item"]), on="item").sort("sequence")
    share = pl.len().over("rule_system", "class_id") / pl.len().over("rule_system")
    lookups = lookups.with_columns(share=share, run=pl.col("class_id").rle_id().over("rule_system"))
    run = ("rule_system", "run")
    surprise = -pl.n_unique("group").over(run).cast(pl.Float64) * pl.col("share").log()
    runs = lookups.filter(surprise > ALARM + pl.len().over("rule_system").log())
    if runs.is_empty():
        return snapshot
    answers = snapshot.answers.drop_nulls("class_id")
    answers = pool.index.named(answers["item"]).join(answers, on="item")
    runs = runs.join(answers.select("group", answer="class_id"), on="group", how="left")
    broken = runs.filter(
        (pl.col("answer") == pl.col("class_id")).mean().over(run).fill_null(0) < 0.5
    )
    label = pl.when(~pl.col("sequence").is_in(broken["sequence"].implode())).then("class_id")
    return replace(snapshot, lookups=snapshot.lookups.with_columns(label))


def import_notes(broken: pl.DataFrame, snapshot: Snapshot) -> list[str]:
    names = {system.id: system.name for system in snapshot.rule_systems}
    return [
        f"The rule system {names[system]} is ignored in the import that starts at item {first:,}: "
        "its labels there do not fit the merchants that it gets right in another import."
        for system, first in broken.iter_rows()
        if system in names
    ]


def _change(expected: Expectation) -> NDArray[np.float64]:
    """Nothing for a label that chance explains as well, or whose class is newer than the model."""
    reliability = np.minimum(expected.reliability, MOST_RELIABLE)
    telling = (expected.chance > 0) & (expected.chance < reliability)
    p, r, q = (part[telling] for part in (expected.fit, reliability, expected.chance))
    change = np.zeros(len(telling))
    change[telling] = -np.log(p * r / q + (1 - p) * (1 - r) / (1 - q)) / ALARM
    return change


def _unlike_best(labels: pl.DataFrame, classes: int) -> list[int]:
    """The import that agrees with most answers is the measure: a label fits if it is the same.

    An import that differs from it is broken only if the answers are against it too.
    """
    if labels.is_empty():
        return []
    totals = labels.group_by("first_item").agg(pl.sum("right"))
    best = labels.filter(first_item=totals.sort("right", -pl.col("first_item"))["first_item"][-1])
    shares = best["class_id"].value_counts(normalize=True, name="share")
    pairs = labels.join(best, on="group", suffix="_best").join(shares, on="class_id", how="left")
    expected = Expectation(
        fit=(pairs["class_id"] == pairs["class_id_best"]).to_numpy(),
        reliability=np.full(len(pairs), best["steadiness"].mean() or 0.0),
        chance=pairs["share"].fill_null(0).to_numpy().clip(1 / classes),
    )
    sums = pairs.with_columns(change=_change(expected))
    sums = sums.group_by("first_item").agg(pl.sum("change", "right", "right_best"))
    broken = sums.filter(pl.col("change") >= 1, pl.col("right") < pl.col("right_best"))
    return sorted(broken["first_item"])


def _commonest_labels(index: ItemIndex, column: str, imports: tuple[int, ...]) -> pl.DataFrame:
    """A `class_id` for each `group` in each import, which its `first_item` names.

    `steadiness` is the chance that two of these rows have the same label; null for a single row.
    """
    rows = index.rows.lazy().select("group", index.first_items(imports), class_id=column)
    counts = rows.drop_nulls("class_id").group_by(pl.all()).len().sort("len", "class_id")
    count = pl.col("len").cast(pl.Float64)
    alike = (count * (count - 1)).sum() / (count.sum() * (count.sum() - 1))
    labels = counts.group_by("group", "first_item").agg(pl.last("class_id"), steadiness=alike)
    return labels.fill_nan(None).collect()


def _void(
    index: ItemIndex, voided: Sequence[tuple[str, int]], imports: tuple[int, ...]
) -> ItemIndex:
    rows, first_items = index.rows, index.first_items(imports)
    for column, first in voided:
        rows = rows.with_columns(pl.when(first_items != first).then(column).alias(column))
    return ItemIndex(rows)
