"""From scores to probabilities, by one calibrator that is fitted on left-out evidence.

    p = (1 - e) softmax(scale * asinh(score / knee) / asinh(REFERENCE / knee)) + e / classes
    log scale = log_scale + the sum of a slope times each of the row's traits

With a high knee the logits are linear in the scores. With a low one they are logarithms, which
suits scores that are nearly probabilities already, as where a merchant has many classes.
The share e of outliers falls with each answer about the row's group.
"""

import math
from dataclasses import dataclass, replace

import polars as pl
import torch
from torch import Tensor

from askless.learning.default import constants
from askless.learning.default.estimation import Parameters, most_probable
from askless.learning.default.sources import sizes
from askless.learning.default.tensors import floats

_REFERENCE = 0.2  # the score whose logit does not depend on the knee


@dataclass(frozen=True)
class Calibrator:
    """Scalars. The two weights say how much of the sources' evidence is in the prior mean."""

    log_scale: Tensor
    log_knee: Tensor
    size_slope: Tensor
    answers_slope: Tensor
    vote_slope: Tensor
    unseen_slope: Tensor  # for a row with neither a vote nor an answer about its group
    vote_weight: Tensor
    neighbour_weight: Tensor
    logit_outliers: Tensor  # the share of rows that are of any class, whatever their scores

    @classmethod
    def of(cls, parameters: Parameters) -> "Calibrator":
        return cls(**{name: parameters[name] for name in constants.CALIBRATOR_PRIOR})

    def probabilities(self, scores: Tensor, votes: Tensor, traits: Tensor) -> Tensor:
        """`scores`, which lack the rows' own `votes`, and those are rows x classes."""
        return self.softened(self.logits(scores, votes, traits), traits)

    def softened(self, logits: Tensor, traits: Tensor) -> Tensor:
        outliers = self.logit_outliers.sigmoid() * (1 - traits[:, 1:])
        return logits.softmax(1).lerp(logits.new_tensor(1 / logits.shape[1]), outliers)

    def logits(self, scores: Tensor, votes: Tensor, traits: Tensor) -> Tensor:
        (size, answers), voted = traits.T, votes.sum(1)
        by_row = self.size_slope * size + self.answers_slope * answers + self.vote_slope * voted
        by_row = by_row + self.unseen_slope.detach() * (voted + answers == 0)
        scale = self.scale(scores.shape[1]) * by_row.exp()[:, None]
        return scale * ((scores + self.vote_weight * votes) / self.log_knee.exp()).asinh()

    def scale(self, classes: int) -> Tensor:
        """The factor of the asinh, before the slopes. More classes need wider logits."""
        usual = (1.2 + math.log(classes) / 3) / (_REFERENCE / self.log_knee.exp()).asinh()
        return usual * self.log_scale.exp()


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


def traits_of(rows: pl.DataFrame) -> Tensor:
    """Rows x 2, both from 0 to 1: the size of the row's group, and the `answers` that it has."""
    answers = floats(rows["answers"]).nan_to_num()
    return torch.column_stack([sizes(rows).clamp(max=2) / 2, answers / (answers + 2)])


def log_loss(probabilities: Tensor, targets: Tensor) -> Tensor:
    return -(probabilities.log() * targets).sum()


def fit_calibrator(left_out: LeftOut, votes: Tensor, targets: Tensor, traits: Tensor) -> Calibrator:
    """Each answer is predicted with its votes and without, since rows come both ways."""
    cases = [votes, 0 * votes] if votes.any() else [votes]

    def loss(parameters: Parameters) -> Tensor:
        calibrator = Calibrator.of(parameters)
        scores = left_out.scores(calibrator)
        losses = [
            log_loss(calibrator.probabilities(scores, case, traits), targets) for case in cases
        ]
        return torch.stack(losses).mean()

    return Calibrator.of(most_probable(loss, constants.CALIBRATOR_PRIOR))


def fit_unseen(calibrator: Calibrator, scores: Tensor, targets: Tensor) -> Calibrator:
    """Fit `unseen_slope` to groups that are scored as if they were new."""
    no_votes, no_traits = 0 * scores, scores.new_zeros(len(scores), 2)
    logits = calibrator.logits(scores, no_votes, no_traits)
    prior = {"unseen_slope": constants.CALIBRATOR_PRIOR["unseen_slope"]}

    def loss(parameters: Parameters) -> Tensor:
        sharpened = parameters["unseen_slope"].exp() * logits
        return log_loss(calibrator.softened(sharpened, no_traits), targets)

    return replace(calibrator, **most_probable(loss, prior))
