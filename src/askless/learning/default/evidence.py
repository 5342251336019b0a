"""What is known about groups and items, gathered from the snapshot and the pool's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from askless.domain.classes import ClassInfo
from askless.domain.frames import places_of
from askless.learning.default.fields import exact_texts, magnitudes
from askless.learning.item_index import ItemIndex
from askless.learning.labels import with_lookups
from askless.learning.method import FIELD_COLUMNS, Pool
from askless.learning.snapshot import Snapshot

ABSTAINED = -1
EXCEPTIONS = pl.Schema({"group": pl.UInt64, "exact": pl.UInt32})


@dataclass(frozen=True)
class Memory:
    """What a model keeps about the groups with evidence or several rows. Labels are positions.

    `groups` has `rows`, `known` (there is evidence), `unclear` (the share of its answers that
    cannot tell; null without any), `contested` (its evidence differs from text to text), each
    source's commonest label, and where there is feedback a `claim` with its chance, `claim_q`.
    `exceptions` has the `exact` texts whose commonest label is another than their group's.
    `tallies` has how many `answers` gave each `group` each `vote`.
    """

    groups: pl.DataFrame
    exceptions: pl.DataFrame
    tallies: pl.DataFrame

    def recall(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Add the columns of `groups`. A row without a label takes its text's, or its group's."""
        facts = self.about(rows["group"]).drop("group")
        if len(self.exceptions) and facts["contested"].any():
            keys = rows.select("group", exact_texts(rows["text"]))
            by_text = keys.join(self.exceptions, keys.columns, "left", maintain_order="left")
            rows = _filled(rows, by_text.drop(keys.columns))
        return _filled(rows, facts)

    def about(self, groups: pl.Series) -> pl.DataFrame:
        """A line of `groups` for each of these, all null for one that is unknown."""
        keys, lines = self._by_id
        places = np.searchsorted(keys[:-1], wanted := groups.to_numpy())
        return lines[np.where(keys[places] == wanted, places, len(keys) - 1)]

    def contested(self, groups: pl.Series) -> pl.Series:
        return groups.is_in(self._contested).alias("contested")

    @cached_property
    def _contested(self) -> pl.Series:
        return self.groups.filter("contested")["group"].implode()

    @cached_property
    def _by_id(self) -> tuple[NDArray[np.uint64], pl.DataFrame]:
        """The groups in the order of their ids, with their `answers`, and then a line of nulls."""
        answers = self.tallies.group_by("group").agg(pl.sum("answers"))
        lines = self.groups.join(answers, "group", "left").sort("group")
        lines = pl.concat([lines, lines.clear(1)], rechunk=True)
        return lines["group"].fill_null(0).to_numpy(), lines


def tally(answers: pl.DataFrame) -> pl.DataFrame:
    """`Memory.tallies`, from a `group` and a `belief` for each answer."""
    votes = answers.group_by("group", vote=pl.col("belief").arr.arg_max())
    return votes.len("answers").sort("group", "vote")


def position_of(class_id: pl.Expr, classes: Sequence[ClassInfo]) -> pl.Expr:
    """A class's place in `classes`; null for an id that is not among them."""
    places = {info.id: place for place, info in enumerate(classes)}
    return class_id.cast(pl.Int64).replace_strict(places, default=None, return_dtype=pl.Int32)


def rows_of(items: pl.Series, pool: Pool, snapshot: Snapshot) -> pl.DataFrame:
    """The items that are in the pool, in order, with their fields and their own sources' labels."""
    rows = pool.index.named(items, "text", magnitudes(pl.col("amount")), FIELD_COLUMNS, "^rule_.*$")
    votes = [position_of(pl.col(s.column), snapshot.classes) for s in snapshot.rule_systems]
    rows = with_lookups(rows, snapshot)
    return rows.select("item", "group", "text", "magnitude", FIELD_COLUMNS, *votes)


def varied_fields(index: ItemIndex) -> list[str]:
    """The pool's field columns, but for those that are the same in every row."""
    columns = index.rows.select(FIELD_COLUMNS)
    return sorted(cells.name for cells in columns if cells.ne_missing(cells.first()).any())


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
            labels = looked_up.filter(pl.col("rule_system") == system.id).lazy()
            votes = commonest(groups, labels.select("group", _vote("class_id", snapshot.classes)))
        groups = groups.with_columns(votes.alias(system.column))
    return groups.drop("shareable")


def exceptions_in(columns: dict[str, ItemIndex], classes: Sequence[ClassInfo]) -> pl.DataFrame:
    """`Memory.exceptions`, from each column of class ids and the rows that have it."""
    table = EXCEPTIONS.to_frame()
    for column, index in columns.items():
        found = index.once(_exceptions, column, classes)
        table = table.join(found, EXCEPTIONS.names(), "full", coalesce=True)
    return table.sort(EXCEPTIONS.names())


def commonest(keys: pl.DataFrame, votes: pl.LazyFrame, by: Sequence[str] = ("group",)) -> pl.Series:
    """For each line of `keys`, the commonest `vote`. A class goes before any number of nulls."""
    counts = votes.group_by(*by, "vote").len()
    ranked = counts.sort(pl.col("vote").is_not_null(), "len", "vote", descending=True)
    firsts = ranked.unique(by, keep="first").select(*by, pl.col("vote").fill_null(ABSTAINED))
    return keys.lazy().join(firsts, by, "left", maintain_order="left").collect()["vote"]


def features_for(pool: Pool, groups: pl.Series) -> pl.DataFrame:
    """A line of features for each of the groups, which must have been encoded."""
    # Gathering from all the features at once would first copy them into one piece.
    wanted = pool.features.filter(pl.col("group").is_in(groups.implode()))
    return wanted[places_of(groups, wanted["group"])]


def is_encoded(pool: Pool) -> pl.Expr:
    return pl.col("group").is_in(pool.features["group"].implode())


def _vote(column: str, classes: Sequence[ClassInfo]) -> pl.Expr:
    return position_of(pl.col(column), classes).alias("vote")


def _votes_in_pool(index: ItemIndex, column: str, classes: Sequence[ClassInfo]) -> pl.Series:
    return commonest(index.groups, index.rows.lazy().select("group", _vote(column, classes)))


def _exceptions(index: ItemIndex, column: str, classes: Sequence[ClassInfo]) -> pl.DataFrame:
    """A text that comes once is not expected again, and so is no exception."""
    usual = index.groups.select("group", usual=index.once(_votes_in_pool, column, classes))
    mixed = index.rows.lazy().group_by("group").agg(mixed=pl.min(column) != pl.max(column))
    mixed_groups = mixed.filter("mixed").collect()["group"].implode()
    rows = index.rows.lazy().filter(pl.col("group").is_in(mixed_groups)).drop_nulls(column)
    rows = rows.select("group", "text", _vote(column, classes))
    texts = rows.group_by("group", "text").len().filter(pl.col("len") > 1).collect()
    texts = texts.with_columns(commonest(texts, rows, ("group", "text"))).join(usual, "group")
    texts = texts.filter(pl.col("vote") != pl.col("usual")).sort("len", "text")
    found = texts.select("group", exact_texts(texts["text"]), pl.col("vote").alias(column))
    return found.unique(EXCEPTIONS.names(), keep="last")


def _filled(rows: pl.DataFrame, facts: pl.DataFrame) -> pl.DataFrame:
    """Add the facts, line for line. What the rows have already stands."""
    own = {cells.name: cells for cells in rows}
    for cells in facts:
        given = own.get(cells.name)
        own[cells.name] = cells if given is None else given.zip_with(given.is_not_null(), cells)
    return pl.DataFrame(own)
