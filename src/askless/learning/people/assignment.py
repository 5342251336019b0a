"""Whom to ask about each candidate: the annotator who earns most of its value for the money."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from askless.learning.hashing import hash_items
from askless.learning.people.confusion import Floats
from askless.learning.people.standing import WORKER, unblocked
from askless.learning.people.weighing import Crowd
from askless.learning.snapshot import Annotator, Snapshot

OFFERS = pl.Schema(
    {
        "item": pl.Int64,
        "annotator": pl.Int64,
        "price": pl.Int64,
        "purpose": pl.String,
        "share": pl.Float64,
        "gain": pl.Float64,
    }
)
# A second opinion also tells on both workers, and a wrong label misleads more than a missing one.
SECOND_OPINION_BONUS = 3.0
MOST_PASSES = 2  # skips and "cannot tell" after which an item is left alone
NEARLY_AS_GOOD = 0.9
ANCHORS_IF_DOUBTED = 2  # for each worker
ANCHORS_IF_BELIEVED = 12  # nothing else checks them
ANSWERS_FOR_AN_ANCHOR = 10
ANCHOR_SHARE = 0.04  # of the budget, at most


def assign(crowd: Crowd, candidates: pl.DataFrame, snapshot: Snapshot) -> pl.DataFrame:
    """At most one offer for each item, the most gain for the money first.

    `candidates` has `item`, `value` (of a perfect answer), `belief` and `shareable`. An offer's
    `share` is the part of that value which its annotator earns, and `gain` is value x share.
    Blind overlaps with an expert come first, with an infinite gain.
    """
    annotators = [a for a in unblocked(snapshot.annotators, crowd.workers) if a.available]
    anchors = _anchors(crowd, annotators, snapshot)
    closed = pl.concat([_closed(crowd, snapshot), anchors["item"]])
    candidates = candidates.filter(~pl.col("item").is_in(closed.implode()))
    candidates = candidates.unique("item", keep="first", maintain_order=True)
    if candidates.is_empty() or not annotators:
        return anchors

    items = candidates["item"].to_numpy()
    belief = candidates["belief"].to_numpy()
    shares = np.column_stack(
        [
            share_of(belief, crowd.matrices.get(annotator.id))
            * _may_answer(annotator, candidates, crowd, snapshot)
            for annotator in annotators
        ]
    )
    chosen = _best_for_the_money(shares, annotators, items, snapshot.options.seed)
    share = shares[np.arange(len(items)), chosen]
    again = np.isin(items, crowd.labels["item"].to_numpy())
    asked_before = np.isin(items, snapshot.answers["item"].to_numpy())  # or skipped
    value = _with_fair_second_opinions(candidates["value"].to_numpy(), belief, again)
    offers = pl.DataFrame(
        {
            "item": items,
            "annotator": np.array([annotator.id for annotator in annotators])[chosen],
            "price": np.array([annotator.price for annotator in annotators])[chosen],
            "purpose": np.where(asked_before, "second_opinion", "learn"),
            "share": share,
            "gain": share * value,
        },
        schema=OFFERS,
    ).filter(pl.col("share") > 0)
    for_the_money = pl.col("gain") / pl.col("price").clip(lower_bound=1)
    return pl.concat([anchors, offers.sort(for_the_money, descending=True, maintain_order=True)])


def _closed(crowd: Crowd, snapshot: Snapshot) -> pl.Series:
    """Items that are settled, being asked about already, or passed over often enough."""
    passes = snapshot.answers.filter(pl.col("kind") != "class")
    return pl.concat(
        [
            crowd.labels.filter(pl.col("doubt") == 0)["item"],
            crowd.passed.filter("unclassifiable")["item"],
            snapshot.open_tasks["item"],
            passes.filter(pl.len().over("item") >= MOST_PASSES)["item"],
        ]
    )


def share_of(belief: Floats, matrix: Floats | None) -> Floats:
    """The part of the truth's variance that the answer explains; value is quadratic in it."""
    if matrix is None:
        return np.ones(len(belief))
    belief = belief.astype(np.float64) + 1e-9
    belief /= belief.sum(1, keepdims=True)
    before = (belief**2).sum(1)
    after = ((belief**2 @ matrix**2) / (belief @ matrix)).sum(1)
    return np.clip((after - before) / (1 - before), 1e-9, 1)


def _with_fair_second_opinions(value: Floats, belief: Floats, again: NDArray[np.bool_]) -> Floats:
    """An answered item was once chosen over today's candidates, so its doubt matters no less."""
    if again.all():
        return value
    doubt = np.maximum(1 - (belief**2).sum(1), 1e-6)
    usual = SECOND_OPINION_BONUS * np.median((value / doubt)[~again])
    return np.where(again, np.maximum(value, usual * doubt), value)


def _may_answer(
    annotator: Annotator, candidates: pl.DataFrame, crowd: Crowd, snapshot: Snapshot
) -> NDArray[np.bool_]:
    """Where the annotator may see the item, and has a worker who has not answered it."""
    own = snapshot.answers.filter(pl.col("annotator") == annotator.id)
    active = own.join(crowd.workers.drop_nulls("blocked"), on=WORKER, how="anti")
    # Answers with no name, such as a batch's, are no sign of one more worker beside the named.
    active = active.filter((pl.col("worker") != "") | (pl.col("worker") == "").all())
    exhausted = active.filter(
        pl.col("worker").n_unique().over("item") >= pl.col("worker").n_unique()
    )
    allowed = ~pl.col("item").is_in(exhausted["item"].implode())
    if annotator.external:
        allowed &= pl.col("shareable")
    return candidates.select(allowed).to_series().to_numpy()


def _best_for_the_money(
    shares: Floats, annotators: list[Annotator], items: NDArray[np.int64], seed: int
) -> NDArray[np.int64]:
    """Work is spread over those who are nearly as good, and spares an expert where it can."""
    worth = shares / np.array([max(annotator.price, 1) for annotator in annotators])
    good = (worth > 0) & (worth >= NEARLY_AS_GOOD * worth.max(1, keepdims=True))
    ordinary = good & np.array([not annotator.expert for annotator in annotators])
    good = np.where(ordinary.any(1, keepdims=True), ordinary, good)
    turn = hash_items(items, seed, "annotator") % np.maximum(good.sum(1), 1).astype(np.uint64)
    return (good.cumsum(1) > turn.astype(np.int64)[:, None]).argmax(1)


def _anchors(crowd: Crowd, annotators: list[Annotator], snapshot: Snapshot) -> pl.DataFrame:
    """An expert answers a few of each worker's items again, without knowing it."""
    experts = [annotator for annotator in annotators if annotator.expert]
    if not experts or crowd.workers.is_empty():
        return OFFERS.to_frame()
    expert = min(experts, key=lambda annotator: annotator.price)
    asked = pl.concat(
        [
            frame.select(snapshot.open_tasks.columns)
            for frame in (snapshot.answers, snapshot.open_tasks)
        ]
    )
    spent = int(asked.filter(pl.col("purpose") == "anchor")["price"].sum())
    affordable = (int(ANCHOR_SHARE * snapshot.budget) - spent) // max(expert.price, 1)
    expert_ids = [annotator.id for annotator in snapshot.annotators if annotator.expert]
    seen = asked.filter(pl.col("annotator").is_in(expert_ids))["item"]
    votes = snapshot.answers.filter(pl.col("kind") == "class").join(
        crowd.workers.filter(pl.col("blocked").is_null()).select(*WORKER, "believed"), on=WORKER
    )
    if expert.external:
        external = [annotator.id for annotator in snapshot.annotators if annotator.external]
        votes = votes.filter(pl.col("annotator").is_in(external))  # known to be shareable
    overlaps = pl.col("item").is_in(seen.implode())
    most = pl.when("believed").then(ANCHORS_IF_BELIEVED).otherwise(ANCHORS_IF_DOUBTED)
    due = pl.min_horizontal(pl.len() // ANSWERS_FOR_AN_ANCHOR, most)
    items = (
        votes.with_columns(
            wanted=(due.cast(pl.Int64) - overlaps.sum()).over(WORKER),
            draw=hash_items(votes["item"], snapshot.options.seed, "anchor"),
        )
        .filter(~overlaps, ~pl.col("item").is_in(snapshot.open_tasks["item"].implode()))
        .filter(pl.col("draw").rank("ordinal").over(WORKER) <= pl.col("wanted"))
        .sort("draw")["item"]
        .unique(maintain_order=True)
        .head(max(affordable, 0))
    )
    return items.to_frame().with_columns(
        annotator=pl.lit(expert.id, pl.Int64),
        price=pl.lit(expert.price, pl.Int64),
        purpose=pl.lit("anchor"),
        share=1.0,
        gain=np.inf,
    )
