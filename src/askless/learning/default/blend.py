"""From the regressions' scores and the rule systems' labels to calibrated beliefs.

A conditional logit, fitted on answered groups with each group's own answers left out. It learns
how far to trust each rule system, class by class, and how sharp the scores are.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from askless.learning.default.tensors import one_hot

SHARPNESS_SPREAD = 4.0
TRUST_SPREAD = 2.5
CLASS_TRUST_SPREAD = 1.5
WEIGHT_TRUST_SPREAD = 0.5


@dataclass(frozen=True)
class Clues:
    scores: Tensor  # groups x regressions x classes
    votes: Tensor  # groups x rule systems: the class's position, or -1
    log_rows: Tensor

    def __getitem__(self, chosen: Tensor | slice) -> "Clues":
        return Clues(self.scores[chosen], self.votes[chosen], self.log_rows[chosen])

    def without(self, system: int) -> "Clues":
        votes = self.votes.clone()
        votes[:, system] = -1
        return Clues(self.scores, votes, self.log_rows)


@dataclass(frozen=True)
class Blend:
    sharpness: Tensor  # of each regression: without a rule's label, and with one
    trust: Tensor  # rule systems x (overall, by the log of the group's rows, then by class)

    def logits(self, clues: Clues) -> Tensor:
        logits = (clues.scores * self.sharpness_for(clues)[:, :, None]).sum(1)
        if not len(self.trust):
            return logits
        votes = clues.votes.clamp(min=0)
        by_class = self.trust[:, 2:].T.gather(0, votes)
        trust = self.trust[:, 0] + self.trust[:, 1] * clues.log_rows[:, None] + by_class
        return logits.scatter_add(1, votes, trust * (clues.votes >= 0))

    def beliefs(self, clues: Clues) -> Tensor:
        return self.logits(clues).softmax(1)

    def sharpness_for(self, clues: Clues) -> Tensor:
        return self.sharpness[(clues.votes >= 0).any(1).long()]


def fit_blend(clues: Clues, targets: Tensor, weights: Tensor) -> Blend:
    """The most probable blend, given `targets` (groups x classes) for the answered groups."""
    _, regressions, classes = clues.scores.shape
    usual = math.log(classes) + 5
    sharpness = targets.new_tensor([[usual], [usual / 3]]).expand(2, regressions) / regressions
    trust = targets.new_zeros(clues.votes.shape[1], 2 + classes)
    trust[:, 0] = math.log(classes) + 1
    spread = targets.new_tensor(
        [TRUST_SPREAD, WEIGHT_TRUST_SPREAD] + [CLASS_TRUST_SPREAD] * classes
    )
    # The search runs in units of the prior's spread, where every direction is equally steep.
    steps = [torch.zeros_like(part, requires_grad=True) for part in (sharpness, trust)]

    def blend() -> Blend:
        return Blend(sharpness + SHARPNESS_SPREAD * steps[0], trust + spread * steps[1])

    def loss() -> Tensor:
        search.zero_grad()
        misfit = -(blend().logits(clues).log_softmax(1) * targets).sum(1) @ weights
        total = misfit + sum(step.square().sum() for step in steps) / 2
        total.backward()
        return total

    search = torch.optim.LBFGS(
        steps, max_iter=40, history_size=10, tolerance_change=1e-2, line_search_fn="strong_wolfe"
    )
    with torch.enable_grad():
        search.step(loss)
    with torch.no_grad():
        return blend()


def agreement(clues: Clues, targets: Tensor) -> Tensor:
    """Groups x rule systems: how much of each target its rule label has."""
    return (one_hot(clues.votes, targets.shape[1]) * targets[:, None]).sum(2)
