"""What is known about each group, gathered from the snapshot and the pool's rule columns."""

from collections.abc import Sequence

import polars as pl

from askless.domain.classes import ClassInfo
from askless.domain.frames import places_of
from askless.learning.default.repeats import sizes, variants
from askless.learning.item_index import ItemIndex
from askless.learning.labels import with_lookups
from askless.learning.method import Pool
from askless.learning.snapshot import Snapshot

ABSTAINED = -1


def position_of(class_id: pl.Expr, classes: Sequence[ClassInfo]) -> pl.Expr:
    """A class's place in `classes`; null for an id that is not among them."""
    places = {info.id: place for place, info in enumerate(classes)}
    return class_id.cast(pl.Int64).replace_strict(places, default=None, return_dtype=pl.Int32)


def answered_items(pool: Pool, snapshot: Snapshot) -> pl.DataFrame:
    """The answered items with their particulars and their own rule labels, as positions."""
    items = pool.index.named(snapshot.answers["item"], "text", "amount", "^rule_.*$")
    items = with_lookups(items, snapshot)
    votes = [position_of(pl.col(s.column), snapshot.classes) for s in snapshot.rule_systems]
    particulars = {"variant": variants(items["text"]), "size": sizes(items["amount"])}
    return items.select("item", "group", *votes, **particulars)


def group_table(pool: Pool, snapshot: Snapshot) -> pl.DataFrame:
    """`group`, `rows`, and each rule system's commonest label, as a position; heaviest first.

    The label is null where the rule system has not been asked, and ABSTAINED where it gave none.
    """
    groups = pool.index.groups
    looked_up = snapshot.lookups.join(pool.index.named(snapshot.lookups["item"]), on="item")
    for system in snapshot.rule_systems:
        if system.covers_pool:
            votes = pool.index.once(_votes_in_pool, system.column, snapshot.classes)
        else:
            labels = looked_up.filter(pl.col("rule_system") == system.id)
            votes = _votes(groups, labels.lazy(), snapshot.classes)
        groups = groups.with_columns(votes.alias(system.column))
    return groups.drop("shareable")


def _votes_in_pool(index: ItemIndex, column: str, classes: Sequence[ClassInfo]) -> pl.Series:
    return _votes(index.groups, index.rows.lazy().select("group", class_id=column), classes)


def _votes(groups: pl.DataFrame, labels: pl.LazyFrame, classes: Sequence[ClassInfo]) -> pl.Series:
    counts = labels.group_by("group", "class_id").len()
    counts = counts.with_columns(vote=position_of(pl.col("class_id"), classes))
    ranked = counts.sort(pl.col("vote").is_not_null(), "len", "vote", descending=True)
    commonest = ranked.unique("group", keep="first").select(
        "group", pl.col("vote").fill_null(ABSTAINED)
    )
    return groups.lazy().join(commonest, "group", "left", maintain_order="left").collect()["vote"]


def features_for(pool: Pool, groups: pl.Series) -> pl.DataFrame:
    """The features of those groups that have some, in the order given."""
    # Gathering from all the features at once would first copy them into one piece.
    wanted = pool.features.filter(pl.col("group").is_in(groups.implode()))
    return wanted[places_of(groups.unique(maintain_order=True), wanted["group"]).drop_nulls()]


def with_group_facts(rows: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """Add the columns of `known`; a row without a rule's label takes its group's."""
    known = known.filter(pl.col("group").is_in(rows["group"].implode()))
    joined = rows.join(known, on="group", how="left", maintain_order="left")
    both = [column for column in known.columns if column in rows and column != "group"]
    filled = joined.with_columns(pl.coalesce(column, f"{column}_right") for column in both)
    return filled.drop(f"{column}_right" for column in both)


def with_features(table: pl.DataFrame, pool: Pool) -> pl.DataFrame:
    """The lines whose group has been encoded."""
    return table.filter(pl.col("group").is_in(pool.features["group"].implode()))
