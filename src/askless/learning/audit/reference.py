"""Whose word the labels are measured against, and which answers overrule a model."""

from collections.abc import Sequence

import polars as pl

from askless.learning.audit.blinding import IS_AUDIT, marked
from askless.learning.audit.state import AuditState
from askless.learning.item_index import with_values
from askless.learning.method import SOURCE
from askless.learning.people.standing import by_expert, shown_worse, unblocked
from askless.learning.snapshot import IS_ANSWER, IS_CORRECTION, PRECEDENCE, Annotator, Snapshot


def most_trusted(annotators: Sequence[Annotator], workers: pl.DataFrame) -> list[Annotator]:
    """The experts; failing them, the dearest of those who have not been shown to be worse."""
    # Built-in annotators such as "(admin)" stand for answers that nobody was asked for.
    candidates = [a for a in unblocked(annotators, workers) if not a.name.startswith("(")]
    worse = workers.filter(pl.col("worker").is_null()).filter(shown_worse())["annotator"]

    def standing(annotator: Annotator) -> tuple[int, ...]:
        if annotator.expert:
            return (2,)
        return (annotator.id not in worse, annotator.price, not annotator.external)

    best = max(map(standing, candidates), default=None)
    return [annotator for annotator in candidates if standing(annotator) == best]


def last_words(
    answers: pl.DataFrame, counts: pl.Expr, snapshot: Snapshot, state: AuditState
) -> pl.DataFrame:
    """For each item, the one that stands among experts' answers and those that `counts` picks."""
    blocked = pl.DataFrame(
        state.blocked, schema={"annotator": pl.Int64, "worker": pl.String}, orient="row"
    )
    known = pl.col("class_id").is_in([info.id for info in snapshot.classes])
    return (
        answers.with_columns(expert=by_expert(snapshot))
        .filter(counts | pl.col("expert"), known | (pl.col("kind") != "class"))
        .join(blocked, on=["annotator", "worker"], how="anti")
        .sort(*PRECEDENCE, "expert", IS_AUDIT, "sequence")
        .unique("item", keep="last", maintain_order=True)
    )


def overrule(labels: pl.DataFrame, snapshot: Snapshot, state: AuditState) -> pl.DataFrame:
    """Put experts' and audit answers in the place of a model's labels."""
    words = last_words(marked(snapshot.answers, state), IS_AUDIT, snapshot, state)
    accuracy = pl.col("annotator").replace_strict(
        dict(state.doubted), default=1.0, return_dtype=pl.Float64
    )
    said = words.filter(IS_ANSWER).select(
        "item",
        "class_id",
        confidence=pl.when(IS_CORRECTION).then(1.0).otherwise(accuracy),
        source=pl.lit("person", SOURCE),
    )
    return with_values(labels, said)
