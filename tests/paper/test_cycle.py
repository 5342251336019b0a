from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError
from scipy.stats import entropy

from askless.domain.money import UNIT
from askless.domain.project_settings import LearningOptions, PaperOptions
from askless.errors import InvalidInputError
from askless.learning import cycle, paper
from askless.learning.bundle import load_bundle, save_bundle
from askless.learning.paper.progress import Progress, learning_answers
from askless.learning.snapshot import OPEN_LOOKUPS, OPEN_TASKS, Annotator, RuleSystem, Snapshot
from askless.simulation.campaign import build_pool, run_campaign
from askless.simulation.paper_runs import simulated_sources

PERSON = Annotator(3, "expert", UNIT, expert=True)
VENDOR = Annotator(4, "vendor", UNIT // 2, external=True)
PAID = RuleSystem(5, "endpoint", UNIT // 10)
FREE = RuleSystem(5, "column", 0, covers_pool=True)
FIRST, BATCH, BATCHES = 40, 12, 3
ALL = FIRST + BATCH * BATCHES


def begin(task, scenario="hybrid", strategy="random", seed=0, shareable=True, **changes):
    settings = PaperOptions(scenario=scenario, transfer=False, first_rows=FIRST, batches=BATCHES)
    options = LearningOptions(
        method="paper", strategy=strategy, seed=seed, batch_size=BATCH, audit=0, paper=settings
    )
    start = replace(Snapshot(options, task.classes, (PERSON,), (PAID,), 1000 * UNIT), **changes)
    columns = {system.column: "rule" for system in start.rule_systems if system.covers_pool}
    items = task.pool.select("text", shareable=shareable, **columns)
    return build_pool(items, task.classes, options), start


def run(task, pool, start, answer=None, look_up=None):
    rounds = []
    person, rules = simulated_sources(task.pool)
    run_campaign(pool, start, answer or person, look_up or rules, rounds.append)
    return rounds


def plan_for(pool, snapshot):
    return paper.route(paper.rank(paper.fit(pool, snapshot), pool, snapshot), snapshot)


def asked(campaign):
    return campaign.snapshot.answers["item"].to_list()


@pytest.fixture(scope="module")
def hybrid(task):
    pool, start = begin(task)
    return pool, run(task, pool, start)


def test_hybrid_takes_rule_labels_only_where_the_rule_system_is_right(task, hybrid):
    _, rounds = hybrid
    end = rounds[-1]
    accepted = Progress.of(end.snapshot).accepted
    assert end.plan.stop == "last_batch"
    assert end.snapshot.lookups["item"].n_unique() == len(end.snapshot.lookups) == ALL
    assert sorted(asked(end) + accepted) == sorted(end.snapshot.lookups["item"])
    assert len(rounds[0].plan.tasks) == FIRST
    assert len(accepted) > BATCH
    assert task.pool["rule"][accepted].equals(task.pool["label"][accepted])


def test_labels_say_where_they_came_from(task, hybrid):
    pool, rounds = hybrid
    end = rounds[-1]
    labels = cycle.label(end.model, pool, end.snapshot)
    assert labels["class_id"].equals(task.pool["label"])
    assert labels["confidence"].is_between(0.5, 1).all()
    sources = dict(labels.group_by("source").agg("item").iter_rows())
    assert sources["person"] == sorted(asked(end))
    assert "rule" not in sources, "the classifier gives these labels by itself"
    for part in (slice(50, 70), slice(0, 0)):
        some = cycle.label(end.model, pool, end.snapshot, labels["item"][part])
        assert some.drop("confidence").equals(labels[part].drop("confidence"))

    item = Progress.of(end.snapshot).accepted[0]
    other = next(info.id for info in task.classes if info.id != labels["class_id"][item])
    said = pl.when(pl.col("item") == item).then(other).otherwise("class_id")
    changed = replace(end.snapshot, lookups=end.snapshot.lookups.with_columns(class_id=said))
    assert cycle.label(end.model, pool, changed)["class_id", "source"].row(item) == (other, "rule")


def test_a_correction_is_learned_in_place_of_a_later_answer(task, hybrid):
    pool, rounds = hybrid
    end = rounds[-1].snapshot
    first = end.answers.head(1)
    other = next(info.id for info in task.classes if info.id != first["class_id"][0])
    corrected = first.with_columns(sequence=-1, class_id=other, purpose=pl.lit("correction"))
    snapshot = replace(end, answers=pl.concat([corrected, end.answers], how="vertical_relaxed"))
    assert learning_answers(snapshot).filter(item=first["item"][0])["person"].item() == other
    assert cycle.label(rounds[-1].model, pool, snapshot)["class_id"][first["item"][0]] == other


def test_prediction_follows_a_rule_label_only_where_it_is_trusted(hybrid):
    model = hybrid[1][-1].model
    texts = ["CORNER BAKERY 1 north", "DIESEL DEPOT 2 north", "CORNER BAKERY 3 north", "42"]
    rows = pl.DataFrame({"text": texts, PAID.column: [11, 11, None, None]})
    assert model.predict(rows).argmax(axis=1)[:3].tolist() == [2, 1, 0]
    assert model.predict(rows.select("text")).argmax(axis=1)[:3].tolist() == [0, 1, 0]
    assert model.predict(rows).sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert model.predict(rows.clear()).shape == (0, 3)


def test_a_saved_model_predicts_the_same(task, hybrid, tmp_path):
    pool, rounds = hybrid
    rows = task.test.select("text", pl.col("rule").alias(PAID.column))
    for model in (rounds[0].model, rounds[-1].model):
        save_bundle(tmp_path, "paper", pool.space, model)
        assert np.array_equal(load_bundle(tmp_path).predict(rows), model.predict(rows))
    (tmp_path / "fitted" / "networks.safetensors").write_bytes(b"cut")
    with pytest.raises(InvalidInputError, match="damaged"):
        load_bundle(tmp_path)


def test_a_free_column_gives_the_same_campaign_without_lookups(task, hybrid):
    end, paid = run(task, *begin(task, rule_systems=(FREE,)))[-1], hybrid[1][-1]
    assert end.snapshot.lookups.is_empty()
    assert asked(end) == asked(paid)
    assert np.array_equal(end.model.predict(task.test), paid.model.predict(task.test))


def test_the_order_of_the_evidence_changes_nothing(hybrid):
    pool, rounds = hybrid
    snapshot = rounds[2].snapshot
    turned = replace(snapshot, answers=snapshot.answers[::-1], lookups=snapshot.lookups[::-1])
    assert plan_for(pool, turned) == plan_for(pool, snapshot)


def test_the_last_answer_counts_and_audit_answers_do_not(hybrid):
    pool, rounds = hybrid
    snapshot = rounds[1].snapshot
    wrong = snapshot.answers.with_columns(pl.col("sequence") + 1000, class_id=pl.lit(2, pl.Int64))

    def guess(purpose):
        answers = pl.concat([wrong.with_columns(purpose=pl.lit(purpose)), snapshot.answers])
        model = paper.fit(pool, replace(snapshot, answers=answers))
        return model.predict(pl.DataFrame({"text": ["corner bakery"]})).argmax()

    assert (guess("correction"), guess("audit")) == (1, 0)


@pytest.mark.parametrize("open_work", ["open_tasks", "open_lookups"])
def test_a_round_within_a_batch_waits_and_trains_nothing(hybrid, open_work):
    pool, rounds = hybrid
    snapshot = rounds[2].snapshot
    item = Progress.of(snapshot).batch[0]
    frames = {
        "open_tasks": pl.DataFrame([(item, PERSON.id, "learn", UNIT)], OPEN_TASKS, orient="row"),
        "open_lookups": pl.DataFrame([(item, PAID.id)], OPEN_LOOKUPS, orient="row"),
    }
    waiting = replace(snapshot, **{open_work: frames[open_work]})
    before = paper.fit(pool, rounds[1].snapshot)
    assert paper.fit(pool, waiting).classifier is before.classifier
    plan = plan_for(pool, waiting)
    assert (plan.tasks, plan.lookups, plan.stop, plan.memo) == ((), (), None, snapshot.memo)


def test_people_get_the_accepted_rows_on_which_the_rule_system_abstains(task, hybrid):
    pool, rounds = hybrid
    after = run(task, pool, rounds[1].snapshot, look_up=lambda _, items: [None] * len(items))
    accepted = Progress.of(after[0].plan).accepted
    assert accepted
    assert sorted(planned.item for planned in after[1].plan.tasks) == sorted(accepted)
    assert len(set(asked(after[-1]))) == len(asked(after[-1])) == ALL


def test_entropy_sampling_takes_the_least_certain_rows(task):
    pool, start = begin(task, "full-human", "entropy")
    second = run(task, pool, replace(start, budget=(FIRST + BATCH) * UNIT))[1]
    doubt = entropy(second.model.predict(task.pool), axis=1)
    chosen = [planned.item for planned in second.plan.tasks]
    left = np.delete(doubt, chosen + asked(second))
    assert len(chosen) == BATCH
    assert doubt[chosen].min() >= left.max() - 1e-6 > left.min()


def test_other_strategies_are_refused():
    with pytest.raises(ValidationError, match="entropy or random, not margin"):
        LearningOptions(method="paper", strategy="margin")


@pytest.mark.usefixtures("short_training")
class TestWhoIsAsked:
    @pytest.mark.parametrize(
        ("scenario", "rule_systems", "answers", "lookups"),
        [
            ("full-human", (PAID,), ALL, 0),
            ("full-wsa", (PAID,), FIRST, ALL - FIRST),
            ("full-wsa", (FREE,), FIRST, 0),
            ("hybrid", (), ALL, 0),
        ],
    )
    def test_scenarios(self, task, scenario, rule_systems, answers, lookups):
        end = run(task, *begin(task, scenario, rule_systems=rule_systems))[-1]
        assert (len(end.snapshot.answers), len(end.snapshot.lookups)) == (answers, lookups)
        assert (end.plan.stop, Progress.of(end.plan).chosen) == ("last_batch", ALL)

    def test_rules_alone_need_a_rule_system(self, task):
        with pytest.raises(InvalidInputError, match="needs a rule system"):
            plan_for(*begin(task, "full-wsa", rule_systems=()))

    def test_the_seed_decides_the_first_rows(self, task):
        first, again, other = (plan_for(*begin(task, seed=seed)).tasks for seed in (1, 1, 2))
        assert first == again != other

    @pytest.mark.parametrize("budget", [0, 1, 10.5, 44, 50.05])
    def test_it_spends_the_budget_and_no_more(self, task, budget):
        end = run(task, *begin(task, budget=int(budget * UNIT)))[-1]
        assert end.plan.stop == "budget"
        assert 0 <= end.snapshot.money_left < PERSON.price + PAID.price

    def test_a_raised_budget_completes_the_first_rows(self, task):
        pool, start = begin(task, budget=11 * UNIT)
        stopped = run(task, pool, start)[-1].snapshot
        assert len(plan_for(pool, replace(stopped, budget=100 * UNIT)).tasks) == FIRST - 10

    def test_a_vendor_sees_shareable_items_only(self, task):
        even = pl.int_range(pl.len()) % 2 == 0
        end = run(task, *begin(task, shareable=even, annotators=(PERSON, VENDOR)))[-1]
        parities = end.snapshot.answers.select("annotator", pl.col("item") % 2).unique()
        assert sorted(parities.rows()) == [(PERSON.id, 1), (VENDOR.id, 0)]

    @pytest.mark.parametrize(
        ("others", "stop"), [((), "pool_used_up"), ((replace(PERSON, available=False),), None)]
    )
    def test_a_vendor_alone_runs_out_of_items(self, task, others, stop):
        few = pl.int_range(pl.len()) < 45
        end = run(task, *begin(task, shareable=few, annotators=(VENDOR, *others)))[-1]
        assert sorted(end.snapshot.lookups["item"]) == list(range(45))
        assert end.plan.stop == stop

    @pytest.mark.parametrize("annotators", [(), (replace(PERSON, available=False),)])
    def test_it_waits_for_somebody_to_ask(self, task, annotators):
        plan = plan_for(*begin(task, annotators=annotators))
        assert (plan.tasks, plan.lookups, plan.stop, plan.memo) == ((), (), None, {})

    @pytest.mark.parametrize("kind", ["skip", "cannot_tell"])
    def test_rows_that_people_cannot_label_are_not_asked_again(self, task, kind):
        pool, start = begin(task)
        end = run(task, pool, start, answer=lambda _: ("", kind, None))[-1]
        assert len(set(asked(end))) == len(asked(end)) == ALL
        assert cycle.label(end.model, pool, end.snapshot)["class_id"].is_null().all()

    def test_a_pool_without_words_is_labelled_to_its_end(self, task):
        digits = replace(task, pool=task.pool.head(45).with_columns(text=pl.lit("4711")))
        end = run(digits, *begin(digits, strategy="entropy"))[-1]
        assert end.plan.stop == "pool_used_up"

    def test_an_audit_changes_nothing_that_is_learned_from(self, task):
        pool, start = begin(task, rule_systems=(FREE,))
        audited = replace(start, options=start.options.model_copy(update={"audit": 60}))
        plain, end = run(task, pool, start)[-1], run(task, pool, audited)[-1]
        learning = end.snapshot.answers.filter(pl.col("purpose") != "audit")
        assert learning["item"].to_list() == asked(plain)
        assert (end.plan.stop, end.plan.findings.audit_answers) == ("last_batch", 60)
