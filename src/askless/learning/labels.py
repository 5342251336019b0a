"""From a model's beliefs to labels. Export, predict, search and the audit all come through here.

A label's `source` says who decided it: `person` if it is a person's answer about that very item or
a correction that reaches it, `rule` if a rule system gave it and it would be another without the
rule systems' labels, and otherwise `model`.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from askless.domain.classes import UNCLASSIFIABLE, ClassNames, class_key, parents_of
from askless.domain.frames import named
from askless.learning.item_index import with_values
from askless.learning.method import FIELD_COLUMNS, SOURCE, Beliefs, Model, Pool
from askless.learning.snapshot import Snapshot

_DECIDERS = pl.Series(["model", "rule"], dtype=SOURCE)
_MOSTLY = 0.5
_SUREST = 0.9999  # only a person's answer is certain, also once confidences are rounded


def decide(
    model: Model,
    rows: pl.DataFrame,
    labels: Sequence[int] | Sequence[str],
    pool: Pool | None = None,
    alternatives: int = 0,
    *,
    parents: Sequence[str] = (),
    with_chances: bool = False,
) -> pl.DataFrame:
    """Each row's `label` (null if it is unclassifiable), `confidence` and `source`.

    `labels` has what each of the model's classes is now called: merged classes share a label, and
    their probabilities add up. If asked for, the next best are in `label_1`, `confidence_1` and
    so on, which are null once the labels run out.

    Given each class's parent, `parent_confidence` is the probability of all the classes under the
    label's parent. `chances` has that of each distinct label, in the order of `labels`.
    """
    distinct: list[Any] = list(dict.fromkeys(labels))
    outcomes = pl.Series([None, *distinct])
    merge = np.equal.outer(labels, distinct).astype(np.float32)
    own_parents = np.array(parents, dtype=object)[merge.argmax(0)] if parents else None
    kind_of_row, runs = model.beliefs(rows, pool)
    kinds = pl.concat(
        _decide(beliefs, merge, outcomes, own_parents, alternatives, with_chances)
        for beliefs in runs
    )
    return kinds.rechunk()[kind_of_row]


def label_items(
    model: Model, pool: Pool, snapshot: Snapshot, items: pl.Series | None, alternatives: int = 0
) -> pl.DataFrame:
    """`item` (ascending), `class_id` and `decide`'s other columns, for some items or for all.

    What is settled about an item itself takes the place of the model's label.
    """
    columns = [system.column for system in snapshot.rule_systems if system.covers_pool]
    columns = ["text", "amount", "shareable", FIELD_COLUMNS, *columns]
    rows = pool.index.rows.select("item", "group", *columns)
    rows = with_lookups(rows if items is None else pool.index.named(items, *columns), snapshot)
    ids = [snapshot.merged.get(info.id, info.id) for info in model.classes]
    parent_of = parents_of(snapshot.classes)
    parents = [parent_of[class_id] for class_id in ids if parent_of]
    labels = decide(model, rows, ids, pool, alternatives, parents=parents)
    labels = labels.rename({"label": "class_id"}).insert_column(0, rows["item"])
    settled = model.settled(rows, snapshot)
    # A rule's label that the item has anyway decides nothing.
    anyway = labels.join(settled.filter(source="rule"), on=["item", "class_id"], how="semi")
    return with_values(labels, settled.join(anyway, on="item", how="anti"))


def delivered(labels: pl.DataFrame, names: ClassNames) -> pl.DataFrame:
    """The columns that a user gets, for labels with a `class_id`, `confidence` and `source`."""
    columns = {
        "predicted_label": named("class_id", names.by_id, otherwise=UNCLASSIFIABLE),
        "confidence": _rounded(pl.col("confidence")),
        "source": pl.col("source"),
    }
    if names.parents:
        # A person's label brings its own parent, which is as sure as the label.
        own = pl.when(pl.col("source") == "person").then("confidence")
        columns["predicted_parent"] = named("class_id", names.parents, otherwise=UNCLASSIFIABLE)
        columns["parent_confidence"] = _rounded(own.otherwise("parent_confidence"))
    return labels.select(**columns)


def current_ids(class_ids: Iterable[int], names: ClassNames) -> list[int]:
    """For each class, the id that stands for it since any merges."""
    return [names.ids[class_key(names.by_id[class_id])] for class_id in class_ids]


def with_lookups(items: pl.DataFrame, snapshot: Snapshot) -> pl.DataFrame:
    """Give every rule system its column of class ids, from the lookups where it has none."""
    for system in snapshot.rule_systems:
        if system.covers_pool and system.column in items:
            continue
        own = snapshot.lookups.filter(pl.col("rule_system") == system.id).drop_nulls("class_id")
        labels = own.group_by("item").agg(pl.col("class_id").min().alias(system.column))
        unasked = pl.lit(None, pl.Int64).alias(system.column)
        items = with_values(items.with_columns(unasked), labels)
    return items


def _rounded(confidence: pl.Expr) -> pl.Expr:
    return confidence.cast(pl.Float64).round(4)


def _decide(
    beliefs: Beliefs,
    merge: NDArray[np.float32],
    outcomes: pl.Series,
    parents: NDArray[np.object_] | None,
    alternatives: int,
    with_chances: bool,
) -> pl.DataFrame:
    """`merge` is classes x labels. Outcome 0 is "unclassifiable", and the labels follow."""
    unclear = np.where(beliefs.unclear > _MOSTLY, beliefs.unclear, 0)
    chances, without_rules = (
        np.column_stack([unclear, part if len(merge) == merge.shape[1] else part @ merge])
        for part in (beliefs.probabilities, beliefs.without_rules)
    )
    kinds, best = np.arange(len(chances)), chances.argmax(1)
    votes = np.where(beliefs.votes >= 0, merge.argmax(1)[beliefs.votes] + 1, -1)
    by_rule = (votes == best[:, None]).any(1) & (without_rules.argmax(1) != best)
    columns = {
        "label": outcomes.gather(best),
        "confidence": _confidence(chances[kinds, best]),
        "source": _DECIDERS.gather(by_rule.astype(np.uint32)),
    }
    if parents is not None:
        parent = np.append(-1, np.unique(parents, return_inverse=True)[1])
        columns["parent_confidence"] = _confidence(
            (chances * (parent == parent[best, None])).sum(1)
        )
    if with_chances:
        columns["chances"] = pl.Series(chances[:, 1:].copy())
    for rank in range(1, alternatives + 1):
        chances[:, 0] = chances[kinds, best] = -1
        best = chances.argmax(1)
        columns[f"label_{rank}"] = outcomes.gather(best)
        columns[f"confidence_{rank}"] = pl.Series(chances[kinds, best].clip(0), dtype=pl.Float64)
    return pl.DataFrame(columns)


def _confidence(chances: NDArray[np.float32]) -> pl.Series:
    return pl.Series(chances.astype(np.float64).clip(max=_SUREST))
