"""Answers within a group: a group is a prior, not a truth.

A row's belief is the group's prior, worth `strength` answers, plus the group's own answers. An
answer counts for less where its exact text or its amount differs from the row's.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl
import torch
from torch import Tensor

from askless.learning.default.tensors import floats, indices
from askless.learning.default.terms import hash_texts

STRENGTHS = (0.03, 0.1, 0.3, 1.0, 2.0, 4.0, 8.0)
DISCOUNTS = (1.0, 0.5, 0.2)
USUAL_STRENGTH = 1.0
_MOST_PAIRS = 200_000


@dataclass(frozen=True)
class Repeats:
    strength: float = USUAL_STRENGTH
    other_text: float = 1.0
    other_size: float = 1.0  # for each step between the amounts

    def update(self, priors: Tensor, rows: pl.DataFrame, answers: pl.DataFrame) -> Tensor:
        """`rows` and `answers` have `group`, `variant` and `size`; answers also a `belief`."""
        pairs = _Pairs.of(rows, answers)
        if not len(pairs.row):
            return priors
        weights = self.weigh(pairs)
        counts = torch.zeros_like(priors).index_add_(0, pairs.row, pairs.said * weights[:, None])
        return (self.strength * priors + counts) / (self.strength + counts.sum(1, keepdim=True))

    def weigh(self, pairs: "_Pairs") -> Tensor:
        return pairs.certainty * self.other_text**pairs.other_text * self.other_size**pairs.steps


@dataclass(frozen=True)
class _Pairs:
    """Each row with each answer in its group."""

    row: Tensor
    answer: Tensor
    said: Tensor
    certainty: Tensor
    other_text: Tensor
    steps: Tensor

    @classmethod
    def of(cls, rows: pl.DataFrame, answers: pl.DataFrame) -> "_Pairs":
        left = rows.select("group", "variant", "size").with_row_index("row")
        right = answers.select("group", "variant", "size").with_row_index("answer")
        pairs = left.join(right, on="group", maintain_order="left_right")
        answer = indices(pairs["answer"])
        return cls(
            indices(pairs["row"]),
            answer,
            floats(answers["belief"])[answer],
            1 - floats(answers["doubt"])[answer],
            floats(pairs["variant"].ne_missing(pairs["variant_right"])),
            floats((pairs["size"] - pairs["size_right"]).abs().fill_null(0)),
        )


def fit_repeats(answers: pl.DataFrame, priors: Tensor) -> Repeats:
    """The settings that best predict each answer from the others in its group."""
    beliefs = floats(answers["belief"])
    expected = (priors * beliefs).sum(1)
    place = pl.int_range(pl.len()).over("group")
    kept = answers.with_row_index().filter(pl.len().over("group") > 1, place < 40)
    if kept.is_empty():
        return Repeats()
    expected, beliefs = expected[indices(kept["index"])], beliefs[indices(kept["index"])]
    pairs = _Pairs.of(kept, kept)
    alike = (pairs.said * beliefs[pairs.row]).sum(1)
    strengths = priors.new_tensor(STRENGTHS)[:, None]
    found = []
    for other_text, other_size in product(DISCOUNTS, repeat=2):
        weights = Repeats(1, other_text, other_size**0.5).weigh(pairs) * (pairs.row != pairs.answer)
        total = torch.zeros_like(expected).index_add_(0, pairs.row, weights)
        agreeing = torch.zeros_like(expected).index_add_(0, pairs.row, weights * alike)
        chance = (strengths * expected + agreeing) / (strengths + total)
        # Each pair is seen from both of its ends, hence the half.
        fit = chance.clamp(min=1e-4).log().sum(1) / 2
        fit -= (strengths[:, 0] / USUAL_STRENGTH).log().square() / 4
        fit += np.log(other_text * other_size)
        best = int(fit.argmax())
        found.append((float(fit[best]), Repeats(STRENGTHS[best], other_text, other_size**0.5)))
    return max(found, key=lambda pair: pair[0])[1]


def with_particulars(rows: pl.DataFrame) -> pl.DataFrame:
    """Add what tells the rows of a group apart: `variant` of the text and `size` of the amount."""
    texts = rows["text"].fill_null("").unique()
    variants = pl.DataFrame({"text": texts, "variant": hash_texts(texts)})
    amount = pl.col("amount").cast(pl.Float64).abs()
    size = (amount + 1).log().clip(0, 30).fill_nan(None).floor().cast(pl.Int8)
    return rows.join(variants, on="text", how="left", maintain_order="left").with_columns(size=size)
