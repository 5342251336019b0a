"""From answers to labels: who is simply believed, and how far the others are."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from askless.learning.people.confusion import Floats, Votes, expected_matrix, fit_confusions
from askless.learning.people.estimates import describe_workers, hoped_accuracy
from askless.learning.people.standing import WORKER, WORKERS, by_expert, presumed_right
from askless.learning.snapshot import IS_ANSWER, IS_IMPORTED, PRECEDENCE, Snapshot


@dataclass(frozen=True)
class Crowd:
    """What people have said, weighed. Beliefs follow the order of `snapshot.classes`.

    `labels` has a line for each item with a class, by item: `item`, `class_id`, `belief`,
    `confidence`, `doubt` (the variance of the one-hot truth; 0 where an answer is simply
    believed) and `by_person` (false where the prior outweighs everyone who answered).
    `passed` has the items that drew only skips or "cannot tell": `item`, `unclassifiable`.
    """

    labels: pl.DataFrame
    passed: pl.DataFrame
    workers: pl.DataFrame
    matrices: dict[int, Floats]  # for each annotator who is not simply believed


def needs_prior(snapshot: Snapshot) -> bool:
    """False while every answer is an expert's, or the only worker's there is."""
    answers = _answers(snapshot)
    if answers["expert"].all():
        return False
    return len(snapshot.annotators) > 1 or answers.n_unique(WORKER) > 1


def weigh_at_first(snapshot: Snapshot) -> Crowd:
    """Before there is a classifier to speak against them, those presumed right are believed."""
    presumed = presumed_right(snapshot)
    annotators = (replace(a, expert=a.expert or a.id in presumed) for a in snapshot.annotators)
    return weigh_answers(replace(snapshot, annotators=tuple(annotators)))


def weigh_answers(snapshot: Snapshot, prior: pl.DataFrame | None = None) -> Crowd:
    """`prior` has `item` and `belief`: what the classifier thinks without that item's answers."""
    answers = _answers(snapshot)
    if not needs_prior(snapshot):
        answers = answers.with_columns(expert=True)
    rulings = answers.filter("expert", IS_ANSWER).sort(*PRECEDENCE, "sequence")
    rulings = rulings.unique("item", keep="last")
    votes = answers.filter(~pl.col("expert"), pl.col("kind") == "class")
    votes = votes.unique(["item", *WORKER], keep="last", maintain_order=True)

    labels = _certain(rulings.drop_nulls("label"), snapshot)
    workers = WORKERS.to_frame()
    counts: dict[int, Floats] = {}
    if not votes.is_empty() and len(snapshot.classes) > 1:
        # Imported labels may be very many, and tell on a worker only where the two meet.
        checks = rulings.filter(~IS_IMPORTED | pl.col("item").is_in(votes["item"].implode()))
        weighed, workers, counts = _weigh_votes(votes, checks, prior, snapshot)
        labels = pl.concat([labels, weighed.join(rulings, on="item", how="anti")])
    return Crowd(
        labels.sort("item"),
        _passed(answers, labels, workers, snapshot),
        workers,
        _matrices(workers, counts, snapshot),
    )


def _answers(snapshot: Snapshot) -> pl.DataFrame:
    """In order, with `label` (the class's position) and `expert`."""
    position = {info.id: index for index, info in enumerate(snapshot.classes)}
    answers = snapshot.answers.sort("sequence").with_columns(
        pl.col("worker").fill_null(""),
        label=pl.col("class_id").replace_strict(position, default=None, return_dtype=pl.Int64),
        expert=by_expert(snapshot),
    )
    return answers.filter((pl.col("kind") != "class") | pl.col("label").is_not_null())


def _weigh_votes(
    votes: pl.DataFrame, rulings: pl.DataFrame, prior: pl.DataFrame | None, snapshot: Snapshot
) -> tuple[pl.DataFrame, pl.DataFrame, dict[int, Floats]]:
    items = pl.concat([votes["item"], rulings.drop_nulls("label")["item"]]).unique().sort()
    known = items.to_frame().join(rulings, on="item", how="left", maintain_order="left")["label"]
    names = votes.select(WORKER).unique().sort(WORKER).with_row_index("index")
    votes = votes.join(names, on=WORKER, maintain_order="left")
    annotators, annotator_of = np.unique(names["annotator"].to_numpy(), return_inverse=True)
    indexed = Votes(
        item=np.searchsorted(items.to_numpy(), votes["item"].to_numpy()),
        worker=votes["index"].cast(pl.Int64).to_numpy(),
        label=votes["label"].to_numpy(),
        annotator_of=annotator_of,
        presumed=np.isin(annotators, presumed_right(snapshot)),
    )
    classes = len(snapshot.classes)
    fitted = fit_confusions(
        indexed, _aligned(prior, items, classes), known.fill_null(-1).to_numpy(), classes
    )
    workers = describe_workers(names, indexed, fitted, snapshot)

    votes = votes.join(workers.filter(pl.col("blocked").is_null()), on=WORKER)
    believed = votes.filter("believed").filter(pl.col("label").n_unique().over("item") == 1)
    doubted = _labels(items, fitted.truth, snapshot).join(votes, on="item", how="semi")
    said = votes.select("item", "class_id", said=True).unique()
    doubted = doubted.join(believed, on="item", how="anti").join(
        said, on=["item", "class_id"], how="left"
    )
    doubted = doubted.with_columns(by_person=pl.col("said").is_not_null()).drop("said")
    labels = pl.concat([_certain(believed.unique("item"), snapshot), doubted])
    return labels, workers, dict(zip(annotators.tolist(), fitted.counts, strict=True))


def _aligned(prior: pl.DataFrame | None, items: pl.Series, classes: int) -> Floats | None:
    # A prior from before classes were added or merged does not fit them.
    if prior is None or prior.is_empty() or len(prior["belief"][0]) != classes:
        return None
    found = items.to_frame().with_row_index().join(prior.select("item", "belief"), on="item")
    belief = np.full((len(items), classes), 1 / classes)
    belief[found["index"].to_numpy()] = found["belief"].to_numpy()
    belief += 1e-9
    return belief / belief.sum(1, keepdims=True)


def _matrices(
    workers: pl.DataFrame, counts: dict[int, Floats], snapshot: Snapshot
) -> dict[int, Floats]:
    classes = len(snapshot.classes)
    if (len(snapshot.annotators) == 1 and workers.is_empty()) or classes < 2:
        return {}
    nothing = np.zeros((classes, classes))
    everyone = sum(counts.values(), nothing)
    accuracies = {a.id: hoped_accuracy(a, workers, snapshot) for a in snapshot.annotators}
    return {
        id_: expected_matrix(counts.get(id_, nothing), everyone, accuracy)
        for id_, accuracy in accuracies.items()
        if accuracy < 1
    }


def _passed(
    answers: pl.DataFrame, labels: pl.DataFrame, workers: pl.DataFrame, snapshot: Snapshot
) -> pl.DataFrame:
    blocked = workers.drop_nulls("blocked")
    unsure = pl.col("kind") == "cannot_tell"
    believed = pl.col("expert") | pl.col("annotator").is_in(presumed_right(snapshot))
    return (
        answers.filter(pl.col("kind") != "class")
        .join(labels, on="item", how="anti")
        .join(blocked, on=WORKER, how="anti")
        .group_by("item")
        .agg(unclassifiable=(unsure & believed).any() | (unsure.sum() >= 2))
        .sort("item")
    )


def _certain(answers: pl.DataFrame, snapshot: Snapshot) -> pl.DataFrame:
    belief = np.eye(len(snapshot.classes))[answers["label"].to_numpy()]
    return _labels(answers["item"], belief, snapshot)


def _labels(items: pl.Series, belief: Floats, snapshot: Snapshot) -> pl.DataFrame:
    ids = np.array([info.id for info in snapshot.classes], dtype=np.int64)
    return pl.DataFrame(
        {
            "item": items,
            "class_id": ids[belief.argmax(1)],
            "belief": pl.Series(belief.astype(np.float32), dtype=pl.Array(pl.Float32, len(ids))),
            "confidence": belief.max(1),
            "doubt": np.maximum(1 - (belief**2).sum(1), 0),
            "by_person": np.ones(len(items), dtype=bool),
        }
    )
