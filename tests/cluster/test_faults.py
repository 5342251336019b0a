"""The short fault run, and proof that its judge can find something."""

import random
from dataclasses import replace
from types import SimpleNamespace

import pytest

from benchmarks import faults
from benchmarks import faults_judging as judging
from benchmarks.faults_clients import Campaign, Hold

ACCEPTED = {"status": "accepted", "charged": 1}
HOLD = Hold(
    1, "task", "item", since=0, until=2, label="fuel", replies=[ACCEPTED], acknowledged_at=3
)
ANSWER = SimpleNamespace(task="task", item_id="item", label="fuel")
LOOKUP = SimpleNamespace(task=None, item_id="other", label="food")


@pytest.mark.slow
def test_nothing_is_lost_when_parts_die(tmp_path):
    result = faults.run(tmp_path, 12, seed=1, thinking=1, aim_seconds=3, job_lease_seconds=4)
    assert result.findings == []
    assert result.counts["faults"] == 13
    assert result.counts["answers"] > 50 and result.counts["lookups"] > 0
    assert {f"kill {service}" for service in faults.SERVICES} <= set(result.resumed_after)


def test_the_seed_fixes_the_faults_and_six_waves_have_every_kind():
    first, again, other = (
        list(faults.waves(24, random.Random(seed), on_s3=True)) for seed in (1, 1, 2)
    )
    assert first == again != other
    every = {kind for kinds in (*faults.KINDS, faults.S3_KINDS) for kind in kinds}
    assert {kind for wave in first for kind in wave} == every


def test_the_judge_finds_a_lost_answer():
    assert not list(judging.lost_answers([HOLD], [ANSWER]))
    assert list(judging.lost_answers([HOLD], []))
    refused = replace(HOLD, replies=[{"status": "conflict"}])
    assert list(judging.lost_answers([refused], [ANSWER]))


def test_the_judge_finds_two_holders():
    assert not list(judging.shared_tasks([HOLD, replace(HOLD, since=2, until=4)]))
    assert list(judging.shared_tasks([HOLD, replace(HOLD, since=1, until=4)]))


def test_the_judge_finds_a_double_charge():
    def findings(ledger, *keys):
        calls = [SimpleNamespace(key=key, mode="ok", items=[{"id": "other"}]) for key in keys]
        return list(judging.wrong_charges([HOLD], ledger, calls))

    assert not findings([ANSWER, LOOKUP], "key", "key")
    assert findings([ANSWER, LOOKUP], "key", "another key")
    assert findings([ANSWER, LOOKUP, LOOKUP], "key")
    assert findings([ANSWER, ANSWER, LOOKUP], "key")
    assert findings([ANSWER], "key")


def test_the_judge_finds_overspending():
    def findings(budget, spent, reserved=0):
        statuses = [{"spent": 0, "reserved": reserved}, {"spent": spent, "reserved": 0}]
        campaign = Campaign(None, budget, [], holds=[HOLD], statuses=statuses)
        return list(judging.overspending(campaign, [ANSWER, LOOKUP]))

    assert not findings(2, 1.1)
    assert findings(1, 1.1) and findings(2, 1.1, reserved=3) and findings(2, 1)


def test_work_has_resumed_only_after_a_whole_round_and_an_answer():
    def resumed(*rounds):
        statuses = [{"asked_at": at, "at": at, "round": n} for at, n in enumerate(rounds)]
        return judging.resumed_at([Campaign(None, 1, [], holds=[HOLD], statuses=statuses)], 0)

    assert resumed(5, 6, 7) == 3
    assert resumed(5, 6, 6) is None
    assert resumed(5, 6, 6, 6, 7) is None
