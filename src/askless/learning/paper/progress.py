"""How far the cycle has come, and what is known of the rows that it chose."""

from dataclasses import asdict, dataclass, field
from typing import Any

import polars as pl

from askless.learning.method import Pool
from askless.learning.plan import Plan
from askless.learning.snapshot import PRECEDENCE, RuleSystem, Snapshot

_MEMO_KEY = "paper"


@dataclass(frozen=True)
class Progress:
    """What the evidence cannot show: taking a free rule label leaves no trace in it."""

    chosen: int = 0  # rows so far
    accepted: list[int] = field(default_factory=list)  # items that take the rule system's label
    batch: list[int] = field(default_factory=list)  # the latest batch's items
    may_follow_up: bool = False  # its rows that end up without a label still go to people

    @classmethod
    def of(cls, holder: Snapshot | Plan) -> "Progress":
        return cls(**holder.memo.get(_MEMO_KEY, {}))

    def memo(self) -> dict[str, Any]:
        return {_MEMO_KEY: asdict(self)}


def next_batch_size(snapshot: Snapshot) -> int:
    """Zero once the last batch has been chosen."""
    options, chosen = snapshot.options, Progress.of(snapshot).chosen
    if needs_first_rows(snapshot):
        return options.paper.first_rows - chosen
    left = options.paper.first_rows + options.paper.batches * options.batch_size - chosen
    return max(0, min(options.batch_size, left))


def needs_first_rows(snapshot: Snapshot) -> bool:
    return Progress.of(snapshot).chosen < snapshot.options.paper.first_rows


def needs_people(snapshot: Snapshot) -> bool:
    return snapshot.options.paper.scenario != "full-wsa" or needs_first_rows(snapshot)


def rule_system_of(snapshot: Snapshot) -> RuleSystem | None:
    """The paper has one rule system: the first, preferring one that can label new rows."""
    if snapshot.options.paper.scenario == "full-human":
        return None
    return min(snapshot.rule_systems, key=lambda s: (s.imported_labels, s.id), default=None)


def learning_answers(snapshot: Snapshot) -> pl.DataFrame:
    """Each item's last word from a person."""
    answers = snapshot.answers.filter(pl.col("purpose") != "audit")
    ordered = answers.sort(*PRECEDENCE, "sequence")
    return ordered.unique("item", keep="last").select("item", "kind", person="class_id")


def with_evidence(items: pl.LazyFrame, snapshot: Snapshot) -> pl.DataFrame:
    """`item`, `text` and `shareable`, in order, with what is known of each.

    `kind` and `person` are a person's answer, `rule` is the rule system's class, `looked_up` tells
    its abstention from not having asked, and `accepted` says that its label is taken.
    """
    system = rule_system_of(snapshot)
    if system is not None and system.covers_pool:
        rows = items.with_columns(rule=pl.col(system.column).cast(pl.Int64), looked_up=True)
    else:
        lookups = snapshot.lookups.filter(
            pl.col("rule_system").is_in([system.id] if system else [])
        )
        latest = lookups.sort("sequence").unique("item", keep="last")
        known = latest.select("item", rule="class_id", looked_up=True)
        rows = items.join(known.lazy(), on="item", how="left")
    accepted = pl.col("item").is_in(Progress.of(snapshot).accepted) & pl.col("rule").is_not_null()
    return (
        rows.select("item", "text", "shareable", "rule", pl.col("looked_up").fill_null(False))
        .join(learning_answers(snapshot).lazy(), on="item", how="left")
        .with_columns(accepted=accepted)
        .sort("item")
        .collect()
    )


def chosen_items(snapshot: Snapshot) -> pl.Expr:
    """True for the items that have been through the cycle, or are in it now."""
    progress = Progress.of(snapshot)
    answered = learning_answers(snapshot)["item"].to_list()
    return pl.col("item").is_in([*answered, *progress.accepted, *progress.batch])


def is_under_way(snapshot: Snapshot) -> bool:
    """Whether answers or lookups of the latest batch are still to come."""
    present = [annotator.id for annotator in snapshot.annotators if annotator.available]
    tasks = snapshot.open_tasks.filter(
        pl.col("purpose") != "audit", pl.col("annotator").is_in(present)
    )
    awaited = pl.concat([tasks["item"], snapshot.open_lookups["item"]])
    return bool(awaited.is_in(Progress.of(snapshot).batch).any())


def follow_ups(pool: Pool, snapshot: Snapshot) -> pl.DataFrame:
    """The batch's rows that still need a person: the rule abstained, or the task was withdrawn."""
    progress = Progress.of(snapshot)
    batch = pool.items.filter(
        pl.col("item").is_in(progress.batch if progress.may_follow_up else [])
    )
    return with_evidence(batch, snapshot).filter(pl.col("kind").is_null(), ~pl.col("accepted"))
