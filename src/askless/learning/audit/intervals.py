"""Exact intervals and tests for shares."""

import math

from scipy.special import betaincinv

from askless.domain.findings import Interval

RISK = 0.05


def exact_interval(right: int, rows: int, unknown: int = 0, risk: float = RISK) -> Interval:
    """An unknown row counts as wrong for the lower bound and as right for the upper."""
    return Interval(
        low=_lower_bound(right, rows, risk),
        high=1 - _lower_bound(rows - right - unknown, rows, risk),
    )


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
