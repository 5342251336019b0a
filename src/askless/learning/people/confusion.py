"""Each worker's confusions, shrunk towards their annotator's and then towards everyone's.

A hierarchical Dawid-Skene model. Every vote is judged by counts that leave the vote itself out,
so that with many classes and few votes no answer can vouch for itself.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit, gammaln, logit, softmax

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

ITERATIONS = 25
ACCURACY_STRENGTH = 6.0  # answers that a level's accuracy borrows from the level above
ROW_STRENGTH = 2.0  # the same for a row of a confusion matrix, for each class that there is
CARELESS_PRIOR = 0.02


@dataclass(frozen=True)
class Votes:
    """Three parallel arrays of indices, and what is known of each worker beforehand."""

    item: Indices
    worker: Indices
    label: Indices
    annotator_of: Indices  # for each worker
    expected_accuracy: Floats  # for each annotator


@dataclass(frozen=True)
class Confusions:
    truth: Floats  # items x classes
    right: Floats  # for each vote, the probability that it is right
    careless: Floats  # for each worker, the probability that their answers ignore the item
    worker_accuracy: Floats
    annotator_accuracy: Floats  # of its careful workers; a newcomer starts here
    pooled: Floats  # everyone's matrix: true class x answer


def fit_confusions(votes: Votes, prior: Floats | None, known: Indices, classes: int) -> Confusions:
    """`prior` is items x classes; `known` is each item's class by an expert, or -1."""
    by_item = _summing(votes.item, len(known))
    said = np.eye(classes)[votes.label]
    careless = np.zeros(len(votes.annotator_of))
    chance = _log_chance_if_careless(votes, classes)
    likelihood = np.where(said > 0, 0.7, 0.3 / max(classes - 1, 1))
    belief = np.full((len(known), classes), 1 / classes) if prior is None else prior
    misfit = 0.2
    for _ in range(ITERATIONS):
        evidence = (1 - careless[votes.worker, None]) * np.log(likelihood)
        support = by_item @ evidence
        truth = _with_known(softmax(np.log(belief) + support, axis=1), known)
        base = (truth.sum(0) + 1) / (len(known) + classes)
        if prior is None:
            belief = np.broadcast_to(base, truth.shape)
        else:
            # How far the classifier is to be believed is learned along with the people.
            misfit = float(((truth * misfit * base / belief).sum() + 1) / (len(known) + 5))
            belief = (1 - misfit) * prior + misfit * base
        likelihood, annotators, workers = _likelihood(votes, truth[votes.item], said, careless)
        others = softmax((np.log(belief) + support)[votes.item] - evidence, axis=1)
        others = _with_known(others, known[votes.item])
        careless = _careless(votes, others, likelihood, said, chance)
    support = by_item @ ((1 - careless[votes.worker, None]) * np.log(likelihood))
    truth = _with_known(softmax(np.log(belief) + support, axis=1), known)
    right = truth[votes.item, votes.label]
    pooled = _pooled(truth[votes.item] * (1 - careless[votes.worker, None]), said)
    return Confusions(truth, right, careless, workers, annotators, pooled)


def with_accuracy(matrix: Floats, accuracy: float) -> Floats:
    """The same pattern of errors, made as often as someone of that accuracy would."""
    odds = np.exp(logit(accuracy) - logit(matrix.diagonal().mean()))
    scaled = matrix * np.where(np.eye(len(matrix)) > 0, odds, 1)
    return scaled / scaled.sum(1, keepdims=True)


def _likelihood(
    votes: Votes, truth: Floats, said: Floats, careless: Floats
) -> tuple[Floats, Floats, Floats]:
    """P(each vote | each true class), and the annotators' and the workers' accuracies."""
    classes = said.shape[1]
    annotator = votes.annotator_of[votes.worker]
    weight = 1 - careless[votes.worker]
    right = (truth * said).sum(1)
    nobody = np.zeros_like(annotator)
    everyone = _shrunk(nobody, right, weight, votes.expected_accuracy.mean(keepdims=True))
    annotators = _shrunk(annotator, right, weight, (everyone + votes.expected_accuracy) / 2)
    workers = _shrunk(votes.worker, right, np.ones_like(weight), annotators[votes.annotator_of])

    above = everyone[nobody, None]
    diagonal = np.broadcast_to(above, said.shape)
    column = np.where(said > 0, above, (1 - above) / max(classes - 1, 1))
    levels = [(nobody, everyone)]
    if len(annotators) > 1:
        levels.append((annotator, annotators))
    if len(workers) > len(annotators):
        levels.append((votes.worker, workers))
    counted = truth * weight[:, None]
    strength = ROW_STRENGTH * classes
    for owner, accuracy in levels:
        odds = np.exp(logit(accuracy[owner, None]) - logit(above))
        scale = strength / (1 + (odds - 1) * diagonal)
        total = _of_others(owner, counted) + strength
        alike = _of_others(owner * classes + votes.label, counted)
        column = (alike + scale * column * np.where(said > 0, odds, 1)) / total
        diagonal = (_of_others(owner, counted * said) + scale * diagonal * odds) / total
        above = accuracy[owner, None]
    return np.maximum(column, 1e-9), annotators, workers


def _careless(
    votes: Votes, others: Floats, likelihood: Floats, said: Floats, chance: Floats
) -> Floats:
    """Weigh "answers without looking" against "right more often than not", worker by worker.

    `others` is what everything but the vote itself says of the vote's item.
    """
    workers = len(votes.annotator_of)
    agreement = (others * said).sum(1)
    by_error = (1 - agreement) / max(said.shape[1] - 1, 1)
    careful = [
        np.bincount(votes.worker, np.log(a * agreement + (1 - a) * by_error), workers)
        for a in (0.55, 0.7, 0.85, 0.97)
    ]
    careful.append(np.bincount(votes.worker, np.log((others * likelihood).sum(1)), workers))
    if_careful = np.logaddexp.reduce(careful[:4]) - np.log(4)
    return expit(chance - if_careful + logit(CARELESS_PRIOR))


def _log_chance_if_careless(votes: Votes, classes: int) -> Floats:
    """Of each worker's answers, if drawn evenly, by some habit, or nearly always the same."""
    counts = np.zeros((len(votes.annotator_of), classes))
    np.add.at(counts, (votes.worker, votes.label), 1)
    habits = [
        gammaln(spread * classes)
        - gammaln(spread * classes + counts.sum(1))
        + (gammaln(spread + counts) - gammaln(spread)).sum(1)
        for spread in (1000.0, 1.0, 0.1 / classes)
    ]
    return np.logaddexp.reduce(habits) - np.log(len(habits))


def _pooled(truth: Floats, said: Floats) -> Floats:
    classes = said.shape[1]
    counts = truth.T @ said
    accuracy = (counts.trace() + 3) / (counts.sum() + 4)
    even = np.where(np.eye(classes) > 0, accuracy, (1 - accuracy) / max(classes - 1, 1))
    counts += ROW_STRENGTH * classes * even
    return counts / counts.sum(1, keepdims=True)


def _shrunk(owner: Indices, right: Floats, weight: Floats, towards: Floats) -> Floats:
    hits = np.bincount(owner, right * weight, len(towards)) + ACCURACY_STRENGTH * towards
    return hits / (np.bincount(owner, weight, len(towards)) + ACCURACY_STRENGTH)


def _of_others(key: Indices, values: Floats) -> Floats:
    """For each vote, the sum of `values` over the other votes with its key."""
    keys, index = np.unique(key, return_inverse=True)
    return np.maximum((_summing(index, len(keys)) @ values)[index] - values, 0)


def _summing(index: Indices, size: int) -> sparse.csc_array:
    columns = np.arange(len(index) + 1)
    return sparse.csc_array((np.ones(len(index)), index, columns), shape=(size, len(index)))


def _with_known(belief: Floats, known: Indices) -> Floats:
    belief[known >= 0] = np.eye(belief.shape[1])[known[known >= 0]]
    return belief
