"""How many of the report's first 50 patterns truly are rule errors.

A pattern is one if the rule system is wrong about most of the rows that it names. A simulated
person answers; the audit is on, and every lookup is charged, unless the rules are a free column.
"""

from dataclasses import replace

import polars as pl

from askless.domain.money import UNIT
from askless.domain.project_settings import LearningOptions
from askless.learning.rule_errors import find_rule_errors
from askless.learning.snapshot import RuleSystem, Snapshot
from askless.simulation.annotators import SimulatedPeople, parse_annotators
from askless.simulation.campaign import run_campaign
from benchmarks.accuracy_tasks import Task, cached_pool, load_task, parser

SYSTEMS = (RuleSystem(0, "lookups", UNIT // 10), RuleSystem(0, "column", 0, covers_pool=True))
BUDGET = 500
TOP = 50


def run(task: Task, system: RuleSystem, seed: int) -> dict:
    pool, rows = cached_pool(task), task.pool
    if system.covers_pool:
        pool = replace(pool, items=pool.items.with_columns(rows["rule"].alias(system.column)))
    people = SimulatedPeople(parse_annotators([]), rows["label"], rows["text"], task.classes, seed)
    start = Snapshot(
        LearningOptions(seed=seed), task.classes, people.annotators, (system,), BUDGET * UNIT
    )
    end = run_campaign(
        pool, start, people.answer, lambda _, items: rows["rule"].gather(items).to_list()
    )
    found = find_rule_errors(end.model, pool, end.snapshot)
    truth = pool.items.collect().select("item", "group", rows["label"], rows["rule"])
    top = (
        found.head(TOP)
        .join(truth.select("item", "group"), on="item")
        .join(truth, left_on=["group", "rule_class_id"], right_on=["group", "rule"])
        .group_by("item")
        .agg(
            rule_errors=(pl.col("label") != pl.col("rule_class_id")).mean() > 0.5,
            our_class_right=(pl.col("label") == pl.col("class_id")).mean() > 0.5,
            confirmed=pl.col("confirmed").first(),
        )
    )
    return {"rules": system.name, "patterns": len(found)} | top.drop("item").sum().row(
        0, named=True
    )


def main() -> None:
    options = parser(__doc__)
    options.set_defaults(tasks=["toronto"])
    arguments = options.parse_args()
    for name in arguments.tasks:
        task = load_task(name, arguments.data)
        runs = [run(task, system, seed) for system in SYSTEMS for seed in range(arguments.seeds)]
        summary = pl.all().mean(), pl.col("rule_errors").min().alias("fewest_rule_errors")
        print(name, pl.DataFrame(runs).group_by("rules", maintain_order=True).agg(summary))


if __name__ == "__main__":
    main()
