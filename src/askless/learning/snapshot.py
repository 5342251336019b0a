"""Everything that a round may know. Money is in millionths; items are numbered from zero."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from askless.domain.classes import ClassInfo
from askless.domain.project_settings import LearningOptions

# Answers in force: those that were undone or corrected by their own author are left out.
ANSWERS = pl.Schema(
    {
        "sequence": pl.Int64,
        "item": pl.Int64,
        "annotator": pl.Int64,
        "worker": pl.String,  # empty where the annotator named none
        "kind": pl.String,  # class, skip or cannot_tell
        "class_id": pl.Int64,  # null unless the kind is class
        "purpose": pl.String,  # the task's, or "correction" for an expert's own correction
        "price": pl.Int64,
    }
)
LOOKUPS = pl.Schema(
    {
        "sequence": pl.Int64,
        "item": pl.Int64,
        "rule_system": pl.Int64,
        "class_id": pl.Int64,  # null where the rule system abstained
    }
)
OPEN_TASKS = pl.Schema(
    {"item": pl.Int64, "annotator": pl.Int64, "purpose": pl.String, "price": pl.Int64}
)
OPEN_LOOKUPS = pl.Schema({"item": pl.Int64, "rule_system": pl.Int64})

FEEDBACK = "(feedback)"  # the name of the annotator that stands for all feedback

IS_ANSWER = pl.col("kind") != "skip"
IS_CORRECTION = pl.col("purpose") == "correction"
IMPORTED = "imported"  # the worker of a trusted label that came in a file
IS_IMPORTED = IS_CORRECTION & (pl.col("worker") == IMPORTED)
IS_FEEDBACK = pl.col("purpose") == "feedback"  # among the store's answers
# Sorted by these and then by time, an item's last line is the one that stands.
PRECEDENCE = (IS_ANSWER, IS_CORRECTION)


@dataclass(frozen=True)
class Annotator:
    id: int
    name: str
    price: int
    expert: bool = False
    external: bool = False  # may see shareable items only
    available: bool = True  # false while absent or switched off: route nothing new to them


@dataclass(frozen=True)
class RuleSystem:
    id: int
    name: str
    price: int
    covers_pool: bool = False  # its labels are a column of the pool, and need no lookup
    imported_labels: bool = False  # labels that came with the rows; new rows have none
    external: bool = False  # outside the bank, and so asked about shareable items only

    @property
    def column(self) -> str:
        """The column that holds this rule system's class ids, null where it abstains."""
        return f"rule_{self.id}"


@dataclass(frozen=True)
class Snapshot:
    options: LearningOptions
    classes: tuple[ClassInfo, ...]  # evidence for a merged class carries the id it merged into
    annotators: tuple[Annotator, ...]
    rule_systems: tuple[RuleSystem, ...]
    budget: int
    committed: int = 0  # spent, or reserved for open tasks and lookups
    allowance: int | None = None  # what each month adds to the budget, if it renews
    new_from: int = 0  # money goes to the accuracy of the items from this one on
    reviews: tuple[int, ...] = ()  # items that an admin sent to review, and that still wait
    round: int = 0
    imports: tuple[int, ...] = (0,)  # the first item of each import
    items: int = 0  # how many the pool has; the audit watches it for changes
    merged: dict[int, int] = field(default_factory=dict)  # class ids, to those they merged into
    suspended: frozenset[int] = frozenset()  # rule systems that no longer behave as measured
    # By rule system: the items of the imports that lack its column.
    uncovered: dict[int, list[range]] = field(default_factory=dict)
    answers: pl.DataFrame = field(default_factory=ANSWERS.to_frame)
    # Customers' and clerks' own corrections. Their `worker` stands for the item's account.
    feedback: pl.DataFrame = field(default_factory=ANSWERS.to_frame)
    lookups: pl.DataFrame = field(default_factory=LOOKUPS.to_frame)
    open_tasks: pl.DataFrame = field(default_factory=OPEN_TASKS.to_frame)
    open_lookups: pl.DataFrame = field(default_factory=OPEN_LOOKUPS.to_frame)
    memo: dict[str, Any] = field(default_factory=dict)  # the last plan's memo

    @property
    def money_left(self) -> int:
        return self.budget - self.committed

    def with_only(self, rule_systems: Collection[int]) -> "Snapshot":
        return replace(
            self,
            rule_systems=tuple(system for system in self.rule_systems if system.id in rule_systems),
            lookups=self.lookups.filter(pl.col("rule_system").is_in(list(rule_systems))),
        )
