"""Each worker's confusions, shrunk towards their annotator's and then towards everyone's.

A hierarchical Dawid-Skene model. A vote is judged by counts that leave the vote itself out, so
that with many classes and few votes no answer can vouch for itself.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit, gammaln, logit, softmax

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

ITERATIONS = 15
ACCURACY_STRENGTH = 6.0  # answers that a level's accuracy borrows from the level above
PRESUMED_ACCURACY = 0.97
UNKNOWN_ACCURACY = 0.8
CARELESS_PRIOR = 0.02
ANSWERS_TO_JUDGE = 12
# Shares of the items about which the classifier knows nothing.
MISFITS = np.array([0.01, 0.03, 0.06, 0.1, 0.15, 0.22, 0.3, 0.4, 0.55, 0.75, 1])
SHARPNESSES = np.array([0.7, 1, 1.25, 1.55, 1.9, 2.4, 3])
ITEMS_TO_RECALIBRATE = 1000


@dataclass(frozen=True)
class Votes:
    """Three parallel arrays of indices, and what is known of each worker beforehand."""

    item: Indices
    worker: Indices
    label: Indices
    annotator_of: Indices  # for each worker
    presumed: NDArray[np.bool_]  # for each annotator: right until shown to be otherwise


@dataclass(frozen=True)
class Confusions:
    truth: Floats  # items x classes
    # For each vote, given all other evidence: its chance if it is right, and if it is wrong.
    if_right: Floats
    if_wrong: Floats
    careless: Floats  # for each worker, the probability that their answers ignore the item
    annotator_accuracy: Floats  # of its careful workers; a newcomer starts here
    counts: Floats  # annotators x true class x answer, of the careful workers


def fit_confusions(votes: Votes, prior: Floats | None, known: Indices, classes: int) -> Confusions:
    """`prior` is items x classes; `known` is each item's class by an expert, or -1."""
    by_item = _summing(votes.item, len(known))
    said = np.eye(classes)[votes.label]
    careless = np.zeros(len(votes.annotator_of))
    evidence = np.log(_even(0.7, classes)[votes.label])
    base = _normalised(said.sum(0) + 1)
    presumed = votes.presumed[votes.annotator_of[votes.worker], None]
    at_their_word = np.log(_even(0.995, classes)[votes.label])
    for _ in range(ITERATIONS):
        # A classifier that disagrees with everyone who is presumed right is the one at fault.
        checks = np.where(presumed, (1 - careless[votes.worker, None]) * at_their_word, evidence)
        belief = _recalibrated(prior, base, _with_known(softmax(by_item @ checks, axis=1), known))
        scores = np.log(belief) + by_item @ evidence
        truth = _with_known(softmax(scores, axis=1), known)
        others = _with_known(softmax(scores[votes.item] - evidence, axis=1), known[votes.item])
        careless = _careless(votes, others, said, base)
        if (known < 0).all():
            # With no expert, and nobody who does better, the fault may be the classifier's.
            careless *= 1 - careless.min(
                where=np.bincount(votes.worker) >= ANSWERS_TO_JUDGE, initial=1
            )
        likelihood, diagonal, annotators = _likelihood(votes, truth[votes.item], said, careless)
        evidence = (1 - careless[votes.worker, None]) * np.log(likelihood)
        # The classes' shares must not collapse to the classifier's if everyone is under suspicion.
        careful = (by_item @ (1 - careless[votes.worker]) + (known >= 0)).clip(max=1)
        base = _normalised(careful @ truth + 0.05 * careless[votes.worker] @ said + 0.1)
    truth = _with_known(softmax(np.log(belief) + by_item @ evidence, axis=1), known)
    cell = votes.annotator_of[votes.worker] * classes + votes.label
    counted = truth[votes.item] * (1 - careless[votes.worker, None])
    counts = _summing(cell, len(annotators) * classes) @ counted
    # What looks like a pattern in the errors of someone presumed right is the classifier's.
    errors = np.where(presumed, 1 / (classes - 1), likelihood / np.maximum(1 - diagonal, 1e-9))
    if_right, if_wrong = (others * said).sum(1), (others * (1 - said) * errors).sum(1)
    if prior is not None:
        # A plausible error passes for a right answer, which would flatter those who make many.
        if_similar = (others * _similar_classes(prior).T[votes.label]).sum(1)
        doubted = (1 - careless[votes.worker]) * ~presumed[:, 0]
        share = _share_of_similar(if_right, if_wrong, if_similar, doubted)
        if_wrong += doubted * share * (if_similar - if_wrong)
    return Confusions(
        truth=truth,
        if_right=if_right,
        if_wrong=if_wrong,
        careless=careless,
        annotator_accuracy=annotators,
        counts=counts.reshape(-1, classes, classes).transpose(0, 2, 1),
    )


def expected_matrix(own: Floats, everyone: Floats, accuracy: float) -> Floats:
    """True class x answer, for an annotator of that accuracy, from their and everyone's counts."""
    classes = len(own)
    usual = (everyone.trace() + 3) / (everyone.sum() + 4)
    pooled = _normalised(everyone + _strength(classes, shared=True) * _even(usual, classes))
    odds = np.exp(logit(accuracy) - logit(usual))
    scaled = _normalised(pooled * np.where(np.eye(classes) > 0, odds, 1))
    return _normalised(own + _strength(classes, shared=False) * scaled)


def _recalibrated(prior: Floats | None, base: Floats, said: Floats) -> Floats:
    """The classifier's belief, as sharp and as often at a loss as what was `said` suggests.

    A classifier that was calibrated on answers with errors in them is too timid about the truth.
    """
    if prior is None:
        return base
    some = slice(None, None, len(prior) // ITEMS_TO_RECALIBRATE + 1)
    sharpened = softmax(np.log(prior[some, None]) * SHARPNESSES[:, None], axis=2)
    by_prior, by_base = sharpened @ said[some, :, None], (said[some] @ base)[:, None, None]
    weights = softmax(np.log((1 - MISFITS) * by_prior + MISFITS * by_base).sum(0))
    sharpness, misfit = weights.sum(1) @ SHARPNESSES, weights.sum(0) @ MISFITS
    return (1 - misfit) * softmax(np.log(prior) * sharpness, axis=1) + misfit * base


def _similar_classes(prior: Floats) -> Floats:
    """True class x wrong answer, for someone who confuses the classes that the classifier does."""
    together = (prior.T @ prior) ** 2
    np.fill_diagonal(together, 0)
    return _normalised(together)


def _share_of_similar(right: Floats, wrong: Floats, similar: Floats, weight: Floats) -> float:
    """The likeliest share of the errors that go to similar classes, whatever the accuracy."""
    grid = np.linspace(0, 0.95, 20)
    errs = wrong + grid[:, None] * (similar - wrong)
    fits = [np.log(accuracy * right + (1 - accuracy) * errs) @ weight for accuracy in grid[8:]]
    return float(grid[np.max(fits, axis=0).argmax()])


def _strength(classes: int, *, shared: bool) -> float:
    """The answers that a row of a matrix borrows from the level above.

    Among few classes a person's own habits show soon; among many, hardly ever.
    """
    own = max(classes**2 / 32, 0.5)
    return max(own, 2 * classes) if shared else own


def _likelihood(
    votes: Votes, truth: Floats, said: Floats, careless: Floats
) -> tuple[Floats, Floats, Floats]:
    """P(vote | true class) and P(its author is right | true class); the annotators' accuracies."""
    classes = said.shape[1]
    annotator = votes.annotator_of[votes.worker]
    weight = 1 - careless[votes.worker]
    right = (truth * said).sum(1)
    nobody = np.zeros_like(annotator)
    everyone = _shrunk(nobody, right, weight, np.array([UNKNOWN_ACCURACY]))
    expected = np.where(votes.presumed, PRESUMED_ACCURACY, everyone)
    annotators = _shrunk(annotator, right, weight, expected)
    workers = _shrunk(votes.worker, right, np.ones_like(weight), annotators[votes.annotator_of])

    above = everyone[nobody, None]
    diagonal = np.broadcast_to(above, said.shape)
    column = np.where(said > 0, above, (1 - above) / (classes - 1))
    levels = [(nobody, everyone)]
    if len(annotators) > 1:
        levels.append((annotator, annotators))
    if len(workers) > len(annotators):
        levels.append((votes.worker, workers))
    counted = truth * weight[:, None]
    company = np.bincount(votes.item)[votes.item, None] > 1
    for level, (owner, accuracy) in enumerate(levels, 1):
        strength = _strength(classes, shared=level == 1 or level < len(levels))
        # Where others answered its item too, a vote does count towards its author's own matrix.
        own = counted * (company & (level == len(levels)))
        odds = np.exp(logit(accuracy[owner, None]) - logit(above))
        scale = strength / (1 + (odds - 1) * diagonal)
        total = _of_others(owner, counted) + own + strength
        alike = _of_others(owner * classes + votes.label, counted) + own
        column = (alike + scale * column * np.where(said > 0, odds, 1)) / total
        diagonal = (
            _of_others(owner, counted * said) + own * said + scale * diagonal * odds
        ) / total
        above = accuracy[owner, None]
    return np.maximum(column, 1e-9), diagonal, annotators


def _careless(votes: Votes, others: Floats, said: Floats, base: Floats) -> Floats:
    """Weigh "answers without looking" against "right more often than not", worker by worker.

    `others` is what everything but the vote itself says of the vote's item.
    """
    workers = len(votes.annotator_of)
    agreement = (others * said).sum(1)
    by_error = (1 - agreement) / (said.shape[1] - 1)
    careful: list[NDArray[Any]] = [
        np.bincount(votes.worker, np.log(a * agreement + (1 - a) * by_error), workers)
        for a in (0.55, 0.7, 0.85, 0.97)
    ]
    careful.append(_log_chance_if_peculiar(votes, others))
    if_careful = np.logaddexp.reduce(careful) - np.log(len(careful))
    return expit(_log_chance_if_careless(votes, base) - if_careful + logit(CARELESS_PRIOR))


def _log_chance_if_peculiar(votes: Votes, truth: Floats) -> Floats:
    """Someone who mixes up some classes all the time still tells the others apart."""
    workers, classes = len(votes.annotator_of), truth.shape[1]
    pairs, index = np.unique(votes.worker * classes + votes.label, return_inverse=True)
    usual = classes * _even(0.6, classes)[pairs % classes]
    cells = (gammaln(usual + _summing(index, len(pairs)) @ truth) - gammaln(usual)).sum(1)
    rows = (gammaln(classes + _summing(votes.worker, workers) @ truth) - gammaln(classes)).sum(1)
    return np.bincount(pairs // classes, cells, workers) - rows


def _even(accuracy: float, classes: int) -> Floats:
    """The matrix of someone whose errors have no pattern."""
    return np.where(np.eye(classes) > 0, accuracy, (1 - accuracy) / (classes - 1))


def _log_chance_if_careless(votes: Votes, base: Floats) -> Floats:
    """Of each worker's answers, if drawn evenly, by the classes' shares, or always the same."""
    classes = len(base)
    counts = np.zeros((len(votes.annotator_of), classes))
    np.add.at(counts, (votes.worker, votes.label), 1)
    same = np.logaddexp.reduce(counts @ np.log(_even(0.998, classes)), axis=1) - np.log(classes)
    habits = [-counts.sum(1) * np.log(classes), counts @ np.log(base), same]
    return np.logaddexp.reduce(habits) - np.log(len(habits))


def _normalised(counts: Floats) -> Floats:
    return counts / counts.sum(-1, keepdims=True)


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
