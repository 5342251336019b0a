"""Batches that do not repeat themselves: each pick lowers what its neighbours can still gain."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray


@dataclass(frozen=True)
class Gains:
    """What an answer about each candidate earns on each group that it reaches, itself first.

    Each array is candidates x reach.
    """

    reached: NDArray[np.int64]
    gain: NDArray[np.float32]
    left: NDArray[np.float32]  # the share of that group's possible gain which the answer leaves

    @classmethod
    def joined(cls, parts: Sequence["Gains"]) -> "Gains":
        return cls(
            **{name: np.concatenate([vars(p)[name] for p in parts]) for name in vars(parts[0])}
        )

    def scaled(self, own: np.ndarray | float, others: np.ndarray | float) -> "Gains":
        """Each factor is one number, or one for each candidate."""
        gain = self.gain * np.reshape(others, (-1, 1))
        gain[:, 0] = self.gain[:, 0] * own
        return Gains(self.reached, gain, self.left)

    def best(
        self, allowed: NDArray[np.bool_], pending: NDArray[np.bool_], count: int
    ) -> tuple[list[int], list[float]]:
        """The best allowed candidates and their values, given the pending and the earlier ones."""
        left = np.ones(self.reached.max(initial=0) + 1, np.float32)
        for candidate in np.flatnonzero(pending):
            left[self.reached[candidate]] *= self.left[candidate]
        free = allowed & ~pending
        values = np.where(free, (self.gain * left[self.reached]).sum(1), -np.inf)
        order: list[int] = []
        worth: list[float] = []
        count = min(count, free.sum())
        while len(order) < count:
            # Values only fall, so one that is still ahead when brought up to date is the best.
            best = int(values.argmax())
            value = float(self.gain[best] @ left[self.reached[best]])
            values[best] = -np.inf
            if value < values.max():
                values[best] = value
                continue
            order.append(best)
            worth.append(value)
            left[self.reached[best]] *= self.left[best]
        return order, worth


def best_rows(
    candidates: pl.DataFrame, gains: Gains, allowed: pl.Expr, pending: pl.Expr, count: int
) -> pl.DataFrame:
    """`Gains.best` as lines of the candidates, each with its `value`; one for each group."""
    flags = candidates.select(allowed=allowed, pending=pending)
    order, worth = gains.best(flags["allowed"].to_numpy(), flags["pending"].to_numpy(), count)
    best = candidates[order].with_columns(value=pl.Series(worth, dtype=pl.Float64))
    return best.unique("group", keep="first", maintain_order=True)
