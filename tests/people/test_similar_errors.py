"""Errors that the classifier finds plausible must not pass for right answers."""

import numpy as np
import pytest

from askless.learning.people.confusion import Votes, fit_confusions
from askless.learning.people.estimates import _accuracies

CLASSES, ITEMS = 80, 1200


@pytest.mark.parametrize(("similar", "margin"), [(True, 0.1), (False, 0.03)])
def test_a_workers_accuracy_is_found_wherever_their_errors_go(similar, margin):
    chance, items = np.random.default_rng(0), np.arange(ITEMS)
    likeliest, sure = chance.integers(CLASSES, size=ITEMS), chance.uniform(0.5, 0.9, ITEMS)
    prior = np.full((ITEMS, CLASSES), 0.05 / CLASSES)
    prior[items, likeliest] += 0.95 * sure
    prior[items, likeliest ^ 1] += 0.95 * (1 - sure)  # Classes come in pairs that are alike.
    truth = (prior.cumsum(1) < chance.random((ITEMS, 1))).sum(1)
    item = np.append(items, items[:150])
    wrong = (truth[item] + chance.integers(1, CLASSES, len(item))) % CLASSES
    wrong = np.where(similar & (chance.random(len(item)) < 0.7), truth[item] ^ 1, wrong)
    label = np.where(chance.random(len(item)) < 0.7, truth[item], wrong)
    worker = (item + (np.arange(len(item)) >= ITEMS)) % 4
    votes = Votes(item, worker, label, np.zeros(4, int), np.array([False]))

    fitted = fit_confusions(votes, prior, np.full(ITEMS, -1), CLASSES)

    estimates, _, _ = _accuracies(votes, fitted, np.zeros(4, bool))
    assert estimates.mean() == pytest.approx((label == truth[item]).mean(), abs=margin)
