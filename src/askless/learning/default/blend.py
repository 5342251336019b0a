"""From the regressions' scores and the rule systems' labels to calibrated beliefs.

Both steps are fitted on answered groups, with each group's own answers left out. The first
learns how sharp the scores are. The second learns the odds that a rule's label is right, from
the rule system, the class that it names, the group's size and what the scores say of it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from askless.learning.default.tensors import array, floats, one_hot

TAMED_FROM = 0.18
SHARPNESS_SPREAD = 4.0
DIFFERENCE_SPREAD = 3.5
# The prior of a rule system that works: mean and spread of each term in its labels' log odds.
# Such a system is usually right, more so for frequent texts, and knows what the scores do not.
TRUST = (0.3, 1.3)
TRUST_BY_SCORE = (0.4, 0.18)
TRUST_BY_GLUT = (-0.4, 0.5)  # a class that it names for very many groups may be its catch-all
TRUST_BY_SIZE = ((0.6, 0.8), (0.6, 0.8), (0.6, 0.8), (0.3, 0.5))  # for each fourfold growth
TRUST_BY_CLASS = (0.0, 1.1)
BENEFIT_OF_DOUBT = 1.5  # in log odds, for a rule system that has always been right
GOOD_SKILL = 0.75


@dataclass(frozen=True)
class Clues:
    scores: Tensor  # groups x (all evidence, people's answers alone) x classes
    votes: Tensor  # groups x rule systems: the class's position, or -1
    log_rows: Tensor

    def without(self, system: int) -> "Clues":
        votes = self.votes.clone()
        votes[:, system] = -1
        return Clues(self.scores, votes, self.log_rows)


@dataclass(frozen=True)
class Blend:
    sharpness: Tensor  # of each regression
    trust: Tensor  # rule systems x terms of the log odds, those by class last
    glut: Tensor  # rule systems x classes: the log of how much oftener than evenly it is named
    skill: Tensor

    def deferring(self) -> "Blend":
        """For delivered labels: a narrow win over a good rule system is mostly a slip."""
        trust = self.trust.clone()
        trust[:, 0] += BENEFIT_OF_DOUBT * ((self.skill - GOOD_SKILL) / (1 - GOOD_SKILL)).clamp(
            min=0
        )
        return replace(self, trust=trust)

    def beliefs(self, clues: Clues) -> Tensor:
        logits = self.sharpness @ _tamed(clues.scores)
        if (clues.votes >= 0).any():
            votes = _Votes.of(logits, clues, self.glut)
            logits = logits.scatter_add(1, votes.labels, votes.boosts(self.trust))
        return logits.softmax(1)


@dataclass(frozen=True)
class _Votes:
    """Each tensor starts with groups x rule systems."""

    labels: Tensor
    given: Tensor
    terms: Tensor  # of the fitted log odds, in the order of the priors
    log_odds: Tensor  # by the scores alone, shared among the rule systems that give this label

    @classmethod
    def of(cls, logits: Tensor, clues: Clues, glut: Tensor) -> "_Votes":
        labels = clues.votes.clamp(min=0)
        log_odds = logits.softmax(1).gather(1, labels).logit(1e-5)
        alike = (clues.votes[:, :, None] == clues.votes[:, None]).sum(2)
        growth = (clues.log_rows / math.log(4))[:, None].expand_as(labels)
        terms = [
            torch.ones_like(log_odds),
            log_odds + math.log(logits.shape[1]),
            glut.T.gather(0, labels),
            *((growth - step).clamp(0, 1) for step in range(len(TRUST_BY_SIZE))),
        ]
        return cls(labels, clues.votes >= 0, torch.stack(terms, 2), log_odds / alike)

    def boosts(self, trust: Tensor) -> Tensor:
        """What each label adds to its class's logit, to bring its log odds to the fitted ones."""
        shared = self.terms.shape[2]
        by_class = trust[:, shared:].T.gather(0, self.labels)
        return ((self.terms * trust[:, :shared]).sum(2) + by_class - self.log_odds) * self.given


def glut_of(votes: Tensor, classes: int) -> Tensor:
    """From the labels of many groups."""
    counts = one_hot(votes, classes).sum(0) + 5
    return (counts / counts.mean(1, keepdim=True) / 2).log().clamp(min=0)


def fit_blend(clues: Clues, targets: Tensor, weights: Tensor, glut: Tensor) -> Blend:
    """The most probable blend, given `targets` (groups x classes) for the answered groups."""

    def misfit(logits: Tensor) -> Tensor:
        return -(logits.log_softmax(1) * targets).sum(1) @ weights

    # The two regressions are much alike, so their sum and their difference are what is learned.
    scores = _tamed(clues.scores)
    turn = targets.new_tensor([[0.7, 0.3], [-1, 1]])
    usual = targets.new_tensor([2 * math.log(targets.shape[1]) + 7, 0])
    spread = targets.new_tensor([SHARPNESS_SPREAD, DIFFERENCE_SPREAD])
    sharpness = _most_probable(lambda x: misfit(x @ turn @ scores), usual, spread) @ turn

    skill = _skill(clues.votes, targets, weights)
    trust, spread = _trust_prior(skill, targets.shape[1])
    if (clues.votes >= 0).any():
        logits = sharpness @ scores
        votes = _Votes.of(logits, clues, glut)
        trust = _most_probable(
            lambda x: misfit(logits.scatter_add(1, votes.labels, votes.boosts(x))), trust, spread
        )
    return Blend(sharpness, trust, glut, skill)


def _tamed(scores: Tensor) -> Tensor:
    """Answers are hard cases: a straight line through them would make easy ones too sure."""
    return TAMED_FROM * (scores / TAMED_FROM).asinh()


def _skill(votes: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Each rule system's agreement with the answers: 0 is chance and 1 is always."""
    chance = 1 / targets.shape[1]
    given = (votes >= 0) * weights[:, None]
    right = (targets.gather(1, votes.clamp(min=0)) * given).sum(0)
    return (right - chance * given.sum(0) + 1) / ((1 - chance) * given.sum(0) + 1)


def _trust_prior(skill: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """The nearer a rule system is to guessing, the nearer its prior is to changing nothing."""
    working = (2.5 * skill).clamp(0, 1)
    works = [TRUST, TRUST_BY_SCORE, TRUST_BY_GLUT, *TRUST_BY_SIZE] + [TRUST_BY_CLASS] * classes
    guesses = [(-math.log(classes), 0.5), (1, 0.05)] + [(0, 0.15)] * (len(works) - 2)
    prior = skill.new_tensor(guesses).lerp(skill.new_tensor(works), working[:, None, None])
    return prior[:, :, 0], prior[:, :, 1]


def _most_probable(misfit: Callable[[Tensor], Tensor], mean: Tensor, spread: Tensor) -> Tensor:
    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        step = floats(flat).view_as(mean).requires_grad_()  # in units of the prior's spread
        with torch.enable_grad():
            total = misfit(mean + spread * step) + step.square().sum() / 2
        return total.item(), array(torch.autograd.grad(total, step)[0].flatten().double())

    # torch.optim would take seconds to import.
    stop = {"maxiter": 60, "ftol": 1e-5}
    found = minimize(loss, np.zeros(mean.numel()), jac=True, method="L-BFGS-B", options=stop)
    return mean + spread * floats(found.x).view_as(mean)
