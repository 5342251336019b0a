"""Measured accuracy against cost, as a matplotlib chart."""

from collections.abc import Mapping

from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from askless.campaign.status import History
from askless.domain.findings import Interval
from askless.domain.money import to_units


def plot_accuracy(history: History, sources: Mapping[str, Interval], axes: Axes | None) -> Axes:
    """A band for the labels' interval after each round, and a bar for each source's at the end."""
    axes = axes or pyplot.subplots(layout="constrained")[1]
    measured = {to_units(spent): interval for spent, interval in history if interval}
    lows, highs = [i.low for i in measured.values()], [i.high for i in measured.values()]
    axes.fill_between(list(measured), lows, highs, alpha=0.25, color="C0", label="The labels")
    axes.vlines(list(measured), lows, highs, color="C0", linewidth=1)
    end = max(measured, default=0)
    for number, (name, interval) in enumerate(sources.items(), start=1):
        label = f"Source: {name}".replace("$", r"\$")  # matplotlib would read it as mathematics
        place = end * (1 + 0.02 * number)
        axes.vlines(place, interval.low, interval.high, color=f"C{number}", lw=4, label=label)
    if not measured:
        axes.text(0.5, 0.5, "Not measured yet", ha="center", transform=axes.transAxes)
    axes.set(xlabel="Spent", ylabel="Accuracy by the audit (95% interval)", ylim=(0, 1))
    axes.set_xlim(left=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False, loc="lower left")
    return axes
