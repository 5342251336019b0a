"""Where annotators and workers stand: who is the reference, who is worse, who is blocked."""

from collections.abc import Sequence

import polars as pl

from askless.domain.findings import Interval, WorkerEstimate
from askless.learning.snapshot import IS_CORRECTION, Annotator, Snapshot

MONOTONOUS_FROM = 30  # answers
WORKER = ["annotator", "worker"]
WORKERS = pl.Schema(
    {
        "annotator": pl.Int64,
        "worker": pl.String,  # null for the annotator as a whole
        "answers": pl.Int64,
        "accuracy": pl.Float64,
        "low": pl.Float64,
        "high": pl.Float64,
        "believed": pl.Boolean,  # null for feedback, which is measured on other rows than tasks are
        "blocked": pl.String,
    }
)


def by_expert(snapshot: Snapshot) -> pl.Expr:
    experts = [annotator.id for annotator in snapshot.annotators if annotator.expert]
    return pl.col("annotator").is_in(experts) | IS_CORRECTION


def presumed_right(snapshot: Snapshot) -> list[int]:
    """In-house annotators whom nobody outranks in price: believed until shown to be worse."""
    dearest = max((annotator.price for annotator in snapshot.annotators), default=0)
    return [a.id for a in snapshot.annotators if not a.external and a.price == dearest]


def shown_worse() -> pl.Expr:
    """True for the lines of a workers' table that are clearly less accurate than its best."""
    return pl.col("high") < 0.95 * pl.col("accuracy").filter(pl.col("believed").is_not_null()).max()


def unblocked(annotators: Sequence[Annotator], workers: pl.DataFrame) -> list[Annotator]:
    blocked = workers.filter(pl.col("worker").is_null()).drop_nulls("blocked")["annotator"]
    return sorted((a for a in annotators if a.id not in blocked), key=lambda a: a.id)


def monotony_notes(workers: pl.DataFrame, snapshot: Snapshot) -> list[str]:
    """Experts and a lone annotator are never blocked, but the status can still speak up."""
    same = (
        snapshot.answers.drop_nulls("class_id")
        .join(workers, on="annotator", how="anti")
        .group_by("annotator")
        .agg(pl.len(), pl.col("class_id").n_unique())
        .filter(pl.col("len") >= MONOTONOUS_FROM, pl.col("class_id") == 1)
    )
    counts = dict(same.select("annotator", "len").iter_rows())
    return [
        f"All {counts[one.id]:,} answers by {one.name} are the same class. They are believed, "
        "since nobody's answers outrank them."
        for one in snapshot.annotators
        if one.id in counts and len(snapshot.classes) > 1
    ]


def estimates(workers: pl.DataFrame) -> list[WorkerEstimate]:
    """An annotator who names no workers has one line, not two that say the same."""
    return [
        WorkerEstimate(**line, interval=Interval(low=line["low"], high=line["high"]))
        for line in workers.filter(
            pl.col("worker").ne_missing("") | (pl.len().over("annotator") > 2)
        ).iter_rows(named=True)
    ]
