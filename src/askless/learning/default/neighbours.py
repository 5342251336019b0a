"""What the sources' labels say about other texts: a regression of their `vote_mean` on the text.

The groups with the surest labels are fitted exactly. Where the labels are people's, the others then
correct that fit, by a ridge regression on their terms alone, whose cost is linear in their number.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
import torch
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg
from torch import Tensor

from askless.learning.default import constants
from askless.learning.default.evidence import features_for
from askless.learning.default.kernel import Expansion, Features, Mix, lower_gram
from askless.learning.default.posterior import regress
from askless.learning.default.tensors import array, floats
from askless.learning.method import Pool

_STEPS = 12  # of conjugate gradients


@dataclass(frozen=True)
class Neighbours:
    basis: pl.DataFrame  # features: the exact groups, then the rest
    duals: Tensor  # basis x classes
    own_labels: Tensor  # exact groups x classes: what a group's own label adds to the mean there

    def at(self, points: Features, mix: Mix) -> Tensor:
        basis = Features.of(self.basis, mix)
        return Expansion(basis, self.duals, mix, centres=len(self.own_labels)).at(points)


def fit_neighbours(
    pool: Pool, groups: pl.Series, labels: Tensor, by_people: pl.Series, mix: Mix
) -> Neighbours:
    """`labels` is groups x classes, and `by_people` has a flag for each group."""
    order = array(labels.sum(1).argsort(descending=True, stable=True))
    head, rest = np.split(order, [2 * constants.MOST_EXACT // 3])
    features = features_for(pool, groups.gather(head))
    noise = labels.new_tensor(constants.SOURCE_NOISE)
    exact = regress(lower_gram(Features.of(features, mix), mix), noise, labels[head])
    fitted = Neighbours(features, exact.duals, labels[head] - noise * exact.duals - exact.left_out)

    # A group that counts by its terms cannot be left out, so a few stay away for the calibrator.
    wanted = by_people & (groups.rank() > min(constants.TUNING_SAMPLE, len(groups) // 20))
    rest = rest[wanted.to_numpy()[rest]][: constants.MOST_BY_TERMS]
    if not len(rest):
        return fitted
    others = features_for(pool, groups.gather(rest))
    points = Features.of(others, mix)
    duals = _ridge(points, labels[rest] - fitted.at(points, mix), mix)
    basis = pl.concat([features, others])
    return Neighbours(basis, torch.cat([exact.duals, duals]), fitted.own_labels)


def _ridge(points: Features, targets: Tensor, mix: Mix) -> Tensor:
    """The duals of the terms' kernel, were it all of the kernel."""
    used, columns = np.unique(array(points.terms), return_inverse=True)
    entries = array(points.weights), columns, array(points.offsets)
    terms = csr_array(entries, shape=(len(points), len(used)))
    noise = np.float32(constants.SOURCE_NOISE * (mix.ngrams + mix.words))

    def covariance(flat: np.ndarray) -> np.ndarray:
        duals = flat.reshape(targets.shape)
        return (terms @ (terms.T @ duals) + noise * duals).ravel()

    operator = LinearOperator((targets.numel(),) * 2, covariance, dtype=np.float32)
    return floats(cg(operator, array(targets).ravel(), maxiter=_STEPS)[0]).view_as(targets)
