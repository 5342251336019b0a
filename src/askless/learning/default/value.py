"""What an answer about each candidate is worth, and batches that do not repeat themselves."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from askless.learning.default.tensors import array, impurity, one_hot

NEIGHBOURS = 48
LIKELIEST_ANSWERS = 4
OVERLAP = 3


@dataclass(frozen=True)
class Outlook:
    """The groups in view. Each tensor has a line for each."""

    beliefs: Tensor
    rows: Tensor  # the unanswered rows that the group stands for
    own_rows: Tensor
    answers_worth: Tensor  # the weight of its prior and its answers, in answers
    pliancy: Tensor  # how far its logits follow the regression's mean


@dataclass(frozen=True)
class Gains:
    """What an answer about each candidate earns on each group that it reaches; itself first."""

    reached: np.ndarray  # candidates x reach: positions among the groups
    gain: np.ndarray
    left: np.ndarray  # the share of a reached group's possible gain that the answer leaves


def expected_gains(
    outlook: Outlook, candidates: Tensor, influence: Tensor, zero_one: bool
) -> Gains:
    """Imagine each likely answer, move the neighbours by it, and weigh the loss that it removes."""
    influence = influence.scatter(1, candidates[:, None], 0)
    reach = influence.clamp(min=0).square() * (outlook.rows * impurity(outlook.beliefs))
    near = reach.topk(min(NEIGHBOURS, reach.shape[1]), dim=1).indices
    pull = influence.gather(1, near).clamp(0, 1)
    own = outlook.beliefs[candidates]
    chance, answers = own.topk(min(LIKELIEST_ANSWERS, own.shape[1]), dim=1)
    chance = chance / chance.sum(1, keepdim=True)

    before = outlook.beliefs[near].clamp(min=1e-9).log()
    step = (pull * outlook.pliancy[near])[:, :, None]
    gain = torch.zeros_like(pull)
    for answer, weight in zip(answers.T, chance.T, strict=True):
        surprise = one_hot(answer, own.shape[1]) - own
        after = torch.addcmul(before, step, surprise[:, None]).log_softmax(2)
        gain += weight[:, None] * _regret(before, after, zero_one)
    gain *= outlook.rows[near]

    settles = 1 / (outlook.answers_worth[candidates] + 1)
    own_gain = _own_gain(own, settles, outlook.own_rows[candidates], zero_one)
    return Gains(
        array(torch.column_stack([candidates, near])),
        array(torch.column_stack([own_gain, gain])),
        array(torch.column_stack([torch.zeros_like(settles), (1 - pull) ** OVERLAP])),
    )


def _regret(before: Tensor, after: Tensor, zero_one: bool) -> Tensor:
    """The loss of keeping the old belief, if the new one is right. Both are logarithms."""
    now = after.exp()
    if zero_one:
        return now.amax(2) - now.gather(2, before.argmax(2, keepdim=True))[:, :, 0]
    return (now * (after - before)).sum(2) / LOG_SCALE


LOG_SCALE = 2.0


def _own_gain(beliefs: Tensor, settles: Tensor, rows: Tensor, zero_one: bool) -> Tensor:
    """The asked row is settled; the others in its group move a part of the way."""
    best = beliefs.amax(1, keepdim=True)
    if zero_one:
        lead = settles[:, None] - (1 - settles[:, None]) * (best - beliefs)
        others = (beliefs * lead.clamp(min=0) * (beliefs < best)).sum(1)
        return (1 - best[:, 0]) + (rows - 1) * others
    return impurity(beliefs) * (1 + (rows - 1) * settles**2)


def uncertainty(strategy: str, beliefs: Tensor) -> Tensor:
    if strategy == "margin":
        first, second = torch.nn.functional.pad(beliefs, (0, 1)).topk(2, dim=1).values.T
        return 1 - first + second
    return torch.special.entr(beliefs).sum(1)


def disagreement(beliefs: Tensor, spread: Tensor, generator: torch.Generator) -> Tensor:
    """BALD: how much draws from the posterior disagree. `spread` is the logits' deviation."""
    noise = torch.randn(32, 1, beliefs.shape[1], generator=generator).to(beliefs.device)
    draws = (beliefs.clamp(min=1e-9).log() + spread[:, None] * noise).softmax(2)
    entropy = torch.special.entr
    return (entropy(draws.mean(0)).sum(1) - entropy(draws).sum(2).mean(0)).clamp(min=0)


def scores_alone(candidates: Tensor, scores: Tensor) -> Gains:
    """For strategies that look at each candidate by itself."""
    return Gains(array(candidates)[:, None], array(scores)[:, None], np.zeros((len(scores), 1)))


def greedy(
    gains: Gains, taken: np.ndarray, groups: int, count: int
) -> tuple[list[int], list[float]]:
    """The best candidates and their values, each given `taken` and those before it."""
    left = np.ones(groups, np.float32)
    for candidate in np.flatnonzero(taken):
        left[gains.reached[candidate]] *= gains.left[candidate]
    values = np.where(taken, -np.inf, (gains.gain * left[gains.reached]).sum(1))
    order: list[int] = []
    worth: list[float] = []
    while len(order) < min(count, (~taken).sum()):
        # Values only fall, so a candidate that is still best when brought up to date is the best.
        best = int(values.argmax())
        value = float(gains.gain[best] @ left[gains.reached[best]])
        values[best] = -np.inf
        if value < values.max():
            values[best] = value
            continue
        order.append(best)
        worth.append(value)
        left[gains.reached[best]] *= gains.left[best]
    return order, worth
