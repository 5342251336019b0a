"""Expected error reduction: imagine each likely answer, and add up the loss that it removes."""

from collections.abc import Callable

import polars as pl
import torch
from torch import Tensor

from askless.learning.default.batches import Gains
from askless.learning.default.model import Fitted
from askless.learning.default.outlook import Outlook
from askless.learning.default.tensors import array, impurity, one_hot

NEIGHBOURS = 48
LIKELIEST_ANSWERS = 4
OVERLAP = 3
NEIGHBOURS_WEIGHT = 0.5  # their gains are less sure than the group's own
# Logits move less than the blend's sharpness suggests, because it tames large scores.
PLIANCY = 0.33
# A text seen n times will come again less than n times; the rest of its weight is for new texts.
OWN_DISCOUNT = 0.8

# The loss of keeping the old belief if the new one is right, from their logarithms.
Regret = Callable[[Tensor, Tensor], Tensor]


def log_regret(before: Tensor, after: Tensor) -> Tensor:
    """Divided so that it is roughly in rows, like the 0/1 loss."""
    return (after.exp() * (after - before)).sum(-1) / 2


def zero_one_regret(before: Tensor, after: Tensor) -> Tensor:
    kept = after.gather(-1, before.argmax(-1, keepdim=True).expand(*after.shape[:-1], 1))
    return after.amax(-1).exp() - kept[..., 0].exp()


def expected_gains(
    model: Fitted, outlook: Outlook, candidates: Tensor, influence: Tensor, regret: Regret
) -> Gains:
    """`influence` is candidates x groups, as the posterior gives it."""
    beliefs, answered = outlook.beliefs, outlook.column("answered")
    rows = outlook.column(pl.col("rows") - pl.col("answered")).clamp(min=0)
    weight = rows * outlook.column("stands_for") * outlook.appeal
    strength = model.repeats.strength
    pliancy = PLIANCY * model.blend.sharpness.sum().clamp(min=1) * strength / (strength + answered)

    influence = influence.clamp(0, 1).scatter_(1, candidates[:, None], 0)
    reach = influence.square().mul_(weight * impurity(beliefs) * pliancy.square())
    near = reach.topk(min(NEIGHBOURS, len(beliefs)), dim=1).indices
    pull = influence.gather(1, near)

    own = beliefs[candidates]
    chances, answers = own.topk(min(LIKELIEST_ANSWERS, own.shape[1]), dim=1)
    chances = chances / chances.sum(1, keepdim=True)
    logs = beliefs.clamp(min=1e-9).log()
    before, step = logs[near], (pull * pliancy[near])[:, :, None]
    gain = torch.zeros_like(pull)
    for answer, chance in zip(answers.T, chances.T, strict=True):
        surprise = one_hot(answer, own.shape[1]) - own
        after = torch.addcmul(before, step, surprise[:, None]).log_softmax(2)
        gain += chance[:, None] * regret(before, after).clamp(min=0)

    # The asked row is settled, and the others in its group move a part of the way. Here the loss
    # is quadratic: the log loss would spend answers on heavy groups that are all but certain.
    part = 1 / (strength + answered[candidates] + 1)
    own_gain = impurity(own) * (1 - OWN_DISCOUNT + (rows[candidates] - 1).clamp(min=0) * part**2)
    gain = torch.column_stack([own_gain, NEIGHBOURS_WEIGHT * gain * weight[near]])
    gain *= outlook.appeal[candidates, None]
    left = torch.column_stack([torch.zeros_like(part), (1 - pull) ** OVERLAP])
    return Gains(array(torch.column_stack([candidates, near])), array(gain), array(left))
