"""Gaussian-process regression of class targets on groups; all classes share one covariance."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Regression:
    """The mean at x is kernel(x, basis) @ duals. Both tensors are basis x classes."""

    duals: Tensor
    left_out: Tensor  # the mean at each basis group, had its own target not been seen


def regress(gram: Tensor, noise: Tensor, targets: Tensor) -> Regression:
    lower = factor(gram, noise)
    duals = torch.cholesky_solve(targets, lower)
    return Regression(duals, targets - duals / _inverse_diagonal(lower)[:, None])


def _inverse_diagonal(lower: Tensor) -> Tensor:
    """Of the factored matrix. It needs only the factor's inverse: half the work of the whole."""
    return _inverse(lower).square_().sum(0)


def _inverse(lower: Tensor) -> Tensor:
    inverse = torch.eye(len(lower), dtype=lower.dtype, device=lower.device)
    if len(lower) <= 256:
        return torch.linalg.solve_triangular(lower, inverse, upper=False)
    half = len(lower) // 2
    inverse[:half, :half] = _inverse(lower[:half, :half])
    inverse[half:, half:] = _inverse(lower[half:, half:])
    solve = torch.linalg.solve_triangular
    corner = solve(lower[:half, :half], -lower[half:, :half], upper=False, left=False)
    inverse[half:, :half] = solve(lower[half:, half:], corner, upper=False)
    return inverse


def factor(gram: Tensor, noise: Tensor) -> Tensor:
    """The Cholesky factor of the observations' covariance. It reads the lower triangle only."""
    covariance = gram.clone()
    covariance.diagonal().add_(noise)
    return torch.linalg.cholesky(covariance)


def influence(
    lower: Tensor, to_basis: Tensor, to_candidates: Tensor, candidates: Tensor, noise: float
) -> Tensor:
    """How far an answer about each candidate moves each group's mean, candidates x groups.

    An answer y about i moves the mean of j by influence[i, j] (y - mean of i). `to_basis` and
    `to_candidates` are the groups' kernel rows; `candidates` are positions among the groups.
    """
    explained = torch.cholesky_solve(to_basis[candidates].T, lower)
    covariance = torch.addmm(to_candidates.T, explained.T, to_basis.T, alpha=-1)
    variance = covariance.gather(1, candidates[:, None]).clamp(min=0)
    return covariance.div_(variance + noise)
