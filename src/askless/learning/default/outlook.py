"""The groups that a round looks at, and what the model believes about them.

They are a bounded, weighted sample, so that the cost of a round does not grow with the pool.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from torch import Tensor

from askless.learning import people
from askless.learning.default.evidence import group_table, with_group_facts
from askless.learning.default.model import Fitted, unclear
from askless.learning.default.tensors import floats, impurity
from askless.learning.hashing import hash_items
from askless.learning.method import Pool
from askless.learning.snapshot import Snapshot

IN_VIEW = 4000
MOST_SKIPS = 3
SKIP_APPEAL = 0.25
HIDDEN_MINORITY = 0.05  # the impurity that any group of several rows may have, until it is asked


@dataclass(frozen=True)
class Outlook:
    """Each tensor has a line for each line of `groups`."""

    groups: pl.DataFrame  # as `progress` gives them, with the number that each `stands_for`
    beliefs: Tensor
    appeal: Tensor  # falls where people have skipped, or could not tell

    def column(self, expression: str | pl.Expr) -> Tensor:
        return floats(self.groups.select(expression).to_series())

    def doubt(self) -> Tensor:
        """The beliefs' impurity, which one agreeing answer cannot remove from a heavy group."""
        least = self.column(HIDDEN_MINORITY * (pl.col("rows") > 1) / (1 + pl.col("answered")))
        return impurity(self.beliefs).maximum(least)


def progress(pool: Pool, snapshot: Snapshot, crowd: people.Crowd) -> pl.DataFrame:
    """The group table, with each group's rows that are `answered`, `skipped` or `open`.

    A group is `askable` while it has a row that someone present may be asked about.
    """
    visible = pl.col("shareable") if only_outsiders(snapshot) else pl.col("item") >= 0
    is_in = pl.col("item").is_in
    asked = pool.index.named(asked_items(snapshot), "shareable").group_by("group")
    counts = asked.agg(
        answered=is_in(crowd.labels["item"].implode()).sum(),
        skipped=is_in(crowd.passed["item"].implode()).sum(),
        open=is_in(snapshot.open_tasks["item"].implode()).sum(),
        used=visible.sum(),
    )
    shown = pool.index.groups["shareable" if only_outsiders(snapshot) else "rows"]
    groups = group_table(pool, snapshot).with_columns(visible=shown)
    groups = groups.join(counts, on="group", how="left", maintain_order="left")
    groups = groups.with_columns(pl.col("answered", "skipped", "open", "used").fill_null(0))
    patient = pl.col("skipped") < MOST_SKIPS + pl.col("answered")
    return groups.with_columns(askable=(pl.col("used") < pl.col("visible")) & patient)


def look_at(groups: pl.DataFrame, model: Fitted, pool: Pool, snapshot: Snapshot) -> Outlook:
    groups = _sample(groups, snapshot)
    votes = [column for column in model.rule_columns if column in groups]
    table = with_group_facts(groups.select("group", *votes), model.known)
    scores = model.scores(groups["group"], groups, pool)
    priors = model.blend.beliefs(model.clues(table, scores))
    appeal = (1 - unclear(table, scores)).square() * SKIP_APPEAL ** floats(groups["skipped"])
    return Outlook(groups, model.repeats.update(priors, table, model.answers), appeal)


def asked_items(snapshot: Snapshot) -> pl.Series:
    return pl.concat([snapshot.answers["item"], snapshot.open_tasks["item"]])


def only_outsiders(snapshot: Snapshot) -> bool:
    present = [annotator for annotator in snapshot.annotators if annotator.available]
    return bool(present) and all(annotator.external for annotator in present)


def draws(groups: pl.Series, snapshot: Snapshot, use: str) -> np.ndarray:
    """Uniform in (0, 1], and new whenever there is new evidence."""
    evidence = f"{use}:{snapshot.answers.height}:{snapshot.lookups.height}"
    return (hash_items(groups, snapshot.options.seed, evidence).astype(np.float64) + 1) / 2.0**64


def _sample(groups: pl.DataFrame, snapshot: Snapshot) -> pl.DataFrame:
    """Priority sampling: heavy groups are always in, and `stands_for` makes sums unbiased."""
    size = min(max(IN_VIEW, 4 * snapshot.options.batch_size), 2 * IN_VIEW)
    if groups.height <= size:
        return groups.with_columns(stands_for=pl.lit(1.0))
    # The last few askable groups must not be crowded out by the others.
    boost = max(groups.height / max(int(groups["askable"].sum()), 1), 1)
    weight = pl.col("rows") * pl.when("askable").then(boost).otherwise(1.0)
    chance = pl.Series(draws(groups["group"], snapshot, "view"))
    ranked = groups.with_columns(priority=weight / chance).top_k(size + 1, by="priority")
    threshold = pl.col("priority").min()
    sampled = ranked.with_columns(stands_for=(threshold / weight).clip(lower_bound=1))
    return sampled.filter(pl.col("priority") > threshold).sort("rows", "group", descending=True)
