"""Answers within a group: a group is a prior, not a truth.

A row's belief is the group's prior, worth `strength` answers, plus the group's own answers. An
answer counts for less where its exact text, its amount or its rule label differs from the row's.
"""

import math
from dataclasses import dataclass
from itertools import product

import polars as pl
import torch
from torch import Tensor
from torch.nn.functional import normalize

from askless.learning.default.tensors import floats, indices
from askless.learning.default.terms import hash_texts

STRENGTHS = (0.03, 0.1, 0.3, 1.0, 2.0, 4.0, 8.0)
OTHER_TEXT = (1.0, 0.5, 0.2)
OTHER_SIZE = (1.0, 0.7, 0.45)
OTHER_RULE = (0.05, 1.0)  # of equally good settings, the first is taken
_TEMPERING = 0.05
_MOST_IN_A_GROUP = 40  # for fitting, whose pairs grow with the square of it
_PARTICULARS = "^(variant|size|rule_.*)$"


@dataclass(frozen=True)
class _Pairs:
    """Each row with each answer in its group."""

    row: Tensor
    answer: Tensor
    certainty: Tensor
    differences: Tensor  # pairs x (text, steps between the amounts, rule label)

    @classmethod
    def of(cls, rows: pl.DataFrame, answers: pl.DataFrame) -> "_Pairs":
        right = answers.select("group", _PARTICULARS)
        left = pl.concat(
            [right.clear(), rows.select("group", _PARTICULARS)], how="diagonal_relaxed"
        )
        right = right.with_columns(answers["doubt"]).with_row_index("answer")
        pairs = left.with_row_index("row").join(right, on="group", maintain_order="left_right")
        rules = [pl.col(c) != pl.col(f"{c}_right") for c in right.columns if c.startswith("rule_")]
        differences = pairs.select(
            text=pl.col("variant").ne_missing(pl.col("variant_right")),
            steps=(pl.col("size") - pl.col("size_right")).abs(),
            rule=pl.any_horizontal(False, *rules),
        )
        return cls(
            indices(pairs["row"]),
            indices(pairs["answer"]),
            1 - floats(pairs["doubt"]),
            floats(differences.cast(pl.Float32).fill_null(0)),
        )


@dataclass(frozen=True)
class Repeats:
    strength: float = 1.0
    other_text: float = OTHER_TEXT[0]
    other_size: float = OTHER_SIZE[0]  # for each step between the amounts
    other_rule: float = OTHER_RULE[0]

    def update(self, priors: Tensor, rows: pl.DataFrame, answers: pl.DataFrame) -> Tensor:
        """`rows` have `group`, and may have `variant`, `size` and rule labels."""
        answers = answers.filter(answers["group"].is_in(rows["group"].implode()))
        if answers.is_empty():
            return priors
        pairs = _Pairs.of(rows, answers)
        said = floats(answers["belief"])[pairs.answer] * self.weigh(pairs)[:, None]
        counts = torch.zeros_like(priors).index_add_(0, pairs.row, said)
        return (self.strength * priors + counts) / (self.strength + counts.sum(1, keepdim=True))

    def temper(self, beliefs: Tensor) -> Tensor:
        """Where groups hold many classes, no row is as sure as the hard cases suggest."""
        if self.strength <= 1:
            return beliefs
        return normalize(beliefs ** (1 / (1 + _TEMPERING * math.log(self.strength))), p=1)

    def weigh(self, pairs: _Pairs) -> Tensor:
        discounts = pairs.certainty.new_tensor([self.other_text, self.other_size, self.other_rule])
        return pairs.certainty * (pairs.differences @ discounts.log()).exp()


def fit_repeats(answers: pl.DataFrame, priors: Tensor) -> Repeats:
    """The settings that best predict each answer from the others in its group."""
    early = pl.int_range(pl.len()).over("group") < _MOST_IN_A_GROUP
    kept = answers.with_row_index().filter(pl.len().over("group") > 1, early)
    if kept.is_empty():
        return Repeats()
    said, pairs = floats(kept["belief"]), _Pairs.of(kept, kept)
    expected = (priors[indices(kept["index"])] * said).sum(1)
    alike = (said[pairs.answer] * said[pairs.row]).sum(1)
    strengths = priors.new_tensor(STRENGTHS)[:, None]
    found = []
    for text, size, rule in product(OTHER_TEXT, OTHER_SIZE, OTHER_RULE):
        weights = Repeats(1, text, size, rule).weigh(pairs) * (pairs.row != pairs.answer)
        total = torch.zeros_like(expected).index_add_(0, pairs.row, weights)
        agreeing = torch.zeros_like(expected).index_add_(0, pairs.row, weights * alike)
        chance = (strengths * expected + agreeing) / (strengths + total)
        fit = chance.clamp(min=1e-4).log().sum(1) / 2  # each pair is seen from both of its ends
        fit += math.log(text * size**2) - strengths[:, 0].log().square() / 4  # the prior
        best = int(fit.argmax())
        found.append((float(fit[best]), Repeats(STRENGTHS[best], text, size, rule)))
    return max(found, key=lambda pair: pair[0])[1]


def variants(texts: pl.Series) -> pl.Series:
    """Stands for the exact text, without holding it."""
    distinct = texts.drop_nulls().unique()
    hashes = hash_texts(distinct)
    return texts.replace_strict(distinct, hashes, default=None, return_dtype=pl.UInt64)


def sizes(amounts: pl.Series) -> pl.Series:
    """The order of magnitude."""
    return amounts.cast(pl.Float64).abs().log1p().clip(0, 30).fill_nan(None).floor().cast(pl.Int8)
