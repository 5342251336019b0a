"""Gaussian-process regression of class targets; all classes share one covariance.

Rasmussen and Williams, "Gaussian Processes for Machine Learning", equations 2.25 and 5.12.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from askless.learning.default.tensors import products


@dataclass(frozen=True)
class Regression:
    """The mean at x is kernel(x, basis) @ duals. Both tensors are basis x classes."""

    duals: Tensor
    left_out: Tensor  # the mean at each point of the basis, had its own target not been seen


def regress(gram: Tensor, noise: Tensor, targets: Tensor) -> Regression:
    """With A the inverse of gram + noise: duals = A targets, left_out = targets - duals / A_ii."""
    inverse = factor(gram, noise)
    _invert(inverse)
    duals = inverse.T @ (inverse @ targets)
    precision = torch.linalg.vector_norm(inverse, dim=0).square_()
    return Regression(duals, targets - duals / precision[:, None])


class LeaveOneOut(torch.autograd.Function):
    """`left_out` from the covariance and the targets. Autograd's own gradient is thrice as slow."""

    @staticmethod
    def forward(ctx: Any, covariance: Tensor, targets: Tensor) -> Tensor:
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(covariance))
        duals = inverse @ targets
        ctx.save_for_backward(inverse, duals)
        return targets - duals / inverse.diagonal()[:, None]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        inverse, duals = ctx.saved_tensors
        precision = inverse.diagonal()
        by_targets = inverse @ (gradient / precision[:, None])
        by_precision = (gradient * duals).sum(1) / precision.square()
        return by_targets @ duals.T - (inverse * by_precision) @ inverse, gradient - by_targets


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
    lower: Tensor, to_basis: Tensor, to_candidates: Tensor, candidates: Tensor, noise: Tensor
) -> Tensor:
    """How far an answer about each candidate moves each row's mean, candidates x rows.

    An answer y about i moves the mean of j by influence[i, j] (y - mean of i). `to_basis` and
    `to_candidates` are the rows' kernels; `candidates` are positions among the rows.
    """
    explained = torch.cholesky_solve(to_basis[candidates].T, lower)
    covariance = products(-explained.T, to_basis).add_(to_candidates.T)
    variance = covariance.gather(1, candidates[:, None]).clamp(min=0)
    return covariance.div_(variance + noise)
