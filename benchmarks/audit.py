"""How often the interval at the stop holds the true accuracy of the delivered labels.

Whole campaigns on one small made-up pool, with a simulated annotator. With `--noise 0.25` the
accuracy levels off near the targets, where stopping on a lucky sample would do most harm.
"""

import argparse
from collections.abc import Iterable

import numpy as np
import polars as pl

from askless.domain.findings import Interval
from askless.domain.money import UNIT
from askless.domain.project_settings import LearningOptions
from askless.learning import cycle
from askless.learning.audit.intervals import exact_interval
from askless.learning.snapshot import RuleSystem, Snapshot
from askless.simulation.annotators import SimulatedPeople, parse_annotators
from askless.simulation.campaign import build_pool, run_campaign
from askless.synthetic import CLASSES, generate

RULES = RuleSystem(0, "rules", 0, covers_pool=True)
TARGETS = (None, 0.7, 0.75, 0.8)
BUDGET = 260


def run(seeds: Iterable[int], noise: float = 0) -> pl.DataFrame:
    ids = {info.name: info.id for info in CLASSES}
    rows = generate(1200, seed=0, merchants=500).with_columns(
        pl.col("label", "rule").replace_strict(ids, default=None, return_dtype=pl.Int64)
    )
    chance = np.random.default_rng(0)
    stray = chance.random(len(rows)) < noise
    rows = rows.with_columns(
        label=np.where(stray, chance.integers(len(ids), size=len(rows)), rows["label"])
    )
    items = rows.select("text", "amount", "date", pl.col("rule").alias(RULES.column))
    pool = build_pool(items, CLASSES, LearningOptions(encoder="none"))
    rule_accuracy = rows["rule"].eq_missing(rows["label"]).mean()
    results = []
    for seed in seeds:
        target = TARGETS[seed % len(TARGETS)]
        options = LearningOptions(
            encoder="none", seed=seed, batch_size=48, audit=100, target_accuracy=target
        )
        people = SimulatedPeople(parse_annotators([]), rows["label"], rows["text"], CLASSES, seed)
        start = Snapshot(options, CLASSES, people.annotators, (RULES,), BUDGET * UNIT)
        end = run_campaign(pool, start, people.answer, lambda *_: [])
        labels = cycle.label(end.model, pool, end.snapshot)
        right, found = labels["class_id"].eq_missing(rows["label"]), end.plan.findings
        truth, money = right.mean(), rows["amount"].abs()
        by_money = money.filter(right).sum() / money.sum()
        newest = right.filter(rows["date"] >= found.newest.start).mean()
        ours, rules = found.accuracy, found.rule_accuracy[0].accuracy
        plain = exact_interval(round(truth * found.audit_answers), found.audit_answers)
        results.append(
            {
                "stop": end.plan.stop,
                "accuracy": truth,
                "holds": _holds(ours, truth),
                "by_money": _holds(found.by_money.accuracy, by_money),
                "newest": _holds(found.newest.accuracy, newest),
                "rules": _holds(rules, rule_accuracy),
                "width": (ours.high - ours.low) / (plain.high - plain.low),
                "false_claim": end.plan.stop == "target" and truth < target,
                "spent": end.snapshot.committed / UNIT,
            }
        )
    return pl.DataFrame(results)


def _holds(interval: Interval, truth: float) -> bool:
    return interval.low <= truth <= interval.high


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--noise", type=float, default=0, help="rows whose class is random")
    arguments = parser.parse_args()
    results = run(range(arguments.runs), arguments.noise)
    summary = (
        pl.len().alias("runs"),
        pl.col("holds", "by_money", "newest", "rules", "false_claim").sum(),
        pl.col("width", "accuracy", "spent").median(),
    )
    print("`width` is over Clopper-Pearson's on all of a run's audit answers.")
    pl.Config.set_tbl_cols(-1)
    print(results.select(summary), results.group_by("stop").agg(summary).sort("stop"), sep="\n")


if __name__ == "__main__":
    main()
