"""Each worker's and annotator's accuracy, and what follows from it: belief, doubt or a block."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import betainc, softmax

from askless.learning.people.confusion import ANSWERS_TO_JUDGE, Confusions, Floats, Votes
from askless.learning.people.standing import WORKER, WORKERS, presumed_right
from askless.learning.snapshot import Annotator, Snapshot

SURE_OF_CARELESSNESS = 0.9
START_STRENGTH = 4.0  # in answers
BELIEVED_FROM = 0.95  # the accuracy that the interval must still reach
NEWCOMER_ACCURACY = 0.9

_ACTIVE = pl.col("blocked").is_null()


def describe_workers(
    names: pl.DataFrame, votes: Votes, fitted: Confusions, snapshot: Snapshot
) -> pl.DataFrame:
    """A `WORKERS` table. `names` has each worker's `annotator` and `worker`, in their order."""
    careless = fitted.careless > SURE_OF_CARELESSNESS
    accuracy, low, high = _accuracies(votes, fitted, careless)
    presumed = pl.col("annotator").is_in(presumed_right(snapshot))
    workers = names.select(
        *WORKER,
        answers=np.bincount(votes.worker),
        accuracy=accuracy,
        low=low,
        high=high,
        believed=~careless,
        blocked=_why_blocked(votes, careless, len(snapshot.classes)),
    ).with_columns(pl.col("believed") & presumed & (pl.col("high") >= BELIEVED_FROM))
    return pl.concat([_as_a_whole(workers, snapshot), workers]).sort(WORKER)


def hoped_accuracy(annotator: Annotator, workers: pl.DataFrame, snapshot: Snapshot) -> float:
    """Hopeful while little is known, so that everyone is tried; 1 for those who are believed."""
    own = workers.drop_nulls("worker").filter(pl.col("annotator") == annotator.id)
    own = own.filter(_ACTIVE | ~_ACTIVE.any())
    new = own["answers"].sum() < ANSWERS_TO_JUDGE
    presumed = annotator.id in presumed_right(snapshot)
    if annotator.expert or (presumed and (new or own["believed"].all())):
        return 1.0
    if new:
        return NEWCOMER_ACCURACY
    hopeful = (own["accuracy"] + own["high"]) / 2
    return min(float(np.average(hopeful, weights=own["answers"])), 0.999)


def _accuracies(
    votes: Votes, fitted: Confusions, careless: NDArray[np.bool_]
) -> tuple[Floats, Floats, Floats]:
    """Each worker's posterior mean and 95% interval, starting from their annotator's accuracy.

    A vote that nothing else confirms or contradicts leaves the interval as wide as it was.
    """
    edges = np.linspace(0, 1, 101)
    grid = (edges[1:] + edges[:-1]) / 2
    start = fitted.annotator_accuracy[votes.annotator_of, None]
    prior = np.diff(betainc(START_STRENGTH * start, START_STRENGTH * (1 - start), edges))
    fit = [
        np.bincount(votes.worker, np.log(share * fitted.if_right + (1 - share) * fitted.if_wrong))
        for share in grid
    ]
    posterior = softmax(np.log(prior + 1e-300) + np.column_stack(fit), axis=1)
    # Someone who does not look is right only where their answer happens to fit.
    lucky, unlucky = (
        np.bincount(votes.worker, p) + 1 for p in (fitted.if_right, 1 - fitted.if_right)
    )
    by_luck = np.diff(betainc(lucky[:, None], unlucky[:, None], edges))
    posterior += careless[:, None] * (by_luck - posterior)
    below = posterior.cumsum(1)
    return posterior @ grid, edges[(below < 0.025).sum(1)], edges[(below < 0.975).sum(1) + 1]


def _why_blocked(votes: Votes, careless: NDArray[np.bool_], classes: int) -> pl.Series:
    said = np.zeros((len(careless), classes))
    np.add.at(said, (votes.worker, votes.label), 1)
    blocked = careless & (said.sum(1) >= ANSWERS_TO_JUDGE)
    same = said.max(1) >= 0.8 * said.sum(1)
    reasons = pl.Series(np.where(same, "gives the same answer", "answers at random"))
    return reasons.set(pl.Series(~blocked), None)


def _as_a_whole(workers: pl.DataFrame, snapshot: Snapshot) -> pl.DataFrame:
    """A vendor that names its workers is never blocked, since it can put others on the job."""
    external = [annotator.id for annotator in snapshot.annotators if annotator.external]
    replaceable = pl.col("annotator").is_in(external) & (pl.col("worker") != "")
    whole = workers.group_by("annotator").agg(
        pl.col("answers").sum(),
        *[
            pl.col(name).dot("answers") / pl.col("answers").sum()
            for name in ("accuracy", "low", "high")
        ],
        believed=_ACTIVE.any() & pl.col("believed").filter(_ACTIVE).all(),
        blocked=pl.when(~(_ACTIVE | replaceable).any()).then(pl.col("blocked").first()),
    )
    return whole.with_columns(worker=pl.lit(None, pl.String)).select(WORKERS.names())
