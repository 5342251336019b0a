"""The default method beside scikit-activeml and the paper's method: accuracy at cost, and speed.

Finished runs are kept, so a second call takes only as long as the timings.
"""

import warnings
from functools import partial
from pathlib import Path

import polars as pl

from askless.simulation.paper_runs import PaperTask
from askless.simulation.paper_tables import Grid, run_grid
from benchmarks import peers_speed
from benchmarks.accuracy_tasks import BUDGETS, Task, curve, load_task, measure, parser
from benchmarks.peers_learners import BATCH_SIZES, cache_key, peer_curve

FOLDER = Path(".cache")
OURS = {"askless": ("rule",), "askless, no rules": ()}
OTHERS = (*BATCH_SIZES, "paper")
_COLUMNS = ("seed", pl.col("cost").cast(pl.Float64), "accuracy")


def curves_of(task: Task, method: str, seeds: int) -> pl.DataFrame:
    """`task`, `method`, `seed`, `cost`, and the test `accuracy` of the model alone."""
    if method in OURS:
        points = measure(method, task, seeds, partial(curve, task, rules=OURS[method]))
        points = points.rename({"budget": "cost"})
    elif method == "paper":
        points = _paper(task, seeds)
    else:
        points = pl.concat(_peer(task, method, seed) for seed in range(seeds))
    return points.select(pl.lit(task.name).alias("task"), pl.lit(method).alias("method"), *_COLUMNS)


def at_budgets(curves: pl.DataFrame) -> pl.DataFrame:
    """Each run's last accuracy within each budget and at its end, averaged over the seeds."""
    accuracy, cost = pl.col("accuracy"), pl.col("cost")
    runs = curves.group_by("task", "method", "seed", maintain_order=True).agg(
        *(accuracy.filter(cost <= budget).last().alias(str(budget)) for budget in BUDGETS),
        end=accuracy.last(),
        end_cost=cost.last(),
    )
    figures = pl.exclude("task", "method", "seed").mean()
    return runs.group_by("task", "method", maintain_order=True).agg(figures, seeds=pl.len())


def _peer(task: Task, peer: str, seed: int) -> pl.DataFrame:
    file = FOLDER / "peers" / f"{task.name}-{peer}-{seed}-{max(BUDGETS)}-{cache_key(task)}.csv"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        peer_curve(task, peer, seed, BUDGETS).write_csv(file)
    return pl.read_csv(file).with_columns(seed=pl.lit(seed, pl.Int64))


def _paper(task: Task, seeds: int) -> pl.DataFrame:
    """Its headline cell, by its own cost rule, which is the kinder one."""
    grid = Grid(seeds, transfer=(True,), samplings=("entropy",), scenarios=("hybrid",))
    paper_task = PaperTask(task.pool, task.test, task.classes)
    points = run_grid(paper_task, grid, FOLDER / "paper" / task.name / "runs", lambda *_: None)
    return points.with_columns(pl.col("seed").cast(pl.Int64), cost="paper_cost")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--peer-seeds", type=int, default=1, help="for all but askless")
    options.add_argument("--methods", nargs="+", choices=[*OURS, *OTHERS], default=[*OURS, *OTHERS])
    options.add_argument("--no-speed", action="store_true", help="leave the timings out")
    arguments = options.parse_args()

    # scikit-learn doubts that a first batch with nearly as many classes as answers is classes.
    warnings.filterwarnings("ignore", "The number of unique classes")
    parts = []
    for name in arguments.tasks:
        for method in arguments.methods:
            print(f"{name}: {method}", flush=True)
            seeds = arguments.seeds if method in OURS else arguments.peer_seeds
            parts.append(curves_of(load_task(name, arguments.data), method, seeds))
    curves, file = pl.concat(parts), FOLDER / "peers" / "curves.csv"
    file.parent.mkdir(parents=True, exist_ok=True)
    curves.write_csv(file)
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=120, float_precision=3):
        print(at_budgets(curves))
    print(f"The whole curves are in {file}.")
    if not arguments.no_speed:
        peers_speed.report(load_task("toronto", arguments.data))


if __name__ == "__main__":
    main()
