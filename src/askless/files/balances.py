"""A file's own arithmetic: its running balance, and the rows that sum up the others."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

_LAST_ROWS = 4  # Money out, money in, their difference and the closing balance.


def same(one: np.ndarray | float, other: np.ndarray | float) -> np.ndarray:
    return np.asarray(np.abs(one - other) < 0.005)


def steps(balances: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """How each row moves the balance, if the oldest row is first and if it is last; or NaN."""
    return (
        (balances - balances.forward_fill().shift(1)).to_numpy(),
        (balances - balances.backward_fill().shift(-1)).to_numpy(),
    )


@dataclass
class RunningBalance:
    """Counts the balances that do not follow from the amounts, for either order of rows."""

    column: str
    misses: list[int] = field(default_factory=lambda: [0, 0])
    first_lines: dict[int, int] = field(default_factory=dict)

    def check(self, items: pl.DataFrame, balances: pl.Series) -> None:
        amount, balance = pl.col("amount").fill_null(0), pl.col("balance")
        rows = items.select("amount", "account", "line", balance=balances)
        # Less all the amounts so far, a balance stays what it was at the start.
        starts = (balance - amount.cum_sum(), balance + amount.cum_sum() - amount)
        for order, start in enumerate(starts):
            jumps = ((start - start.forward_fill().shift()).abs() >= 0.005).over("account")
            if len(lines := rows.filter(jumps)["line"]):
                self.misses[order] += len(lines)
                self.first_lines.setdefault(order, lines[0])

    def notes(self) -> list[str]:
        order = int(np.argmin(self.misses))
        if not (count := self.misses[order]):
            return []
        return [
            f"The amounts do not add up to column {self.column!r} on line "
            f"{self.first_lines[order]} ({count:,} in all): rows may be missing or misread."
        ]


def sides(amounts: np.ndarray) -> np.ndarray:
    """The sums of money out and of money in."""
    return np.array([amounts[amounts < 0].sum(), amounts[amounts > 0].sum()])


def sums_at_the_end(amounts: np.ndarray, earlier: np.ndarray) -> tuple[int, bool]:
    """How many last rows sum up the others beyond chance, and if they leave out the first row.

    `earlier` are the `sides` of the rows before these. A first row that is in no turnover is the
    opening balance.
    """
    for count in range(min(_LAST_ROWS, len(amounts) - 2), 0, -1):
        body, last = amounts[:-count], amounts[-count:]
        if (count == 1 and len(set(body)) < 3) or not (last[-1] % 1 or body.min() < 0 < body.max()):
            continue
        for opening in (False, True):
            out, into = earlier + sides(body[opening:])
            sums = np.array([out, into, out + into, earlier.sum() + body.sum()])
            new = ~same(last[:, None], body).any(axis=1) & (last != 0)  # More than a repeat
            fitting = same(last[:, None], sums if count > 1 else sums[3:])
            if fitting.any(axis=1).all() and new.any() and len(set(last)) == count:
                return count, opening
    return 0, False
