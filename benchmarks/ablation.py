"""What each constant earns: the default method at a cost of 250, with one of them changed.

python -m benchmarks.ablation --tasks toronto toronto-ledger --seeds 3
"""

from functools import partial
from unittest.mock import patch

import polars as pl

from askless.learning.default import constants
from askless.learning.default.constants import Normal
from benchmarks.accuracy import show, summarise
from benchmarks.accuracy_tasks import Task, curve, load_task, measure, parser


def unfitted(priors: dict[str, Normal]) -> dict[str, Normal]:
    return {name: Normal(prior.mean, 0) for name, prior in priors.items()}


CHANGES: dict[str, object] = {
    "TEXT_PRIOR": unfitted(constants.TEXT_PRIOR),
    "LOG_FIELD_WEIGHT": Normal(-9, 0),
    "EXCEPTION_PRIOR": unfitted(constants.EXCEPTION_PRIOR),
    "RELIABILITY_PRIOR": dict.fromkeys(constants.RELIABILITY_PRIOR, Normal(0, 1.5)),
    "SOURCE_NOISE": 4.0,
    "CALIBRATOR_PRIOR": unfitted(constants.CALIBRATOR_PRIOR),
    "STEP": 1.0,
    "NEIGHBOURS_WEIGHT": 0.0,
    "OVERLAP": 0,
    "OWN_ROW": 1.0,
    "HIDDEN_MINORITY": 0.0,
    "TRIAL_LOOKUPS": (0, 0, 0),
    "PAYS": 10**6,
    "MOST_EXACT": 100,
    "TUNING_SAMPLE": 32,
    "IN_VIEW": 500,
    "CANDIDATES": 96,
    "NEIGHBOURS": 4,
}


def changed(name: str | None, task: Task, seed: int) -> list[dict]:
    if name is None:
        return curve(task, seed, budgets=(125, 250))
    value = CHANGES[name]
    is_table = isinstance(value, dict)
    with (
        patch.dict(getattr(constants, name), value)
        if is_table
        else patch.object(constants, name, value)
    ):
        return changed(None, task, seed)


def main() -> None:
    arguments = parser(__doc__).parse_args()
    points = []
    for task in (load_task(name, arguments.data) for name in arguments.tasks):
        for name in (None, *CHANGES):
            run = partial(changed, name, task)
            points.append(measure(f"change: {name}", task, arguments.seeds, run))
    table = summarise(pl.concat(points)).filter(budget=250)
    show(table.pivot("task", index="run", values="accuracy"))


if __name__ == "__main__":
    main()
