"""Gaussian-process regression of class targets on groups; all classes share one covariance."""

from dataclasses import dataclass

import torch
from torch import Tensor

from askless.learning.default.tensors import products


@dataclass(frozen=True)
class Regression:
    """The mean at x is kernel(x, basis) @ duals. Both tensors are basis x classes."""

    duals: Tensor
    left_out: Tensor  # the mean at each basis group, had its own target not been seen


class Posterior:
    """One factorisation, for the whole basis and for any head of it."""

    def __init__(self, gram: Tensor, noise: Tensor) -> None:
        self._inverse = factor(gram, noise)
        _invert(self._inverse)

    def regress(self, targets: Tensor) -> Regression:
        """On as much of the basis as there are targets."""
        inverse = self._inverse[: len(targets), : len(targets)]
        duals = inverse.T @ (inverse @ targets)
        precision = torch.linalg.vector_norm(inverse, dim=0).square_()
        return Regression(duals, targets - duals / precision[:, None])


def _invert(lower: Tensor) -> None:
    """In place, by halves: a third of the work of solving for the identity."""
    solve = torch.linalg.solve_triangular
    if len(lower) <= 128:
        identity = torch.eye(len(lower), dtype=lower.dtype, device=lower.device)
        lower.copy_(solve(lower, identity, upper=False))
        return
    half = len(lower) // 2
    head, corner, tail = lower[:half, :half], lower[half:, :half], lower[half:, half:]
    corner.copy_(solve(tail, solve(head, corner, upper=False, left=False), upper=False).neg_())
    _invert(head)
    _invert(tail)


def factor(gram: Tensor, noise: Tensor) -> Tensor:
    """The Cholesky factor of the observations' covariance. It reads the lower triangle only."""
    diagonal = gram.diagonal().clone()
    gram.diagonal().add_(noise)  # Put back afterwards, which spares a copy of the matrix.
    lower = torch.linalg.cholesky(gram)
    gram.diagonal().copy_(diagonal)
    return lower


def influence(
    lower: Tensor, to_basis: Tensor, to_candidates: Tensor, candidates: Tensor, noise: float
) -> Tensor:
    """How far an answer about each candidate moves each group's mean, candidates x groups.

    An answer y about i moves the mean of j by influence[i, j] (y - mean of i). `to_basis` and
    `to_candidates` are the groups' kernel rows; `candidates` are positions among the groups.
    """
    explained = torch.cholesky_solve(to_basis[candidates].T, lower)
    covariance = products(-explained.T, to_basis).add_(to_candidates.T)
    variance = covariance.gather(1, candidates[:, None]).clamp(min=0)
    return covariance.div_(variance + noise)
