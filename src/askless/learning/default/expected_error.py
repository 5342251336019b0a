"""Expected error reduction: imagine each likely answer, and add up the loss that it removes."""

from collections.abc import Callable

import torch
from torch import Tensor

from askless.learning.default import constants
from askless.learning.default.batches import Gains
from askless.learning.default.model import Fitted
from askless.learning.default.outlook import Outlook
from askless.learning.default.sources import sizes
from askless.learning.default.tensors import array, greatest, impurity, indices

_LIKELIEST_ANSWERS = 4


class Imagined:
    """The neighbours' beliefs, had a candidate drawn each of its likeliest answers.

    An answer moves a neighbour's logits by `step` x (the answer - the candidate's belief). The
    answers differ in one class only, so all the others are worked out once.
    """

    def __init__(self, before: Tensor, step: Tensor, own: Tensor, answers: Tensor) -> None:
        """Candidates x: neighbours x classes, neighbours, classes, and answers."""
        self._before, self._step, self._own = before, step[:, :, None], own[:, None]
        self._answers = answers[:, None].expand(-1, step.shape[1], -1)
        self._odds = (self._step * -self._own).exp_().mul_(before)
        self._answered = self._odds.gather(2, self._answers) * self._step.exp()
        self._added = self._answered * -(-self._step).expm1()
        self._total = self._odds.sum(2, keepdim=True) + self._added

    def log_regret(self) -> Tensor:
        """Of keeping the old belief. Halved, so that it is roughly in rows, like the 0/1 loss."""
        own_there = self._own.expand_as(self._odds).gather(2, self._answers)
        expected_own = self._odds @ self._own.mT + self._added * own_there
        return (self._step * (self._answered - expected_own) / self._total - self._total.log()) / 2

    def zero_one_regret(self) -> Tensor:
        label = self._before.argmax(2, keepdim=True)
        kept = self._odds.gather(2, label) + self._added * (self._answers == label)
        return (self._odds.amax(2, keepdim=True).maximum(self._answered) - kept) / self._total


Regret = Callable[[Imagined], Tensor]


def expected_gains(
    model: Fitted, outlook: Outlook, candidates: Tensor, influence: Tensor, regret: Regret
) -> Gains:
    """`influence` is candidates x rows, as the posterior gives it. It is overwritten."""
    beliefs, rows, stake = outlook.beliefs, outlook.unanswered(), outlook.column("stake")
    weight = rows * stake * outlook.column("stands_for") * outlook.appeal
    by_size = (model.calibrator.size_slope * sizes(outlook.rows).clamp(max=2) / 2).exp()
    slope = model.calibrator.scale(beliefs.shape[1]) * by_size
    # Below its usual knee the calibrator is steep only for scores that decide nothing.
    knee = model.calibrator.log_knee.clamp(min=constants.CALIBRATOR_PRIOR["log_knee"].mean).exp()
    step = constants.STEP * slope / knee

    own_pull = influence.clamp_(0, 1).gather(1, candidates[:, None])[:, 0]
    influence.scatter_(1, candidates[:, None], 0)
    reach = influence.square().mul_(weight * impurity(beliefs) * step.square())
    near = greatest(reach, constants.NEIGHBOURS)
    pull = influence.gather(1, near)

    own = beliefs[candidates]
    chances, answers = own.topk(min(_LIKELIEST_ANSWERS, own.shape[1]), dim=1)
    chances = chances / chances.sum(1, keepdim=True)
    imagined = Imagined(beliefs[near], pull * step[near], own, answers)
    gain = (regret(imagined).clamp(min=0) @ chances[:, :, None])[:, :, 0]

    # The asked row is settled, and the others of its group move a part of the way. Here the loss
    # is quadratic: the log loss would spend answers on heavy groups that are all but certain.
    doubt, group = outlook.doubt()[candidates], indices(outlook.rows["group"].rank("dense"))
    reached = constants.OWN_ROW + (rows[candidates] - 1).clamp(min=0) * own_pull**2
    gain = torch.where(group[near] == group[candidates, None], doubt[:, None] * pull**2, gain)
    gain *= constants.NEIGHBOURS_WEIGHT * weight[near]
    gain = torch.column_stack([doubt * stake[candidates] * reached, gain])
    gain *= outlook.appeal[candidates, None]
    left = torch.column_stack([torch.zeros_like(own_pull), (1 - pull) ** constants.OVERLAP])
    return Gains(array(torch.column_stack([candidates, near])), array(gain), array(left))
