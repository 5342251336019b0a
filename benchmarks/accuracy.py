"""The default method's accuracy at cost on the public tasks.

python -m benchmarks.accuracy --runs askless "askless, no rules" "no encoder"
"""

from functools import partial
from pathlib import Path

import polars as pl

from askless.learning.default.encoder import ENGLISH, MULTILINGUAL
from benchmarks.accuracy_tasks import BUDGETS, curve, load_task, measure, parser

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

    runs, tasks = (table[name].unique(maintain_order=True).to_list() for name in ("run", "task"))

    figure = Figure(figsize=(3.1 * len(tasks), 3.6), layout="constrained")
    for axes, task in zip(figure.subplots(1, len(tasks), squeeze=False)[0], tasks, strict=True):
        parts = (table.filter(task=task, run=run) for run in runs)
        lines = [axes.plot(p["budget"], p["accuracy"], "o-", lw=2.4, ms=4)[0] for p in parts]
        axes.set(title=task, xlabel="cost (an answer 1, a lookup 0.1)", xlim=(0, 1050))
        axes.set_axisbelow(True)
        axes.grid(alpha=0.25)
    figure.supylabel("test accuracy of the model alone", fontsize="medium")
    figure.legend(lines, runs, loc="outside lower center", ncols=7, frameon=False)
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
