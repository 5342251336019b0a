"""What the cycle needs from a learning method."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from askless.domain.classes import ClassInfo
from askless.domain.project_settings import LearningOptions
from askless.learning.item_index import ItemIndex
from askless.learning.plan import Plan, Ranking
from askless.learning.snapshot import Snapshot

SOURCE = pl.Enum(["model", "rule", "person"])
# A row's further fields are columns named by kind and name, such as "code:mcc" or "text:purpose".
FIELD_COLUMNS = "^(code|text):.*$"


class FeatureSpace(Protocol):
    """One frozen feature version: a text's features never depend on later imports."""

    def encode(self, groups: pl.DataFrame) -> pl.DataFrame:
        """Turn a part of `groups.summarise_groups` into `group` and the method's own columns."""

    def save(self, folder: Path, *, with_encoder: bool = False) -> None:
        """Write the space; with its encoder, the folder works without a network."""


@dataclass(frozen=True)
class Pool:
    """The items, with features for as many of their groups as have been encoded so far.

    `items` has `item` (Int64, ascending, with gaps after an erasure), `group` (UInt64), `text`,
    `amount` (Float64 or null), `shareable` (an external annotator may see it), and
    `RuleSystem.column` for each rule system that covers the pool, and any `FIELD_COLUMNS`.
    """

    items: pl.LazyFrame
    space: FeatureSpace
    features: pl.DataFrame

    @cached_property
    def index(self) -> ItemIndex:
        return ItemIndex(self.items.collect())

    @classmethod
    def of(cls, index: ItemIndex, space: FeatureSpace, features: pl.DataFrame) -> "Pool":
        """For items that are indexed already."""
        pool = cls(index.rows.lazy(), space, features)
        vars(pool)["index"] = index
        return pool


@dataclass(frozen=True)
class Beliefs:
    """About some kinds of row. Rows that a model cannot tell apart are of one kind."""

    probabilities: NDArray[np.float32]  # kinds x classes; all zero if it has nothing to go by
    without_rules: NDArray[np.float32]  # the same, had the `votes` not been given
    votes: NDArray[np.int64]  # kinds x rule systems: the position of the class given, or -1
    unclear: NDArray[np.float32]  # the chance that nobody can tell the class


@dataclass(frozen=True)
class Expectation:
    """Three probabilities for each label that a rule system has given."""

    fit: NDArray[np.floating]  # that this label fits its row
    reliability: NDArray[np.floating]  # that a label does; 0 where the model knows too little
    chance: NDArray[np.floating]  # that this label fits a row drawn at random


@dataclass(frozen=True)
class Grounds:
    """What speaks for a label of each row. It holds no other row's text."""

    # By `text`, `amount`, each of the model's `fields`, each rule system's column and any
    # `feedback`: its share of what speaks for the label. A row's add up to 1 at most.
    shares: dict[str, NDArray[np.float32]]
    # Answers about the row's own group. None where the method keeps no count.
    answers_for: NDArray[np.int64] | None = None
    answers_against: NDArray[np.int64] | None = None


class Model(Protocol):
    @property
    def classes(self) -> tuple[ClassInfo, ...]: ...

    @property
    def fields(self) -> Sequence[str]:
        """The `FIELD_COLUMNS` that it has learned from."""

    def predict(self, rows: pl.DataFrame) -> NDArray[np.float32]:
        """Probabilities, rows x classes, from `text`, `amount`, any `fields` and rule columns.

        Without rule columns this is the model alone.
        """

    def beliefs(
        self, rows: pl.DataFrame, pool: Pool | None = None
    ) -> tuple[NDArray[np.uint32], Iterator[Beliefs]]:
        """Each row's kind, and the beliefs about one run of kinds after another.

        `rows` are as for `predict`. Those of a pool have `group`, and its features serve them.
        """

    def expects(self, rows: pl.DataFrame, column: str, meant: NDArray[np.bool_]) -> Expectation:
        """What speaks for and against the labels of the rule system that has this column.

        `rows` have `group` and no rule column. `meant` (rows x classes) marks each label's classes.
        """

    def gain_from(self, rows: pl.DataFrame, column: str) -> NDArray[np.float32]:
        """By how much the source with this column would raise each label's chance of being right.

        It is 0 where the source is not worth asking. `rows` are as for `predict`, with the
        columns of the sources that have been asked already.
        """

    def familiarity(self, groups: pl.Series) -> pl.DataFrame:
        """For each group, whether an answer or a source made it `known`, and its `answers`.

        `by_wording` says that a row's exact text is read, and not only its group.
        """

    def amount_key(self, amount: float | None) -> Hashable:
        """Amounts with one key get the same beliefs."""

    def grounds(self, rows: pl.DataFrame, meant: NDArray[np.bool_]) -> Grounds:
        """`rows` are as for `predict`. `meant` (rows x classes) marks each label's classes."""

    def settled(self, rows: pl.DataFrame, snapshot: Snapshot) -> pl.DataFrame:
        """The labels that the method takes from evidence about the items themselves.

        Columns: `item`, `class_id` (null if unclassifiable), `confidence` and `source`.
        """

    def save(self, folder: Path) -> None:
        """Write what was fitted, but not the feature space."""


class Method(Protocol):
    """A module with these functions. Each is pure: chance comes from `options.seed`."""

    def build_space(
        self, items: pl.LazyFrame, classes: Sequence[ClassInfo], options: LearningOptions
    ) -> FeatureSpace: ...

    def load_space(self, folder: Path) -> FeatureSpace: ...

    def fit(self, pool: Pool, snapshot: Snapshot) -> Model: ...

    def load_model(self, folder: Path, space: FeatureSpace) -> Model: ...

    def rank(self, model: Model, pool: Pool, snapshot: Snapshot) -> Ranking: ...

    def route(self, ranking: Ranking, snapshot: Snapshot) -> Plan: ...


def method_named(name: str) -> Method:
    """Imported on first use, because the methods load torch."""
    return cast(Method, import_module(f"askless.learning.{name}"))
