"""Rounds that are planned while earlier tasks are still open, as they are in the services."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from askless.domain.money import UNIT
from askless.learning.plan import PlannedTask
from askless.learning.snapshot import OPEN_TASKS


def with_plan(snapshot, plan):
    price = {annotator.id: annotator.price for annotator in snapshot.annotators}
    lines = [(t.item, t.annotator, t.purpose, price[t.annotator]) for t in plan.tasks]
    added = pl.DataFrame(lines, schema=OPEN_TASKS, orient="row")
    return replace(
        snapshot,
        round=snapshot.round + 1,
        memo=plan.memo,
        committed=snapshot.committed + added["price"].sum(),
        open_tasks=pl.concat([snapshot.open_tasks, added]),
    )


@pytest.mark.parametrize(
    ("specs", "budget", "options", "reason"),
    [
        (["ann:1"], 400, {"target_accuracy": 0.7}, "target"),
        (["expert:1:expert", "vendor:0.2:0.9,0.8,random"], 90, {"audit": 50}, "budget"),
    ],
)
def test_late_and_withdrawn_tasks_break_nothing(bank, specs, budget, options, reason):
    people, chance = bank.people(*specs), np.random.default_rng(0)
    snapshot = bank.start(budget, people.annotators, **options)
    for _ in range(60):
        plan = bank.plan(snapshot)
        if plan.stop:
            break
        snapshot = with_plan(snapshot, plan)
        assert snapshot.committed <= budget * UNIT
        assert not snapshot.open_tasks.select("item", "annotator").is_duplicated().any()

        fate = pl.Series(chance.choice(3, len(snapshot.open_tasks), p=[0.6, 0.3, 0.1]))
        answered, still_open, withdrawn = (snapshot.open_tasks.filter(fate == n) for n in range(3))
        lines = [
            (item, annotator, *people.answer(PlannedTask(item, annotator, purpose)), purpose)
            for item, annotator, purpose, _ in answered.iter_rows()
        ]
        snapshot = replace(
            bank.with_answers(snapshot, *lines),
            open_tasks=still_open,
            committed=snapshot.committed - withdrawn["price"].sum(),
        )
    assert plan.stop == reason
    assert snapshot.open_tasks.is_empty()
    assert "skip" not in snapshot.answers["kind"], "nobody was free to answer a task"
    assert plan.findings.audit_answers >= 50
