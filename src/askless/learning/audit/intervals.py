"""Exact intervals and tests for shares."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, betaincinv

from askless.domain.findings import Interval

RISK = 0.05


def exact_interval(right: int, rows: int, unknown: int = 0, risk: float = RISK) -> Interval:
    """An unknown row counts as wrong for the lower bound and as right for the upper."""
    return Interval(
        low=_lower_bound(right, rows, risk),
        high=1 - _lower_bound(rows - right - unknown, rows, risk),
    )


def weighted_interval(right: NDArray[np.float64], wrong: NDArray[np.float64]) -> Interval:
    """For the share of the weight that is right, from the weights of the right and the wrong rows.

    Each bound adds one more row of the largest weight against itself, and takes both sums for
    gamma variables with their mean and variance. With equal weights this is `exact_interval`.
    """
    largest = np.concatenate([right, wrong]).max()
    return Interval(
        low=_weighted_lower_bound(right, np.append(wrong, largest)),
        high=1 - _weighted_lower_bound(wrong, np.append(right, largest)),
    )


def paired_p_value(wins: int, losses: int) -> float:
    """McNemar's exact test, two-sided, on the rows where only one of two labels is right."""
    return min(2 * float(bdtr(min(wins, losses), wins + losses, 0.5)), 1)


def risk_of_attempt(attempt: int) -> float:
    """The first attempt is 1. However many follow, their risks add up to less than `RISK`."""
    return RISK * 0.5**attempt


def chance_of_fall(right_before: int, before: int, right_now: int, now: int) -> float:
    """Fisher's exact test, one-sided: the chance of so few right now if nothing has changed."""
    right = right_before + right_now
    ways = sum(math.comb(now, k) * math.comb(before, right - k) for k in range(right_now + 1))
    return ways / math.comb(before + now, right)


def _lower_bound(hits: int, rows: int, risk: float) -> float:
    return float(betaincinv(hits, rows - hits + 1, risk / 2)) if hits else 0.0


def _weighted_lower_bound(hits: NDArray[np.float64], misses: NDArray[np.float64]) -> float:
    if not hits.any():
        return 0.0
    own, other = (weights @ weights / weights.sum() for weights in (hits, misses))  # gamma scales
    share = betaincinv(hits.sum() / own, misses.sum() / other, RISK / 2)
    return float(own * share / (own * share + other * (1 - share)))
