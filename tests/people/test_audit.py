import subprocess
import sys
from copy import copy
from dataclasses import replace

import polars as pl
import pytest
from scipy.stats import binomtest

from askless.domain.money import UNIT
from askless.domain.project_settings import LearningOptions
from askless.errors import InvalidInputError
from askless.learning import cycle
from askless.learning.audit.intervals import exact_interval
from askless.learning.audit.sample import read_sample
from askless.learning.audit.sizing import describe_audit
from askless.learning.audit.state import AuditState
from askless.learning.hashing import hash_items
from askless.learning.snapshot import OPEN_TASKS, Annotator
from benchmarks import audit as coverage

EXPERT = Annotator(1, "expert", UNIT, expert=True)


def audited(campaign):
    return campaign.snapshot.answers.filter(purpose="audit")


def drawn(count, items=range(800)):
    return pl.Series(items).gather(hash_items(items, 0, "audit").argsort()[:count]).to_list()


def noted(plan, words):
    return any(words in note for note in plan.findings.notes)


@pytest.fixture(scope="module")
def bank(bank):
    """Without amounts, the uniform draw is the whole audit."""
    plain = copy(bank)
    items = bank.pool.items.with_columns(amount=pl.lit(None, pl.Float64))
    plain.pool = replace(bank.pool, items=items)
    return plain


@pytest.fixture(scope="module")
def finished(bank):
    return bank.run(bank.start(200, rules=(bank.FREE,)))


def test_the_draw_never_changes():
    assert hash_items([0, 7_700_000], 0, "audit").tolist() == [
        3251024928562197831,
        16604015800340869705,
    ]


@pytest.mark.parametrize(("right", "rows"), [(92, 100), (0, 5), (7, 7)])
def test_intervals_are_exact(right, rows):
    ours, theirs = exact_interval(right, rows), binomtest(right, rows).proportion_ci()
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs))


def test_a_fifth_of_the_budget_audits_the_first_rows_by_hash(bank, finished):
    found, asked = finished.plan.findings, audited(finished)["item"].to_list()
    assert (finished.plan.stop, finished.snapshot.committed) == ("budget", 200 * UNIT)
    assert (found.audit_answers, found.measured_against) == (40, ["person"])
    assert not found.provisional
    assert asked == [item for item in drawn(40) if item in asked]
    assert found.accuracy.low <= bank.accuracy(finished) <= found.accuracy.high
    right = bank.rows[drawn(40)].select(pl.col("rule").eq_missing(pl.col("label")).sum()).item()
    assert found.rule_accuracy[0].accuracy == exact_interval(right, 40)
    assert finished.snapshot.answers.filter(pl.col("purpose") != "review")["item"].is_unique().all()


def test_audit_tasks_are_spread_among_the_others(finished):
    purposes = finished.snapshot.answers["purpose"] == "audit"
    assert all(0.05 < purposes[start : start + 50].mean() < 0.4 for start in (0, 50, 100, 150))
    assert purposes.rle().len() > 30


def test_the_learner_chooses_as_if_there_were_no_audit(bank):
    with_audit = bank.run(bank.start(400, rules=(bank.PRICED,), audit=260))
    without = bank.run(bank.start(130, rules=(bank.PRICED,), audit=0))
    seen = cycle.without_audit(with_audit.snapshot)
    first = without.ledger.filter(pl.col("round") < 2)
    chosen = set(first.drop_nulls("annotator")["item"])
    assert chosen & set(drawn(64)), "some chosen rows must be audit rows for this to show anything"
    assert chosen <= set(seen.answers["item"])
    assert set(first.drop_nulls("rule_system")["item"]) <= set(seen.lookups["item"])
    assert len(seen.lookups) < len(with_audit.snapshot.lookups)
    assert with_audit.snapshot.committed <= 400 * UNIT
    right = bank.rows[drawn(260)].select(pl.col("rule").eq_missing(pl.col("label")).sum()).item()
    assert with_audit.plan.findings.rule_accuracy[0].accuracy == exact_interval(right, 260)


def test_nothing_learns_from_audit_answers_but_the_export_carries_them(bank, finished):
    seen = cycle.without_audit(finished.snapshot).answers["item"].implode()
    hidden = ~pl.col("item").is_in(seen)
    other = pl.when(hidden).then((pl.col("class_id") + 1) % 21).otherwise("class_id")
    answers = finished.snapshot.answers.with_columns(class_id=other)
    snapshot = replace(finished.snapshot, answers=answers)
    labels = cycle.label(cycle.fit(bank.pool, snapshot), bank.pool, snapshot)
    changed = labels.filter(labels["class_id"] != bank.labels(finished)["class_id"])
    expected = answers.filter(hidden).sort("item")
    assert changed.select("item", "class_id").equals(expected.select("item", "class_id"))
    assert set(changed["source"]) == {"person"}
    assert bank.plan(snapshot).findings.accuracy.high < 0.6


def test_skipped_rows_are_never_redrawn_and_widen_the_interval(bank, finished):
    def answer(task):
        return ("", "skip", None) if task.item in drawn(10) else bank.truthful(task)

    end = bank.run(bank.start(200, rules=(bank.FREE,)), answer)
    assert set(audited(end)["item"]) <= set(drawn(40))
    assert audited(end)["item"].is_unique().all()
    assert end.plan.findings.accuracy.low < finished.plan.findings.accuracy.low - 0.15
    assert end.plan.findings.audit_answers == 30
    assert noted(end.plan, "10 of 40 audit rows were skipped")


def test_rows_that_a_vendor_may_not_see_count_as_unknown(bank):
    pool = replace(bank.pool, items=bank.pool.items.with_columns(shareable=pl.col("item") % 2 == 0))
    end = bank.run(bank.start(60, (replace(bank.PERSON, external=True),), audit=30), pool=pool)
    assert (end.snapshot.answers["item"] % 2 == 0).all()
    assert end.plan.stop == "budget"
    assert end.plan.findings.accuracy.high - end.plan.findings.accuracy.low > 0.5


def test_open_tasks_hold_the_stop_and_withdrawn_ones_are_planned_again(bank, finished):
    last = audited(finished).tail(1)
    answers = finished.snapshot.answers.join(last, on="sequence", how="anti")
    waiting = bank.plan(finished.snapshot, answers=answers, open_tasks=last[OPEN_TASKS.names()])
    assert (waiting.tasks, waiting.stop, waiting.findings.provisional) == ((), None, True)
    again = bank.plan(finished.snapshot, answers=answers, committed=199 * UNIT)
    assert [(task.item, task.purpose) for task in again.tasks] == [(last["item"][0], "audit")]


def test_an_answer_that_arrives_after_ranking_is_scored_like_any_other(bank, finished):
    last = audited(finished).tail(5)
    answers = finished.snapshot.answers.join(last, on="sequence", how="anti")
    earlier = replace(finished.snapshot, answers=answers, open_tasks=last[OPEN_TASKS.names()])
    plan = cycle.route(cycle.rank(finished.model, bank.pool, earlier), finished.snapshot)
    assert plan.findings.accuracy == finished.plan.findings.accuracy


def test_a_budget_too_small_for_an_audit_is_said(bank):
    end = bank.run(bank.start(4))
    assert (end.plan.stop, end.plan.findings.accuracy) == ("budget", None)
    assert noted(end.plan, "not measured")


def test_the_expert_audits_and_is_stood_in_for_only_at_the_end(bank):
    cheap = Annotator(0, "cheap", UNIT // 2)
    assert set(audited(bank.run(bank.start(40, (cheap, EXPERT))))["annotator"]) == {1}
    plans = []
    start = bank.start(40, (cheap, replace(EXPERT, available=False)))
    end = bank.run(start, on_round=lambda campaign: plans.append(campaign.plan))
    assert noted(plans[0], "waiting for expert")
    assert all(task.purpose != "audit" for task in plans[0].tasks)
    assert (end.plan.stop, end.plan.findings.measured_against) == ("budget", ["cheap"])


def test_a_blocked_peers_audit_answers_do_not_count(bank):
    end = bank.run_with(["a:1", "b:1", "c:1:constant"], 200)
    assert end.plan.findings.measured_against == ["a", "b"]
    assert end.plan.findings.accuracy.low <= bank.accuracy(end) <= end.plan.findings.accuracy.high


def test_a_correction_wins_before_the_next_fit(bank, finished):
    items = [audited(finished)["item"][0], finished.snapshot.answers["item"][1], 799]
    snapshot = replace(finished.snapshot, annotators=(bank.PERSON, EXPERT))
    snapshot = bank.with_answers(snapshot, *[(i, 1, "", "class", 20, "correction") for i in items])
    assert bank.labels(finished, snapshot)[items].drop("item").rows() == [(20, 1, "person")] * 3


@pytest.mark.parametrize("purpose", ["audit", "learn"])
def test_a_correction_wins_over_an_experts_earlier_and_later_answers(bank, finished, purpose):
    item = drawn(1)[0]
    others = finished.snapshot.answers.filter(pl.col("item") != item)
    snapshot = replace(finished.snapshot, annotators=(bank.PERSON, EXPERT), answers=others, memo={})
    said = [(1, purpose), (2, "correction"), (3, "correction"), (4, purpose)]
    snapshot = bank.with_answers(snapshot, *[(item, 1, "", "class", *line) for line in said])
    model = cycle.fit(bank.pool, snapshot)
    assert cycle.label(model, bank.pool, snapshot).row(item) == (item, 3, 1, "person")
    ranking = cycle.rank(model, bank.pool, snapshot)
    sample = read_sample(ranking, snapshot, AuditState.of(snapshot), [EXPERT])
    assert sample.uniform.rows["truth"][0] == 3
    learned = model.answers.filter(item=item)["belief"].arr.arg_max().to_list()
    assert learned == ([] if purpose == "audit" else [3])


def test_any_model_is_measured_on_the_same_answers(bank, finished):
    snapshot = replace(finished.snapshot, memo=finished.plan.memo)
    latest = cycle.measure(finished.model, bank.pool, snapshot, [bank.FREE.id])
    assert latest.accuracy == finished.plan.findings.accuracy

    first = cycle.fit(bank.pool, bank.start(200))
    labels = cycle.label(first, bank.pool, snapshot.with_only([]))
    truth = labels["class_id"].eq_missing(bank.rows["label"]).mean()
    measured = cycle.measure(first, bank.pool, snapshot, [])
    assert measured.accuracy.low <= truth <= measured.accuracy.high < latest.accuracy.low
    assert measured.rule_accuracy[0].accuracy == latest.rule_accuracy[0].accuracy
    assert not measured.rule_accuracy[0].gain_shown


def test_a_rule_system_is_rated_only_on_the_rows_that_it_covers(bank, finished):
    def plan(covered, **changes):
        labels = pl.when(covered).then(bank.rows["label"]).alias(bank.FREE.column)
        pool = replace(bank.pool, items=bank.pool.items.with_columns(labels))
        return bank.plan(finished.snapshot, pool, **changes)

    imported = (replace(bank.FREE, imported_labels=True),)
    some = plan(pl.col("item").is_in(drawn(8)), rule_systems=imported)
    assert some.findings.rule_accuracy[0].accuracy == exact_interval(8, 8)
    assert not some.findings.rule_accuracy[0].gain_shown
    assert noted(some, "covers 8 of the 40 audit rows")

    none = plan(pl.col("item").is_in(drawn(48)[40:]), rule_systems=imported)
    assert (none.findings.rule_accuracy, none.findings.notes) == ([], [])

    early = sum(item < 300 for item in drawn(40))
    part = plan(pl.col("item") < 300, uncovered={bank.FREE.id: [range(300, 800)]})
    assert part.findings.rule_accuracy[0].accuracy == exact_interval(early, early)


def test_no_gain_over_the_rules_is_said(bank, finished):
    perfect = bank.pool.items.with_columns(bank.rows["label"].alias(bank.FREE.column))
    assert noted(bank.plan(finished.snapshot, replace(bank.pool, items=perfect)), "No gain")
    poor = bank.pool.items.with_columns(pl.lit(0, pl.Int64).alias(bank.FREE.column))
    assert not noted(bank.plan(finished.snapshot, replace(bank.pool, items=poor)), "No gain")


def test_a_target_stops_early_on_frozen_labels_and_fresh_rows(bank):
    rounds = []
    end = bank.run(bank.start(600, target_accuracy=0.7), on_round=rounds.append)
    frozen = [one for one in rounds if noted(one.plan, "frozen")]
    assert end.plan.stop == "target"
    assert end.snapshot.committed < 400 * UNIT
    assert 0.7 <= end.plan.findings.accuracy.low <= bank.accuracy(end)
    assert all(task.purpose == "audit" for one in frozen for task in one.plan.tasks)
    assert (frozen[-1].model.predict(bank.rows) == end.model.predict(bank.rows)).all()
    assert bank.plan(end.snapshot, budget=900 * UNIT).stop == "target"


def test_a_failed_test_ends_early_and_learning_goes_on(bank):
    rounds = []

    def answer(task):
        testing = noted(rounds[-1].plan, "frozen")
        return ("", "skip", None) if testing else bank.truthful(task)

    end = bank.run(bank.start(300, target_accuracy=0.65), answer, on_round=rounds.append)
    first = next(index for index, one in enumerate(rounds) if noted(one.plan, "frozen"))
    assert any(task.purpose != "audit" for task in rounds[first + 1].plan.tasks)
    assert end.plan.stop == "budget"


def test_raising_the_budget_resumes_learning_and_the_audit(bank, finished):
    more = bank.run(replace(finished.snapshot, budget=250 * UNIT, memo=finished.plan.memo))
    assert (more.snapshot.committed, more.plan.findings.audit_answers) == (250 * UNIT, 50)


def test_after_an_import_the_interval_says_that_it_lags_until_it_does_not(bank):
    old = replace(bank.pool, items=bank.pool.items.head(400))
    before = bank.run(bank.start(100, audit=30), pool=old)
    imported = replace(before.snapshot, imports=(0, 400), memo=before.plan.memo)
    broke = bank.plan(imported)
    assert broke.stop == "budget"
    assert noted(broke, "does not yet describe the new import")
    after = bank.run(replace(imported, budget=140 * UNIT, memo=broke.memo))
    assert not noted(after.plan, "import")
    assert set(drawn(30)) <= set(after.snapshot.answers["item"])


def test_a_pool_that_shrinks_is_audited_before_anything_else_is_bought(bank):
    before = bank.run(replace(bank.start(100, audit=30), items=800))
    kept = pl.col("item") >= 400
    pool = replace(bank.pool, items=bank.pool.items.filter(kept))
    answers = before.snapshot.answers.filter(kept)
    erased = replace(before.snapshot, items=400, answers=answers, memo=before.plan.memo)
    assert noted(bank.plan(erased, pool), "does not yet describe the smaller pool")
    missing = set(drawn(30, range(400, 800))) - set(answers["item"])
    after = bank.run(replace(erased, budget=(100 + len(missing)) * UNIT), pool=pool)
    assert set(after.ledger["item"]) == missing
    assert (after.plan.findings.audit_answers, after.plan.findings.notes) == (30, [])


def test_a_target_must_be_shown_again_for_a_pool_that_shrank(bank):
    end = bank.run(replace(bank.start(600, target_accuracy=0.7), items=800))
    assert AuditState.of(end.snapshot).test
    assert not AuditState.of(replace(end.snapshot, items=700)).test


def test_money_is_kept_for_an_audit_row_that_someone_else_is_being_asked_about(bank):
    cheap = Annotator(0, "cheap", UNIT // 2)
    held = [(item, cheap.id, "learn", cheap.price) for item in drawn(10)]
    held = pl.DataFrame(held, OPEN_TASKS, orient="row")
    start = bank.start(15, (cheap, EXPERT), audit=10)
    assert bank.plan(start, open_tasks=held, committed=5 * UNIT).tasks == ()


def test_an_audit_that_the_money_does_not_reach_is_said_to_be_incomplete(bank):
    plan = bank.plan(bank.start(30, audit=10), committed=30 * UNIT)
    assert (plan.stop, plan.findings.accuracy) == ("budget", None)
    assert noted(plan, "10 of its rows are still to be answered. Raise the budget")


def test_a_small_pool_stops_when_nothing_is_left_to_gain(bank):
    small = replace(bank.pool, items=bank.pool.items.head(40))
    end = bank.run(bank.start(1000), pool=small)
    assert end.plan.stop in ("pool_used_up", "no_gain")
    assert (end.snapshot.committed, end.plan.findings.accuracy.low) == (40 * UNIT, 1)


def test_a_dead_rule_system_does_not_hold_the_audit_for_ever(bank):
    snapshot = bank.run(bank.start(20, audit=20)).snapshot
    snapshot = replace(snapshot, rule_systems=(bank.PRICED,), budget=22 * UNIT)
    tries = []
    for _ in range(4):
        plan = bank.plan(snapshot)
        snapshot = replace(snapshot, memo=plan.memo)
        tries.append({lookup.item for lookup in plan.lookups} >= set(drawn(20)))
    assert tries == [True, True, True, False]


@pytest.mark.slow
def test_the_interval_at_the_stop_holds_the_truth():
    results = coverage.run(range(12))
    assert set(results["stop"]) == {"budget", "target"}
    assert results["holds"].sum() >= 11
    assert results["width"].median() <= 1.5


def test_create_shows_the_width_and_refuses_what_cannot_be():
    outlook = describe_audit(LearningOptions(), 500 * UNIT)
    assert (outlook.rows, round(outlook.low, 2), round(outlook.high, 2)) == (100, 0.82, 0.95)
    assert describe_audit(LearningOptions(target_accuracy=0.95), 430 * UNIT).rows == 86
    for options, budget, cause in (
        ({"target_accuracy": 0.95}, 429, "takes 86 rows .* budget to 430"),
        ({"target_accuracy": 0.5, "audit": 0}, 500, "With no audit"),
        ({"audit": 501}, 500, "more than the budget"),
    ):
        with pytest.raises(InvalidInputError, match=cause):
            describe_audit(LearningOptions(**options), budget * UNIT)


def test_sizing_and_routing_stay_light():
    code = (
        "import sys, askless.learning.audit.sizing; assert 'polars' not in sys.modules;"
        "import askless.learning.cycle; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
