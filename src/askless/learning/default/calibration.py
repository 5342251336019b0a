"""From scores to probabilities, by one calibrator that is fitted on left-out answers.

    p = softmax(scale * exp(size_slope * size) * asinh(score / knee) / asinh(REFERENCE / knee))

With a high knee the logits are linear in the scores. With a low one they are logarithms, which
suits scores that are nearly probabilities already, as where a merchant has many classes.
"""

import math
from dataclasses import dataclass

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
    vote_weight: Tensor
    neighbour_weight: Tensor

    @classmethod
    def of(cls, parameters: Parameters) -> "Calibrator":
        return cls(**{name: parameters[name] for name in CALIBRATOR_PRIOR})

    def logits(self, scores: Tensor, sizes: Tensor) -> Tensor:
        """`scores` is rows x classes, and `sizes` is `sources.sizes` of the rows' groups."""
        return self.gain(scores.shape[1], sizes)[:, None] * (scores / self.log_knee.exp()).asinh()

    def gain(self, classes: int, sizes: Tensor) -> Tensor:
        """The factor of the asinh. More classes need wider logits to be as sure."""
        usual = 1.2 + math.log(classes) / 3
        scale = (self.log_scale + self.size_slope * sizes.clamp(max=2) / 2).exp()
        return usual * scale / (_REFERENCE / self.log_knee.exp()).asinh()


@dataclass(frozen=True)
class LeftOut:
    """The parts of each answer's score, had that answer not been seen: answers x classes.

    The regression is linear, so each part of the prior mean is regressed once, whatever its weight.
    """

    answers: Tensor  # the regression of the answers
    votes: Tensor  # the row's own votes, less the regression of the other answers' votes
    neighbours: Tensor  # the same for the regression of the sources' labels

    def scores(self, calibrator: Calibrator) -> Tensor:
        by_votes = calibrator.vote_weight * self.votes
        return self.answers + by_votes + calibrator.neighbour_weight * self.neighbours


def log_loss(logits: Tensor, targets: Tensor) -> Tensor:
    return -(logits.log_softmax(1) * targets).sum()


def fit_calibrator(left_out: LeftOut, targets: Tensor, sizes: Tensor) -> Calibrator:
    def loss(parameters: Parameters) -> Tensor:
        calibrator = Calibrator.of(parameters)
        return log_loss(calibrator.logits(left_out.scores(calibrator), sizes), targets)

    return Calibrator.of(most_probable(loss, CALIBRATOR_PRIOR))
