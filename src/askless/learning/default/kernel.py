"""The text's kernel, on groups. With d(x) the views in one vector, and t(x) the hashed terms:

k(x, y) = dense exp(2 (d(x) . d(y) - 1 - SIGN^2)) + ngrams t(x) . t(y) + words t'(x) . t'(y)
"""

import math
from dataclasses import dataclass, replace

import polars as pl
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize, pad

from askless.learning.default.posterior import factor
from askless.learning.default.tensors import floats, indices, products
from askless.learning.default.terms import BUCKETS, FIRST_WORD_BUCKET
from askless.learning.default.views import WIDTH

FEATURES = ["negative", "terms", "weights", "views"]
SHARPNESS = 2.0
SIGN = 0.25  # the length of the coordinate that tells credits from debits
MOST_CENTRES = 2048
_SCALE = math.exp(-SHARPNESS * (1 + SIGN**2))
_BLOCK = 512  # of a triangle, whose diagonal blocks are worked out whole
_POINTS_AT_ONCE = 2048
_TERM_BLOCK = 128  # groups whose table of terms fits the processor's cache


@dataclass(frozen=True)
class Mix:
    """The text kernel's parameters."""

    ngrams: float = 0.2  # the shares of the two kinds of term; the dense views have the rest
    words: float = 0.1
    smoothing: float = 0.0  # how far a meaning is drawn towards its neighbours
    lead: float = 0.0  # the opening words' share of the dense views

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
        return cls(
            dense_vectors(*views_of(frame), mix.smoothing, mix.lead), offsets, terms, weights
        )

    @classmethod
    def sparse(cls, matrix: csr_array) -> "Features":
        """Terms alone, for `shared_terms`."""
        weights = floats(matrix.data)
        dense = weights.new_empty(matrix.shape[0], 0)
        return cls(dense, indices(matrix.indptr), indices(matrix.indices), weights)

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
        rows = slots.take(self.terms)
        starts = self.offsets[:-1].int()
        return embedding_bag(rows, table, starts, mode="sum", per_sample_weights=self.weights)

    def vocabulary(self, buckets: int = BUCKETS) -> tuple[Tensor, int]:
        """A slot for each bucket that these groups use, and the number of slots.

        All other buckets share slot 0, which tables leave empty.
        """
        slots = torch.zeros(buckets, dtype=torch.int32, device=self.terms.device)
        places = torch.arange(len(self.terms), dtype=torch.int32, device=slots.device)
        slots.scatter_(0, self.terms, places)  # Of a bucket's places, one is left standing.
        used = self.terms.masked_select(slots.index_select(0, self.terms) == places)
        slots.scatter_(0, used, places[: len(used)] + 1)
        return slots, len(used) + 1


def shared_terms(left: Features, right: Features, *, lower: bool = False) -> Tensor:
    """The product of the term weights, left x right; or only as much as has its lower triangle."""
    slots, terms = right.vocabulary()
    left, right = (replace(side, terms=slots.take(side.terms).long()) for side in (left, right))
    cosines = left.dense.new_zeros(len(left), len(right))
    table = cosines.new_zeros(0, _TERM_BLOCK)
    for start in range(0, len(right), _TERM_BLOCK):
        block, first = right.part(start, start + _TERM_BLOCK), start * lower
        slots, size = block.vocabulary(terms)
        if size > len(table):
            table = cosines.new_zeros(size + size // 4, _TERM_BLOCK)
        cells = slots.index_select(0, block.terms) * _TERM_BLOCK + block.owners()
        table.put_(cells, block.weights)
        shared = left.part(first, len(left)).times(table, slots)
        cosines[first:, start : start + _TERM_BLOCK] = shared[:, : len(block)]
        table.view(-1).index_fill_(0, cells, 0)
    return cosines


def views_of(frame: pl.DataFrame) -> tuple[Tensor, Tensor]:
    """The views, and the sign of the amount; a class's description has none."""
    sign = floats((frame["negative"].cast(pl.Int8) * 2 - 1).fill_null(0))
    return floats(frame["views"]), sign[:, None]


def dense_vectors(
    views: Tensor, sign: Tensor, smoothing: float | Tensor, lead: float | Tensor
) -> Tensor:
    meaning, around, opening = views.split(WIDTH, dim=1)
    length = meaning.norm(dim=1, keepdim=True) * (1 - lead) ** 0.5
    parts = [normalize(meaning + smoothing * around) * length, SIGN * sign]
    return torch.cat([*parts, opening * lead**0.5] if lead else parts, dim=1)


def closeness(left: Tensor, right: Tensor) -> Tensor:
    """A Gaussian kernel where the vectors have full length; shorter ones are close to nothing."""
    return _SCALE * _unscaled(left, right)


def _unscaled(left: Tensor, right: Tensor) -> Tensor:
    """Powers of two are quicker than those of e, and callers can often scale something smaller."""
    return products(SHARPNESS / math.log(2) * left, right).exp2_()


def text_kernel(left: Features, right: Features, mix: Mix, *, lower: bool = False) -> Tensor:
    values = shared_terms(left, right, lower=lower)
    for start in range(0, len(left), _BLOCK):
        stop = start + _BLOCK
        close = _unscaled(left.dense[start:stop], right.dense[: stop if lower else None])
        values[start:stop, : close.shape[1]].add_(close, alpha=_SCALE * mix.dense)
    return values


def lower_gram(basis: Features, mix: Mix) -> Tensor:
    """The kernel of the basis with itself. Only the lower triangle is sure to be filled."""
    return text_kernel(basis, basis, mix, lower=True)


class Expansion:
    """The functions sum_i kernel(x, basis_i) duals_i, ready to be taken at many x."""

    def __init__(
        self,
        basis: Features,
        duals: Tensor,
        mix: Mix,
        *,
        centres: int | None = None,
        quick: bool = False,
    ) -> None:
        """Beyond the first `centres`, the basis counts by its terms alone."""
        self.outputs = duals.shape[1]
        self._centres, self._duals = basis.dense[:centres], mix.dense * duals[:centres]
        if quick and len(self._centres) > 1.5 * MOST_CENTRES:
            self._centres, self._duals = _reduced(self._centres, self._duals)
        self._duals = (_SCALE * self._duals).T.contiguous()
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
        blocks = (side.split(_POINTS_AT_ONCE) for side in (points.dense, values))
        for dense, block in zip(*blocks, strict=True):
            block.add_(products(_unscaled(dense, self._centres), self._duals))
        return values


def _reduced(centres: Tensor, duals: Tensor) -> tuple[Tensor, Tensor]:
    """Nearly the same functions from the centres that weigh most, so that labelling stays quick."""
    kept = centres[duals.norm(dim=1).topk(MOST_CENTRES).indices]
    values = torch.cat([closeness(block, centres) @ duals for block in centres.split(_BLOCK)])
    design = closeness(kept, centres).double()  # least squares at all the centres
    lower = factor(design @ design.T, design.new_tensor(1e-3))
    return kept, torch.cholesky_solve(design @ values.double(), lower).float()
