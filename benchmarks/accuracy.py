"""The default method's accuracy at cost on the public tasks, and the plot beside its peers.

    python -m benchmarks.accuracy --runs askless "askless, no rules" "no encoder"

The peers' curves are drawn if `python -m benchmarks.peers` has left them.
"""

from functools import partial
from pathlib import Path

import polars as pl

from askless.learning.default.encoder import ENGLISH, MULTILINGUAL
from benchmarks.accuracy_tasks import BUDGETS, curve, load_task, measure, parser

PEERS = Path(".cache/peers/curves.csv")
RUNS: dict[str, dict] = {
    "askless": {},
    "askless, no rules": {"rules": ()},
    "free rules": {"free": True},
    "free rules, by money": {"free": True, "weigh": "money"},
    "imported labels": {"rules": ("label",), "free": True},
    "random rules": {"rules": ("random",)},
    "abstaining rules": {"rules": ("abstaining",)},
    "two rule systems": {"rules": ("rule", "old_rule")},
    "no encoder": {"encoder": "none"},
    "small encoder": {"encoder": ENGLISH},
    "multilingual encoder": {"encoder": MULTILINGUAL},
}


def summarise(points: pl.DataFrame) -> pl.DataFrame:
    accuracy = pl.col("accuracy")
    return points.group_by("task", "run", "budget", maintain_order=True).agg(
        accuracy.mean(),
        (accuracy.std() / pl.len().sqrt()).alias("error"),
        pl.col("with_rules", "ece", "by_money", "known_gap", "unseen_gap", "sure").mean(),
        pl.col("answers", "lookups").mean().round().cast(int),
        seeds=pl.len(),
    )


def show(table: pl.DataFrame) -> None:
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3):
        print(table, flush=True)


def plot(table: pl.DataFrame, file: Path) -> None:
    from matplotlib.figure import Figure

    ours = table.select("task", "accuracy", method="run", cost=pl.col("budget").cast(float))
    peers = pl.read_csv(PEERS) if PEERS.exists() else ours.clear()
    peers = peers.filter(~pl.col("method").is_in(RUNS), pl.col("cost").is_between(60, 1030))
    peers = peers.group_by("task", "method", "cost").agg(pl.col("accuracy").mean())
    curves = pl.concat([ours, peers.sort("method", "cost")], how="diagonal_relaxed")
    methods = curves["method"].unique(maintain_order=True).to_list()
    tasks = ours["task"].unique(maintain_order=True)

    figure = Figure(figsize=(3.1 * len(tasks), 3.6), layout="constrained")
    lines = {}
    for axes, task in zip(figure.subplots(1, len(tasks), squeeze=False)[0], tasks, strict=True):
        for (method,), part in curves.filter(task=task).group_by("method", maintain_order=True):
            style = {"lw": 2.4, "marker": "o", "ms": 4} if method in RUNS else {"lw": 1.1}
            style |= {"color": f"C{methods.index(method)}", "zorder": -methods.index(method)}
            (lines[method],) = axes.plot(part["cost"], part["accuracy"], **style)
        axes.set(title=task, xlabel="cost (an answer 1, a lookup 0.1)", xlim=(0, 1050))
        axes.set_axisbelow(True)
        axes.grid(alpha=0.25)
    figure.supylabel("test accuracy of the model alone", fontsize="medium")
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=7, frameon=False)
    file.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(file, dpi=110)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--runs", nargs="+", choices=RUNS, default=list(RUNS)[:2])
    options.add_argument("--costs", type=int, nargs="+", default=BUDGETS)
    options.add_argument("--plot", type=Path, help="for example docs/images/accuracy.png")
    arguments = options.parse_args()

    budgets = sorted(arguments.costs)
    points = []
    for name in arguments.tasks:
        task = load_task(name, arguments.data)
        for run in arguments.runs:
            key = f"{run} at {budgets}"
            campaign = partial(curve, task, budgets=budgets, **RUNS[run])
            points.append(
                measure(key, task, arguments.seeds, campaign).with_columns(run=pl.lit(run))
            )
        if "rule" in task.test:
            alone = task.test.select(pl.col("rule").eq_missing(pl.col("label")).mean()).item()
            print(f"{name}: the rules alone score {alone:.3f}")
    table = summarise(pl.concat(points))
    show(table)
    if arguments.plot:
        plot(table, arguments.plot)


if __name__ == "__main__":
    main()
