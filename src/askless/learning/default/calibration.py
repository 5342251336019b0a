"""From scores to probabilities, by one calibrator that is fitted on left-out answers.

    p = softmax(scale * asinh(score / knee) / asinh(REFERENCE / knee))
    log scale = log_scale + size_slope * (the group's size) + vote_slope * (the row's votes)

With a high knee the logits are linear in the scores. With a low one they are logarithms, which
suits scores that are nearly probabilities already, as where a merchant has many classes.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from askless.learning.default.constants import CALIBRATOR_PRIOR
from askless.learning.default.estimation import Parameters, most_probable

_REFERENCE = 0.2  # the score whose logit does not depend on the knee


@dataclass(frozen=True)
class Calibrator:
    """Scalars. The two weights say how much of the sources' evidence is in the prior mean."""

    log_scale: Tensor
    log_knee: Tensor
    size_slope: Tensor
    vote_slope: Tensor
    vote_weight: Tensor
    neighbour_weight: Tensor

    @classmethod
    def of(cls, parameters: Parameters) -> "Calibrator":
        return cls(**{name: parameters[name] for name in CALIBRATOR_PRIOR})

    def logits(self, scores: Tensor, votes: Tensor, sizes: Tensor) -> Tensor:
        """`scores`, which lack the rows' own `votes`, and those are rows x classes."""
        scores = scores + self.vote_weight * votes
        return self.scale(votes, sizes) * (scores / self.log_knee.exp()).asinh()

    def scale(self, votes: Tensor, sizes: Tensor) -> Tensor:
        """Rows x 1: the factor of the asinh. More classes need wider logits to be as sure."""
        usual = (1.2 + math.log(votes.shape[1]) / 3) / (_REFERENCE / self.log_knee.exp()).asinh()
        by_row = self.size_slope * sizes.clamp(max=2) / 2 + self.vote_slope * votes.sum(1)
        return usual * (self.log_scale + by_row[:, None]).exp()


@dataclass(frozen=True)
class LeftOut:
    """The parts of each answer's score, had that answer not been seen: answers x classes.

    The regression is linear, so each part of the prior mean is regressed once, whatever its weight.
    """

    answers: Tensor  # the regression of the answers
    votes: Tensor  # the regression of their votes
    neighbours: Tensor  # what the sources' labels say of the row, less the regression of that

    def scores(self, calibrator: Calibrator) -> Tensor:
        by_votes = calibrator.vote_weight * self.votes
        return self.answers - by_votes + calibrator.neighbour_weight * self.neighbours


def log_loss(logits: Tensor, targets: Tensor) -> Tensor:
    return -(logits.log_softmax(1) * targets).sum()


def fit_calibrator(left_out: LeftOut, votes: Tensor, targets: Tensor, sizes: Tensor) -> Calibrator:
    """Each answer is predicted with its votes and without, since rows come both ways."""
    cases = [votes, 0 * votes] if votes.any() else [votes]

    def loss(parameters: Parameters) -> Tensor:
        calibrator = Calibrator.of(parameters)
        scores = left_out.scores(calibrator)
        losses = [log_loss(calibrator.logits(scores, case, sizes), targets) for case in cases]
        return torch.stack(losses).mean()

    return Calibrator.of(most_probable(loss, CALIBRATOR_PRIOR))
