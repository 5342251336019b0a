"""How alike two groups are: a mix of shared terms and closeness of meaning."""

from dataclasses import dataclass

import polars as pl
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize, pad

from askless.learning.default.posterior import factor
from askless.learning.default.tensors import floats, indices
from askless.learning.default.terms import BUCKETS, FIRST_WORD_BUCKET
from askless.learning.default.views import WIDTH

FEATURES = ["negative", "terms", "weights", "views"]
SHARPNESS = 2.0
SIGN = 0.25  # the length of the coordinate that tells credits from debits
MOST_CENTRES = 2048
_BLOCK = 256


@dataclass(frozen=True)
class Mix:
    """The kernel's settings."""

    ngrams: float = 0.2  # the shares of the two kinds of term; the dense views have the rest
    words: float = 0.1
    smoothing: float = 0.0  # how far a meaning is drawn towards its neighbours
    lead: float = 0.0  # the opening words' share of the dense views
    noise: float = 0.4  # of an answer

    @property
    def dense(self) -> float:
        return 1 - self.ngrams - self.words


@dataclass(frozen=True)
class Features:
    """Groups as tensors. Group i has the terms from `offsets[i]` up to `offsets[i + 1]`."""

    dense: Tensor
    offsets: Tensor
    terms: Tensor
    weights: Tensor

    @classmethod
    def of(cls, frame: pl.DataFrame, mix: Mix) -> "Features":
        terms = indices(frame["terms"].explode(empty_as_null=False))
        weights = floats(frame["weights"].explode(empty_as_null=False))
        weights *= torch.where(terms < FIRST_WORD_BUCKET, mix.ngrams**0.5, mix.words**0.5)
        offsets = pad(indices(frame["terms"].list.len()).cumsum(0), (1, 0))
        return cls(dense_vectors(frame, mix), offsets, terms, weights)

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
        rows = slots.index_select(0, self.terms)
        starts = self.offsets[:-1].int()
        return embedding_bag(rows, table, starts, mode="sum", per_sample_weights=self.weights)

    def vocabulary(self) -> tuple[Tensor, int]:
        """A slot for each bucket that these groups use, and the number of slots.

        All other buckets share slot 0, which tables leave empty.
        """
        used = self.terms.unique()
        slots = torch.zeros(BUCKETS, dtype=torch.int32, device=used.device)
        slots[used] = torch.arange(1, len(used) + 1, dtype=torch.int32, device=used.device)
        return slots, len(used) + 1


def shared_terms(left: Features, right: Features) -> Tensor:
    """The product of the term weights, left x right."""
    cosines = left.dense.new_empty(len(left), len(right))
    for start in range(0, len(right), _BLOCK):  # a block's table fits the processor's cache
        block = right.part(start, start + _BLOCK)
        slots, size = block.vocabulary()
        table = cosines.new_zeros(size, len(block))
        table[slots[block.terms].long(), block.owners()] = block.weights
        cosines[:, start : start + _BLOCK] = left.times(table, slots)
    return cosines


def dense_vectors(frame: pl.DataFrame, mix: Mix) -> Tensor:
    """The views in one vector, with the sign of the amount; a class's description has none."""
    meaning, around, lead = floats(frame["views"]).split(WIDTH, dim=1)
    length = meaning.norm(dim=1, keepdim=True) * (1 - mix.lead) ** 0.5
    sign = floats((frame["negative"].cast(pl.Int8) * 2 - 1).fill_null(0))
    parts = [normalize(meaning + mix.smoothing * around) * length, SIGN * sign[:, None]]
    return torch.cat([*parts, lead * mix.lead**0.5] if mix.lead else parts, dim=1)


def closeness(left: Tensor, right: Tensor) -> Tensor:
    """A Gaussian kernel where the vectors have full length; shorter ones are close to nothing."""
    offset = left.new_tensor(-SHARPNESS * (1 + SIGN**2))
    return torch.addmm(offset, left, right.T, alpha=SHARPNESS).exp_()


def kernel(left: Features, right: Features, mix: Mix) -> Tensor:
    return shared_terms(left, right).add_(closeness(left.dense, right.dense), alpha=mix.dense)


def lower_gram(basis: Features, mix: Mix) -> Tensor:
    """The kernel of the basis with itself. Only the lower triangle is sure to be filled."""
    gram = basis.dense.new_zeros(len(basis), len(basis))
    for start in range(0, len(basis), _BLOCK):
        below, block = basis.part(start, len(basis)), basis.part(start, start + _BLOCK)
        gram[start:, start : start + _BLOCK] = kernel(below, block, mix)
    return gram


class Expansion:
    """The functions sum_i kernel(x, basis_i) duals_i, ready to be taken at many x."""

    def __init__(self, basis: Features, duals: Tensor, mix: Mix, *, quick: bool = False) -> None:
        self._centres, self._duals = basis.dense, mix.dense * duals
        if quick and len(basis) > 1.5 * MOST_CENTRES:
            self._centres, self._duals = _reduced(self._centres, self._duals)
        # Shared terms are linear, so that part collapses into one weight for each term.
        self._slots, size = basis.vocabulary()
        by_term = self._slots[basis.terms].sort(stable=True)
        counts = torch.bincount(by_term.values, minlength=size)
        self._table = embedding_bag(
            basis.owners()[by_term.indices],
            duals.contiguous(),
            counts.cumsum(0) - counts,
            mode="sum",
            per_sample_weights=basis.weights[by_term.indices],
        )

    def at(self, points: Features) -> Tensor:
        values = points.times(self._table, self._slots)
        for start in range(0, len(points), _BLOCK):
            block = points.dense[start : start + _BLOCK]
            values[start : start + _BLOCK].addmm_(closeness(block, self._centres), self._duals)
        return values


def _reduced(centres: Tensor, duals: Tensor) -> tuple[Tensor, Tensor]:
    """Nearly the same functions from the centres that weigh most, so that labelling stays quick."""
    kept = centres[duals.norm(dim=1).topk(MOST_CENTRES).indices]
    values = torch.cat([closeness(block, centres) @ duals for block in centres.split(_BLOCK)])
    design = closeness(kept, centres).double()  # least squares at all the centres
    lower = factor(design @ design.T, design.new_tensor(1e-3))
    return kept, torch.cholesky_solve(design @ values.double(), lower).float()
