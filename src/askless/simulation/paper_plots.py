"""The paper's plots: a panel without and a panel with transfer, and a line for each cell."""

from pathlib import Path

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_AXIS_NAMES = {
    "rows": "Rows chosen",
    "accuracy": "Test accuracy",
    "paper_cost": "Paper's cost (accepted rule labels)",
    "ledger_cost": "Ledger's cost (every lookup)",
}
# Each file's rows of panels, as their x and y.
_PLOTS = {
    "accuracy.png": [("rows", "accuracy")],
    "cost.png": [("rows", "paper_cost"), ("rows", "ledger_cost")],
    "accuracy-at-cost.png": [("paper_cost", "accuracy"), ("ledger_cost", "accuracy")],
}
_COLOURS = {"full-human": "#0072b2", "hybrid": "#009e73", "full-wsa": "#d55e00"}
_DASHES = {"entropy": "-", "random": "--"}


def write_plots(means: pl.DataFrame, out: Path) -> None:
    """From `paper_tables.summarise`. A band is one standard error either side."""
    halves = means.partition_by("transfer")
    for name, panels in _PLOTS.items():
        figure = Figure(figsize=(5.5 * len(halves), 4 * len(panels)), layout="constrained")
        grid = figure.subplots(len(panels), len(halves), sharey="row", squeeze=False)
        for row, (x, y) in zip(grid, panels, strict=True):
            for axes, half in zip(row, halves, strict=True):
                _draw(axes, half, x, y)
        grid[0, 0].legend(frameon=False)
        figure.savefig(out / name, dpi=110)


def _draw(axes: Axes, means: pl.DataFrame, x: str, y: str) -> None:
    for cell in means.partition_by("sampling", "scenario"):
        sampling, scenario = cell["sampling"][0], cell["scenario"][0]
        colour, error = _COLOURS[scenario], cell[f"{y}_se"].fill_null(0)
        axes.plot(cell[x], cell[y], _DASHES[sampling], c=colour, label=f"{scenario}, {sampling}")
        axes.fill_between(cell[x], cell[y] - error, cell[y] + error, fc=colour, alpha=0.15)
    title = "With transfer" if means["transfer"][0] else "Without transfer"
    axes.set(title=title, xlabel=_AXIS_NAMES[x], ylabel=_AXIS_NAMES[y])
    axes.grid(alpha=0.25)
