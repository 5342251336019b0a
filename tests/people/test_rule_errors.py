from dataclasses import replace

import polars as pl
import pytest

from askless.learning import cycle
from askless.learning.rule_errors import RULE_ERRORS, find_rule_errors


@pytest.mark.parametrize("system", ["FREE", "PRICED"])
def test_the_first_patterns_are_true_rule_errors(bank, system):
    end = bank.run(bank.start(120, rules=(getattr(bank, system),), audit=0))
    found = find_rule_errors(end.model, bank.pool, end.snapshot)
    top = found.head(5)
    examples = bank.rows[top["item"]]
    assert found.schema == RULE_ERRORS
    assert examples["rule"].to_list() == top["rule_class_id"].to_list()
    assert (examples["label"] != top["rule_class_id"]).sum() >= 4
    assert examples["label"][0] == top["class_id"][0]
    assert set(found.filter("confirmed")["item"]) <= set(end.snapshot.answers["item"])

    items = bank.pool.items.collect().with_columns(bank.rows["rule"])
    like_first = items.filter(group=items["group"][top["item"][0]], rule=top["rule_class_id"][0])
    assert top["rows"][0] == len(like_first)
    assert top["money"][0] == pytest.approx(like_first["amount"].abs().sum())


def test_nothing_is_reported_without_rules_or_answers_or_for_abstentions(bank):
    silent = bank.pool.items.with_columns(pl.lit(None, pl.Int64).alias(bank.FREE.column))
    pool = replace(bank.pool, items=silent)
    answered = bank.run(bank.start(32, rules=(bank.FREE,), audit=0), pool=pool).snapshot
    for snapshot in (bank.start(9), bank.start(9, rules=(bank.PRICED,)), answered):
        found = find_rule_errors(cycle.fit(pool, snapshot), pool, snapshot)
        assert (len(found), found.schema) == (0, RULE_ERRORS)
