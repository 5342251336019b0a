"""Where the marks of a chart go, as shares of its width and height."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from askless.api.status import Status

Points = Sequence[tuple[float, float]]

_STEPS = 5


@dataclass(frozen=True)
class Axis:
    ticks: list[float]

    def place(self, value: float) -> float:
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


def axis(low: float, high: float) -> Axis:
    """Round ticks that take in both ends."""
    rough = (high - low) / _STEPS
    power = 10 ** math.floor(math.log10(rough))
    step = next(size * power for size in (1, 2, 5, 10) if size * power >= rough * 0.999)
    first, last = math.floor(round(low / step, 6)), math.ceil(round(high / step, 6))
    return Axis([number * step for number in range(first, last + 1)])


def share_axis(shares: Iterable[float]) -> Axis:
    return axis(min(0.95, *shares), 1)


@dataclass(frozen=True)
class Plot:
    """Accuracy against cost."""

    x: Axis
    y: Axis
    lines: Mapping[str, Points]
    band: Points  # the outline of the audit's intervals
    target: float | None

    def path(self, points: Points) -> str:
        """In a box of 100 by 100."""
        return " ".join(
            f"{100 * self.x.place(x):.2f},{100 - 100 * self.y.place(y):.2f}" for x, y in points
        )


def progress(status: Status, curves: Mapping[str, Points] | None) -> Plot | None:
    lines = {name: points for name, points in (curves or {}).items() if points}
    rounds = [] if lines else status.rounds
    highs = [(r.spent, r.high) for r in rounds if r.high is not None]
    lows = [(r.spent, r.low) for r in rounds if r.low is not None]
    band = highs + lows[::-1]
    points = band + [point for line in lines.values() for point in line]
    if not points:
        return None
    costs, shares = zip(*points, strict=True)
    target = status.target_accuracy
    x = axis(0, max(*costs, status.spent) or 1)
    return Plot(x, share_axis([*shares, target or 1]), lines, band, target)
