"""askless beside scikit-activeml, each with the same columns and the rules' labels for free.

Finished runs are kept, so a second call takes only as long as the timings.
"""

import warnings
from functools import partial

import polars as pl

from benchmarks import peers_speed
from benchmarks.accuracy_tasks import BUDGETS, Task, curve, load_task, measure, parser
from benchmarks.peers_learners import BATCH_SIZES, FOLDER, cache_key, peer_curve

OURS = "askless"
METHODS = (OURS, *BATCH_SIZES)
TASKS = ("toronto", "toronto-wide", "banking77", "trec")


def curves_of(task: Task, method: str, seeds: int) -> pl.DataFrame:
    """`task`, `method`, `seed`, `cost`, and the `accuracy` of the test file's labels."""
    if method == OURS:
        points = measure("beside the peers", task, seeds, partial(curve, task, free=True))
        points = points.select("seed", cost="budget", accuracy="with_rules")
    else:
        points = pl.concat(_peer(task, method, seed) for seed in range(seeds))
    return points.select(pl.lit(task.name).alias("task"), pl.lit(method).alias("method"), pl.all())


def at_budgets(curves: pl.DataFrame) -> pl.DataFrame:
    """The mean accuracy at each budget, and the largest of their standard errors."""
    means = curves.group_by("task", "method", "cost", maintain_order=True).agg(
        pl.mean("accuracy"), error=pl.std("accuracy") / pl.len().sqrt(), seeds=pl.len()
    )
    means = means.with_columns(pl.max("error").over("task", "method"))
    return means.pivot("cost", index=["task", "method", "seeds", "error"], values="accuracy")


def _peer(task: Task, peer: str, seed: int) -> pl.DataFrame:
    file = FOLDER / f"{task.name}-{peer}-{seed}-{max(BUDGETS)}-{cache_key(task)}.csv"
    if not file.exists():
        peer_curve(task, peer, seed, BUDGETS).write_csv(file)
    return pl.read_csv(file).select(pl.lit(seed, pl.Int64).alias("seed"), "cost", "accuracy")


def main() -> None:
    options = parser(__doc__)
    options.set_defaults(tasks=TASKS, seeds=3)
    options.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    options.add_argument("--no-speed", action="store_true", help="leave the timings out")
    arguments = options.parse_args()

    # scikit-learn doubts that a first batch with nearly as many classes as answers is classes.
    warnings.filterwarnings("ignore", "The number of unique classes")
    parts = []
    for name in arguments.tasks:
        for method in arguments.methods:
            print(f"{name}: {method}", flush=True)
            parts.append(curves_of(load_task(name, arguments.data), method, arguments.seeds))
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=120, float_precision=3):
        print(at_budgets(pl.concat(parts)))
    if not arguments.no_speed:
        peers_speed.report(load_task("toronto", arguments.data))


if __name__ == "__main__":
    main()
