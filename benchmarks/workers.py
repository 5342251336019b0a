"""What cheap workers who err are worth beside an expert, and beside a majority of three.

All annotators are simulated. Each way of asking spends the same in a round, chooses its items in
the same way, and is scored by the model alone on the test rows, with no rules and no audit.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from askless.domain.money import UNIT
from askless.domain.project_settings import LearningOptions
from askless.learning.plan import PlannedTask
from askless.learning.snapshot import Annotator, Snapshot
from askless.simulation.annotators import SimulatedPeople, parse_annotators
from askless.simulation.campaign import Run, run_campaign
from benchmarks.accuracy_tasks import Task, cached_pool, load_task, parser, score

EXPERT = "expert:1:expert"
VENDORS = {
    "uniform": "vendor:0.2:0.6,0.7,0.8,0.9,random",
    "similar": "vendor:0.2:0.6/similar,0.7/similar,0.8/similar,0.9/similar,random",
}
BUDGETS = (64, 128, 192, 250, 300)
EXPERTS_BUDGET = 500
MONEY_IN_A_ROUND = 32 * UNIT


class MajorityOfThree:
    """One annotator at three times the price, who asks three of a vendor's workers."""

    def __init__(self, people: SimulatedPeople) -> None:
        self._people = people
        self.annotators = (Annotator(0, "majority", 3 * people.annotators[0].price),)

    def answer(self, task: PlannedTask) -> tuple[str, str, int | None]:
        votes = Counter(self._people.answer(task)[2] for _ in range(3))
        return "", "class", votes.most_common(1)[0][0]

    def watch(self, _: object) -> None:
        """A majority vote blocks nobody."""


def run(task: Task, way: str, errors: str, seed: int) -> list[dict]:
    specs = {"expert": [EXPERT], "majority": [VENDORS[errors]], "ours": [EXPERT, VENDORS[errors]]}
    people = SimulatedPeople(
        parse_annotators(specs[way]), task.pool["label"], task.pool["text"], task.classes, seed
    )
    asked = MajorityOfThree(people) if way == "majority" else people
    batch = MONEY_IN_A_ROUND // min(annotator.price for annotator in asked.annotators)
    options = LearningOptions(seed=seed, audit=0, batch_size=batch)
    snapshot, points = Snapshot(options, task.classes, asked.annotators, (), 0), []
    for budget in (*BUDGETS, EXPERTS_BUDGET) if way == "expert" else BUDGETS:
        start = replace(snapshot, budget=budget * UNIT)
        end = run_campaign(cached_pool(task), start, asked.answer, lambda *_: [], asked.watch)
        snapshot = end.snapshot
        name = way if way == "expert" else f"{way}, {errors} errors"
        points.append({"way": name, "budget": budget} | score(end.model, task))
    if way == "ours":
        print(f"{errors}, seed {seed}:", *_estimates(end, task), flush=True)
    return points


def _estimates(end: Run, task: Task) -> Iterator[str]:
    """Each worker's estimated accuracy, beside the share of their answers that were right."""
    answers = end.snapshot.answers
    right = pl.col("class_id") == task.pool["label"].gather(answers["item"])
    shares = dict(answers.with_columns(right=right).group_by("worker").agg(pl.mean("right")).rows())
    for one in (one for one in end.plan.findings.workers if one.worker):
        blocked = f", blocked after {one.answers}" if one.blocked else ""
        yield f"[{one.accuracy:.2f} for {shares[one.worker]:.2f}{blocked}]"


def main() -> None:
    options = parser(__doc__)
    options.set_defaults(tasks=["banking77"])
    options.add_argument("--errors", nargs="+", choices=VENDORS, default=list(VENDORS))
    arguments = options.parse_args()
    ways = [("expert", "uniform")]
    ways += [(way, errors) for errors in arguments.errors for way in ("majority", "ours")]
    for name in arguments.tasks:
        task = load_task(name, arguments.data)
        runs = [run(task, *way, seed) for way in ways for seed in range(arguments.seeds)]
        points = pl.DataFrame([point for points in runs for point in points])
        table = points.pivot("budget", index="way", values="accuracy", aggregate_function="mean")
        with pl.Config(float_precision=3):
            print(name, table)


if __name__ == "__main__":
    main()
