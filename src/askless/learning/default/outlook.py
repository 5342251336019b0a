"""The rows that a round looks at, and what the model believes about them.

They are a bounded, weighted sample, so that the cost of a round does not grow with the pool.
"""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import polars as pl
import torch
from torch import Tensor

from askless.learning import people
from askless.learning.default import constants
from askless.learning.default.evidence import group_table, rows_of
from askless.learning.default.model import Fitted
from askless.learning.default.tensors import floats, impurity
from askless.learning.hashing import hash_items
from askless.learning.item_index import ItemIndex
from askless.learning.method import Pool
from askless.learning.snapshot import Snapshot

_TRIES_FOR_A_NEW_TEXT = 8  # for each row of the group that has been asked
Number = TypeVar("Number", float, Tensor)


@dataclass(frozen=True)
class Outlook:
    """Each tensor has a line for each of the `rows`, which have the columns of their groups.

    A group is shown by some `parts` of its rows, and `stands_for` as many groups of the pool.
    """

    rows: pl.DataFrame
    beliefs: Tensor
    appeal: Tensor  # falls where people have skipped, or could not tell

    def column(self, expression: str | pl.Expr) -> Tensor:
        return floats(self.rows.select(expression).to_series())

    def unanswered(self) -> Tensor:
        """The rows of its own group that each line stands for."""
        return self.column((pl.col("rows") - pl.col("answered")) / pl.col("parts"))

    def doubt(self) -> Tensor:
        """The beliefs' impurity, which one agreeing answer cannot remove from a heavy group."""
        hidden = constants.HIDDEN_MINORITY * (pl.col("rows") > 1) / (1 + pl.col("answered"))
        return impurity(self.beliefs).maximum(self.column(hidden))


def progress(pool: Pool, snapshot: Snapshot, crowd: people.Crowd) -> pl.DataFrame:
    """The group table, with each group's rows that are `answered`, `skipped` or `open`.

    A group is `askable` while it has a row that someone present may be asked about. Each of its
    rows has a `stake`, which is 1 unless accuracy is weighed by money or only new rows count.
    """
    limits = snapshot.new_from, _only_outsiders(snapshot)
    is_in = pl.col("item").is_in
    asked = pool.index.named(asked_items(snapshot), "shareable").group_by("group")
    counts = asked.agg(
        answered=is_in(crowd.labels["item"].implode()).sum(),
        skipped=is_in(crowd.passed["item"].implode()).sum(),
        open=is_in(snapshot.open_tasks["item"].implode()).sum(),
        used=_is_visible(*limits).sum(),
    )
    stakes = pool.index.once(_stakes, *limits, snapshot.options.weigh == "money")
    groups = group_table(pool, snapshot).hstack(stakes)
    groups = groups.join(counts, on="group", how="left", maintain_order="left")
    groups = groups.with_columns(pl.col("answered", "skipped", "open", "used").fill_null(0))
    patient = pl.col("skipped") < constants.MOST_SKIPS + pl.col("answered")
    return groups.with_columns(askable=(pl.col("used") < pl.col("visible")) & patient)


def look_at(groups: pl.DataFrame, model: Fitted, pool: Pool, snapshot: Snapshot) -> Outlook:
    # One row shows a group, unless the model can tell its rows apart by more than their amounts.
    share = constants.IN_VIEW / 2 / max(pool.index.rows.height, 1)
    groups = _sample(groups, snapshot)
    varied = model.memory.contested(groups["group"]) | bool(model.fields)
    parts = pl.when(varied).then((pl.col("rows") * min(share, 1)).ceil()).otherwise(1)
    groups = groups.with_columns(parts=parts.cast(pl.Int64))
    drawn = _draw_rows(groups, pool, snapshot)
    own = rows_of(drawn["item"], pool, snapshot).select("item", "magnitude", *model.fields)
    rows = drawn.join(own, on="item", maintain_order="left")
    rows = rows.join(groups, on="group", maintain_order="left")
    rows = rows.with_columns(pl.col("askable") & ~pl.col("closed"))
    runs = list(model.scores(rows.with_columns(model.wording(rows)), rows, pool))
    beliefs = torch.cat([model.probabilities(*run, model.sources) for run in runs])
    clear = 1 - torch.cat([model.unclear(*run) for run in runs])
    return Outlook(rows, beliefs, clear.square() * appeal_after(floats(rows["skipped"])))


def appeal_after(skips: Number) -> Number:
    return 1 / (1 + skips) ** 2


def asked_items(snapshot: Snapshot) -> pl.Series:
    return pl.concat([snapshot.answers["item"], snapshot.open_tasks["item"]])


def _only_outsiders(snapshot: Snapshot) -> bool:
    present = [annotator for annotator in snapshot.annotators if annotator.available]
    return bool(present) and all(annotator.external for annotator in present)


def draws(keys: pl.Series, snapshot: Snapshot, use: str) -> np.ndarray:
    """Uniform in (0, 1], and new whenever there is new evidence."""
    evidence = f"{use}:{snapshot.answers.height}:{snapshot.lookups.height}"
    return (hash_items(keys, snapshot.options.seed, evidence).astype(np.float64) + 1) / 2.0**64


def _is_visible(new_from: int, to_outsiders: bool) -> pl.Expr:
    return (pl.col("item") >= new_from) & (pl.col("shareable") | (not to_outsiders))


def _stakes(index: ItemIndex, new_from: int, to_outsiders: bool, by_money: bool) -> pl.DataFrame:
    """Each group's `visible` rows, and their mean `stake`. An average row's money counts 1."""
    size = pl.col("amount").abs() if by_money else pl.col("item") * 0 + 1.0
    size = pl.when(size.is_finite()).then(size)
    stake = (size / size.mean()).fill_nan(None).fill_null(1.0) * (pl.col("item") >= new_from)
    rows = index.rows.lazy().select(
        "group", stake=stake, visible=_is_visible(new_from, to_outsiders)
    )
    sums = rows.group_by("group").agg(pl.mean("stake"), pl.sum("visible")).collect()
    return index.groups.join(sums, "group", "left", maintain_order="left").select(
        "stake", "visible"
    )


def _sample(groups: pl.DataFrame, snapshot: Snapshot) -> pl.DataFrame:
    """Priority sampling: heavy groups are always in, and `stands_for` makes sums unbiased."""
    size = min(max(constants.IN_VIEW, 4 * snapshot.options.batch_size), 2 * constants.IN_VIEW)
    if groups.height <= size:
        return groups.with_columns(stands_for=pl.lit(1.0))
    # The last few askable groups must not be crowded out by the others.
    boost = max(groups.height / max(int(groups["askable"].sum()), 1), 1)
    weight = pl.col("rows") * pl.when("askable").then(boost * pl.col("stake") + 1e-6).otherwise(1.0)
    chance = pl.Series(draws(groups["group"], snapshot, "view"))
    ranked = groups.with_columns(priority=weight / chance).top_k(size + 1, by="priority")
    threshold = pl.col("priority").min()
    sampled = ranked.with_columns(stands_for=(threshold / weight).clip(lower_bound=1))
    return sampled.filter(pl.col("priority") > threshold).sort("rows", "group", descending=True)


def _draw_rows(groups: pl.DataFrame, pool: Pool, snapshot: Snapshot) -> pl.DataFrame:
    """Random rows of each group. Those that are `closed` to a task come last, and before them
    those whose text has been asked.
    """
    asked = pool.index.named(asked_items(snapshot), "text")
    tries = groups["parts"] + _TRIES_FOR_A_NEW_TEXT * groups["used"]
    rows = pool.index.drawn(
        groups["group"], tries.to_numpy(), snapshot.options.seed, snapshot.new_from
    )
    hidden = ~_is_visible(snapshot.new_from, _only_outsiders(snapshot))
    rows = rows.with_columns(closed=pl.col("item").is_in(asked["item"].implode()) | hidden)
    known = pl.col("text").is_in(asked["text"].implode())
    rows = rows.sort("closed", ~pl.col("shareable"), known, maintain_order=True)
    rows = rows.join(groups.select("group", "parts"), on="group", maintain_order="left")
    return rows.filter(pl.int_range(pl.len()).over("group") < pl.col("parts")).drop("parts")
