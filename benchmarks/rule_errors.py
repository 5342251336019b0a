"""How many of the report's first 50 patterns truly are rule errors, and what the fixes are worth.

A pattern is one if the rule system is wrong about most of the rows that it names. The exported
fixes are put in front of the rules, and scored on the test rows. A simulated person answers; the
audit is on, and every lookup is charged, unless the rules are a free column.
"""

from dataclasses import replace

import polars as pl

from askless.domain.money import UNIT
from askless.domain.project_settings import LearningOptions
from askless.learning.rule_errors import find_rule_errors
from askless.learning.rule_fixes import find_rule_fixes
from askless.learning.snapshot import RuleSystem, Snapshot
from askless.simulation.annotators import SimulatedPeople, parse_annotators
from askless.simulation.campaign import run_campaign
from askless.sources.matching import match_keywords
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
    figures = {"rules": system.name, "patterns": len(found)} | top.drop("item").sum().to_dicts()[0]
    return figures | score_fixes(*find_rule_fixes(end.model, pool, end.snapshot), task)


def score_fixes(fixes: pl.DataFrame, left_out: int, task: Task) -> dict:
    table = fixes.select("regex", pattern="keyword", label=pl.col("class_id").cast(pl.String))
    figures = {"keywords": len(fixes), "regexes": fixes["regex"].sum(), "left_out": left_out}
    for name, rows in (("pool", task.pool), ("test", task.test)):
        fixed, truth = match_keywords(rows["text"], table).cast(pl.Int64), rows["label"]
        figures |= {f"{name}_matched": fixed.count(), f"{name}_right": (fixed == truth).mean()}
    return figures | {
        "test_rules": truth.eq_missing(rows["rule"]).mean(),
        "test_with_fixes": truth.eq_missing(fixed.fill_null(rows["rule"])).mean(),
    }


def main() -> None:
    options = parser(__doc__)
    options.set_defaults(tasks=["toronto"])
    arguments = options.parse_args()
    for name in arguments.tasks:
        task = load_task(name, arguments.data)
        runs = [run(task, system, seed) for system in SYSTEMS for seed in range(arguments.seeds)]
        summary = pl.all().mean(), pl.col("rule_errors").min().alias("fewest_rule_errors")
        means = pl.DataFrame(runs).group_by("rules", maintain_order=True).agg(summary)
        with pl.Config(tbl_rows=-1):
            print(name, means.transpose(include_header=True, header_name="", column_names="rules"))


if __name__ == "__main__":
    main()
