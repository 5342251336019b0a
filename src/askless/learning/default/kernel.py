"""How alike two groups are: a mix of shared terms and closeness of meaning."""

from dataclasses import dataclass

import polars as pl
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from askless.learning.default.tensors import floats, indices
from askless.learning.default.terms import BUCKETS

FEATURES = ["negative", "terms", "weights", "embedding"]
SHARPNESS = 2.0
SIGN = 0.25  # the length of the coordinate that tells credits from debits
_BLOCK = 256


@dataclass(frozen=True)
class Features:
    """Groups as tensors. Group i has the terms from `offsets[i]` up to `offsets[i + 1]`."""

    dense: Tensor
    offsets: Tensor
    terms: Tensor
    weights: Tensor

    @classmethod
    def of(cls, frame: pl.DataFrame) -> "Features":
        sign = floats(frame["negative"].fill_null(False)) * 2 - 1
        sign *= floats(frame["negative"].is_not_null())  # a class's description has no sign
        return cls(
            torch.cat([floats(frame["embedding"]), SIGN * sign[:, None]], dim=1),
            pad(indices(frame["terms"].list.len()).cumsum(0), (1, 0)),
            indices(frame["terms"].explode(empty_as_null=False)),
            floats(frame["weights"].explode(empty_as_null=False)),
        )

    def __len__(self) -> int:
        return len(self.dense)

    def part(self, start: int, stop: int) -> "Features":
        offsets = self.offsets[start : stop + 1]
        span = slice(int(offsets[0]), int(offsets[-1]))
        dense = self.dense[start:stop]
        return Features(dense, offsets - offsets[0], self.terms[span], self.weights[span])

    def owners(self) -> Tensor:
        """The group of each term."""
        return torch.repeat_interleave(self.offsets.diff())

    def times(self, table: Tensor, slots: Tensor) -> Tensor:
        """The sparse matrix of terms times a table, in which `slots` gives each bucket's row."""
        rows = slots[self.terms]
        present = rows >= 0
        offsets = pad(present.cumsum(0), (1, 0))[self.offsets[:-1]]
        present = present.nonzero()[:, 0]
        return embedding_bag(
            rows[present].long(),
            table,
            offsets,
            mode="sum",
            per_sample_weights=self.weights[present],
        )

    def vocabulary(self) -> tuple[Tensor, int]:
        """A slot for each bucket that these groups use, -1 for the others, and their number."""
        used = self.terms.unique()
        slots = torch.full((BUCKETS,), -1, dtype=torch.int32, device=used.device)
        slots[used] = torch.arange(len(used), dtype=torch.int32, device=used.device)
        return slots, len(used)


def shared_terms(left: Features, right: Features) -> Tensor:
    """The cosine of the term weights, left x right."""
    cosines = left.dense.new_empty(len(left), len(right))
    for start in range(0, len(right), _BLOCK):  # a block's table fits the processor's cache
        block = right.part(start, start + _BLOCK)
        slots, size = block.vocabulary()
        table = cosines.new_zeros(size, len(block))
        table[slots[block.terms].long(), block.owners()] = block.weights
        cosines[:, start : start + _BLOCK] = left.times(table, slots)
    return cosines


def closeness(left: Features, right: Features) -> Tensor:
    """A Gaussian kernel on the embeddings, left x right."""
    exponent = -SHARPNESS / 2 * right.dense.square().sum(1)
    exponent = torch.addmm(exponent, left.dense, right.dense.T, alpha=SHARPNESS)
    return exponent.sub_(SHARPNESS / 2 * left.dense.square().sum(1, keepdim=True)).exp_()


def kernel(left: Features, right: Features, term_share: float) -> Tensor:
    return closeness(left, right).lerp_(shared_terms(left, right), term_share)


class Expansion:
    """The functions sum_i kernel(x, basis_i) duals_i, ready to be taken at many x."""

    def __init__(self, basis: Features, duals: Tensor, term_share: float) -> None:
        self._basis = basis
        self._duals = (1 - term_share) * duals
        # Shared terms are linear, so that part collapses into one weight for each term.
        self._slots, size = basis.vocabulary()
        by_term = self._slots[basis.terms].sort(stable=True)
        counts = torch.bincount(by_term.values, minlength=size)
        self._table = embedding_bag(
            basis.owners()[by_term.indices],
            term_share * duals.contiguous(),
            counts.cumsum(0) - counts,
            mode="sum",
            per_sample_weights=basis.weights[by_term.indices],
        )

    def at(self, points: Features) -> Tensor:
        values = points.times(self._table, self._slots)
        for start in range(0, len(points), _BLOCK):
            block = points.part(start, start + _BLOCK)
            values[start : start + _BLOCK].addmm_(closeness(block, self._basis), self._duals)
        return values
