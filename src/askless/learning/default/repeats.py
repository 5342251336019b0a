"""Answers within a group: a group is a prior, not a truth.

A row's belief is the group's prior, worth `strength` answers, plus the group's own answers. An
answer counts for less where its exact text, its amount or its rule label differs from the row's.
That belief is in turn the prior of the row's exact text, so that one shop of a chain can differ.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product, starmap

import polars as pl
from torch import Tensor
from torch.nn.functional import normalize

from askless.learning.default.tensors import floats, indices
from askless.learning.default.terms import hash_texts

STRENGTHS = (0.03, 0.1, 0.3, 1.0, 2.0, 4.0, 8.0)
OTHER_TEXT = (1.0, 0.5, 0.2)
OTHER_SIZE = (1.0, 0.7, 0.45)
OTHER_RULE = (0.05, 1.0)  # of equally good settings, the first is taken
OWN_TEXT = (0.0, 0.3, 1.0, 3.0)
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
    own_text: float = OWN_TEXT[0]  # an answer about the very text, against all else that is known

    @property
    def texts_explain_exceptions(self) -> bool:
        """Most groups hold one class, and an exception is likely a text of its own."""
        return self.strength < 1 and self.own_text > 0

    def update(self, priors: Tensor, rows: pl.DataFrame, answers: pl.DataFrame) -> Tensor:
        """`rows` have `group`, and may have `variant`, `size` and rule labels."""
        answers = answers.filter(answers["group"].is_in(rows["group"].implode()))
        if answers.is_empty():
            return priors
        pairs = _Pairs.of(rows, answers)
        return self._updated(priors, floats(answers["belief"])[pairs.answer], pairs, self.strength)

    def temper(self, beliefs: Tensor) -> Tensor:
        """Where groups hold many classes, no row is as sure as the hard cases suggest."""
        if self.strength <= 1:
            return beliefs
        return normalize(beliefs ** (1 / (1 + _TEMPERING * math.log(self.strength))), p=1)

    def _updated(
        self, priors: Tensor, said: Tensor, pairs: _Pairs, strength: Tensor | float
    ) -> Tensor:
        """`said` has a line for each pair. Fitting tries a `strength` for each column."""
        discounts = said.new_tensor([self.other_text, self.other_size, self.other_rule])
        certainty, differs = pairs.certainty[:, None], pairs.differences[:, :1]
        weights = certainty * (pairs.differences @ discounts.log()).exp()[:, None]

        def totals(values: Tensor) -> Tensor:
            return priors.new_zeros(len(priors), values.shape[1]).index_add_(0, pairs.row, values)

        levels = [weights / strength]
        if self.own_text:
            # Where all of a group's answers are about this text, they have counted already.
            others = totals(certainty * differs) / totals(certainty).clamp(min=1e-9)
            levels.append(weights * self.own_text * (1 - differs) * others[pairs.row])
        for level in levels:
            priors = (priors + totals(said * level)) / (1 + totals(level))
        return priors


def fit_repeats(answers: pl.DataFrame, priors: Tensor) -> Repeats:
    """The settings that best predict each answer from the others in its group."""
    early = pl.int_range(pl.len()).over("group") < _MOST_IN_A_GROUP
    kept = answers.with_row_index().filter(pl.len().over("group") > 1, early)
    if kept.is_empty():
        return Repeats()
    said, pairs = floats(kept["belief"]), _Pairs.of(kept, kept)
    others = replace(pairs, certainty=pairs.certainty * (pairs.row != pairs.answer))
    expected = (priors[indices(kept["index"])] * said).sum(1, keepdim=True)
    alike = (said[pairs.answer] * said[pairs.row]).sum(1, keepdim=True)

    def best_of(settings: Iterable[Repeats], strengths: Sequence[float]) -> Repeats:
        merits = {}
        for setting in settings:
            chances = setting._updated(expected, alike, others, priors.new_tensor(strengths))
            fits = chances.clamp(min=1e-4).log().sum(0) / 2  # each pair is seen from both ends
            for strength, fit in zip(strengths, fits.tolist(), strict=True):
                tried = replace(setting, strength=strength)
                merits[tried] = fit + _log_prior(tried)
        return max(merits, key=merits.__getitem__)

    # One after the other: ranking goes by `strength` alone, so that must hold for any text.
    best = best_of(starmap(Repeats, product([1.0], OTHER_TEXT, OTHER_SIZE, OTHER_RULE)), STRENGTHS)
    return best_of((replace(best, own_text=weight) for weight in OWN_TEXT), [best.strength])


def _log_prior(repeats: Repeats) -> float:
    discounts = math.log(repeats.other_text * repeats.other_size**2)
    own_text = repeats.own_text * repeats.texts_explain_exceptions
    return discounts + own_text - math.log(repeats.strength) ** 2 / 4


def variants(texts: pl.Series) -> pl.Series:
    """Stands for the exact text, without holding it."""
    distinct = texts.drop_nulls().unique()
    hashes = hash_texts(distinct)
    return texts.replace_strict(distinct, hashes, default=None, return_dtype=pl.UInt64)


def sizes(amounts: pl.Series) -> pl.Series:
    """The order of magnitude."""
    return amounts.cast(pl.Float64).abs().log1p().clip(0, 30).fill_nan(None).floor().cast(pl.Int8)
