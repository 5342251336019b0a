"""How a source errs: one observation model for every column of labels.

A source's label is right with probability r, and otherwise any other class:

    logit r = intercept + overuse * u[label] + size * sizes(rows) + by_class[label]

u is the log of how much too often the source names that class, which marks a catch-all. Each
group counts once in the fit, because a source repeats its errors. Sources also repeat each other,
so on a row with several labels each source's evidence has a weight.
"""

import math
from dataclasses import dataclass, replace

import polars as pl
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from askless.learning.default import constants
from askless.learning.default.estimation import Parameters, most_probable
from askless.learning.default.tensors import floats, one_hot

_HARDLY_EVER = 0.05


@dataclass(frozen=True)
class Source:
    by_label: Tensor  # for each class: logit r, for a group of one row
    by_size: Tensor
    accuracy: Tensor  # on the answered groups
    credence: Tensor  # the probability that its labels have to do with the rows at all
    coverage: Tensor  # the share of the groups asked about for which it gave a label
    with_others: Tensor  # the weight of its evidence beside another source's

    @property
    def is_useless(self) -> bool:
        """It more likely guesses than not, or it nearly always abstains."""
        return bool(self.credence < 0.5 or self.coverage < _HARDLY_EVER)

    def log_odds(self, votes: Tensor, sizes: Tensor) -> Tensor:
        return self.by_label[votes] + self.by_size * sizes

    def chances(self, beliefs: Tensor, sizes: Tensor) -> Tensor:
        """Rows x labels: the chance of each label, about a row whose class has these beliefs."""
        right = (self.by_label + self.by_size * sizes[:, None]).sigmoid()
        wrong = beliefs * (1 - right) / max(beliefs.shape[1] - 1, 1)
        return beliefs * right + wrong.sum(1, keepdim=True) - wrong


Sources = dict[str, Source]  # by the column that holds its labels, as positions among the classes


def sizes(rows: pl.DataFrame) -> Tensor:
    """The size of each row's group: 0 for one row or none, and 1 more for each fourfold, to 4."""
    return (floats(rows["rows"]).nan_to_num(1).log() / math.log(4)).clamp(max=4)


def votes_of(rows: pl.DataFrame, column: str) -> Tensor:
    """The position of each row's label, or -1."""
    return floats(rows[column]).nan_to_num(-1).long()


def vote_mean(sources: Sources, rows: pl.DataFrame, classes: int) -> Tensor:
    """Rows x classes: P(class | the row's labels) from an even prior, less its smallest entry.

    So a row without labels has zeros, and one label that is right with probability r has about r.
    """
    posterior = _evidence(sources, rows, classes).softmax(1)
    return posterior - posterior.amin(1, keepdim=True)


def _evidence(sources: Sources, rows: pl.DataFrame, classes: int) -> Tensor:
    """Rows x classes: the sum of the labels' log likelihood ratios."""
    size = sizes(rows)
    votes = [votes_of(rows, column) for column in sources]
    several = sum((own >= 0 for own in votes), 0 * size) > 1
    logits = size.new_zeros(len(rows), classes)
    for own, source in zip(votes, sources.values(), strict=True):
        log_ratio = (source.log_odds(own, size) + math.log(max(classes - 1, 1))).clamp(min=0)
        weight = source.credence * torch.where(several, source.with_others, 1) * (own >= 0)
        logits = logits.scatter_add(1, own.clamp(min=0)[:, None], (weight * log_ratio)[:, None])
    return logits


def fit_sources(columns: list[str], answers: pl.DataFrame, groups: pl.DataFrame) -> Sources:
    """`answers` have a `belief` and their labels; `groups` has each source's label for a group."""
    targets = floats(answers["belief"])
    once = floats(answers.select(1 / pl.len().over("group")).to_series())
    alone = {column: _fit_source(column, answers, targets, once, groups) for column in columns}
    if len(alone) < 2:
        return alone

    def together(fitted: Parameters) -> Sources:
        weights = zip(alone.items(), fitted["weights"].clamp(0, 1), strict=True)
        return {column: replace(source, with_others=w) for (column, source), w in weights}

    def loss(parameters: Parameters) -> Tensor:
        logits = _evidence(together(parameters), answers, targets.shape[1])
        return cross_entropy(logits, once[:, None] * targets, reduction="sum")

    return together(
        most_probable(loss, {"weights": constants.WITH_OTHERS}, {"weights": len(alone)})
    )


def _fit_source(
    column: str, answers: pl.DataFrame, targets: Tensor, once: Tensor, groups: pl.DataFrame
) -> Source:
    classes = targets.shape[1]
    named = votes_of(groups, column)
    counts = torch.bincount(named[named >= 0], minlength=classes) + 5.0
    overuse = (counts / counts.mean() / 2).log().clamp(min=0)
    coverage = ((named >= 0).sum() + 1) / (groups[column].count() + 1)

    votes, size = votes_of(answers, column), sizes(answers)
    right = (targets * one_hot(votes, classes)).sum(1)
    weights = once * (votes >= 0) * targets.sum(1)
    accuracy = (right @ weights + 1) / (weights.sum() + 1)
    credence = _credence(right, (targets.sum(0) + 1)[votes] / (targets.sum() + classes), weights)

    def source(fitted: Parameters) -> Source:
        by_label = fitted["intercept"] + fitted["overuse"] * overuse + fitted["by_class"]
        return Source(by_label, fitted["size"], accuracy, credence, coverage, size.new_ones(()))

    def loss(parameters: Parameters) -> Tensor:
        log_odds = source(parameters).log_odds(votes, size)
        return binary_cross_entropy_with_logits(log_odds, right, weights, reduction="sum")

    return source(most_probable(loss, constants.RELIABILITY_PRIOR, {"by_class": classes}))


def _credence(right: Tensor, by_chance: Tensor, weights: Tensor) -> Tensor:
    """Weigh "it knows the class of some fifths of the rows" against "it is right by chance"."""
    knows = right.new_tensor([0.2, 0.4, 0.6, 0.8])[:, None]
    log_ratios = ((1 - knows) + knows * right / by_chance).log() @ weights
    return (log_ratios.logsumexp(0) + math.log(len(knows))).sigmoid()
