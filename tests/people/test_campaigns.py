"""People who err, in whole campaigns with the default method."""

import polars as pl
import pytest

from askless.errors import InvalidInputError
from askless.learning.plan import PlannedTask
from askless.learning.snapshot import Annotator
from askless.simulation.annotators import parse_annotators


def test_cheap_workers_beat_the_expert_and_the_careless_stop_getting_tasks(bank):
    specs = ["expert:1:expert", "vendor:0.2:0.9,0.8/similar,random,constant"]
    mixed = bank.run_with(specs, 70, audit=0, batch_size=48)
    blocked = {w.worker: w.answers for w in mixed.plan.findings.workers if w.blocked}
    assert blocked.keys() == {"worker-3", "worker-4"}
    assert max(blocked.values()) < len(mixed.snapshot.answers) / 5
    assert bank.accuracy(mixed) > bank.accuracy(bank.run_with(specs[:1], 70, audit=0))


def test_peers_cost_nothing_beside_one_annotator(bank):
    one, three = (bank.run_with(specs, 96, audit=0) for specs in (["a:1"], ["a:1", "b:1", "c:1"]))
    assert three.snapshot.answers["item"].equals(one.snapshot.answers["item"])
    assert three.snapshot.answers["annotator"].n_unique() == 3


@pytest.mark.parametrize("kind", ["skip", "cannot_tell"])
def test_a_pattern_that_nobody_answers_does_not_loop(bank, kind):
    groups = bank.pool.items.collect()["group"]
    heavy = groups.value_counts().filter(pl.col("count") >= 10)["group"]
    avoided = []

    def answer(task):
        if not avoided and groups[task.item] in heavy:
            avoided.append(groups[task.item])
        return ("", kind, None) if groups[task.item] in avoided else bank.truthful(task)

    end = bank.run(bank.start(96, audit=0, batch_size=16), answer)
    assert end.plan.stop == "budget"
    assert 1 <= len(end.snapshot.answers.filter(pl.col("kind") == kind)) <= 3


def test_a_lone_annotator_who_always_says_the_same_is_pointed_out(bank):
    end = bank.run_with(["ann:1:constant"], 32, audit=0)
    assert any("answers by ann are the same" in note for note in end.plan.findings.notes)


def test_a_lone_annotator_looks_again_at_unlikely_answers_and_mends_most_slips(bank):
    end = bank.run_with(["ann:1:0.9"], 320, audit=0)
    truth = bank.rows["label"]
    answers = end.snapshot.answers.with_columns(
        wrong=pl.col("class_id") != truth.gather(end.snapshot.answers["item"])
    )
    slips = answers.filter("wrong", purpose="learn")["item"]
    delivered = bank.labels(end)["class_id"]
    assert (delivered.gather(slips) == truth.gather(slips)).sum() > len(slips) / 2 > 5
    assert answers["item"].value_counts()["count"].max() == 2


@pytest.mark.parametrize(("spec", "looks"), [("ann:1", 2), ("ann:1:expert", 0)])
def test_second_looks_cost_someone_who_never_slips_a_fiftieth(bank, spec, looks):
    answers = bank.run_with([spec], 165, audit=0, batch_size=55).snapshot.answers
    assert len(answers.filter(purpose="review")) == looks


def test_specs():
    expert, vendor = parse_annotators(["ann:2:expert", " v : 0.2 : 0.9, 0.7/similar, Random"])
    assert expert.annotator == Annotator(0, "ann", 2_000_000, expert=True)
    assert vendor.annotator == Annotator(1, "v", 200_000, external=True)
    assert [worker.errors for worker in vendor.workers] == ["uniform", "similar", "random"]


@pytest.mark.parametrize(
    ("specs", "cause"),
    [
        (["ann"], "Cannot read the annotator"),
        (["ann:dear"], "price"),
        (["ann:1:80"], "from 0 to 1"),
        (["ann:1:nan"], "from 0 to 1"),
        (["ann:1:0.8,expert"], "Cannot read the worker 'expert'"),
        (["ann:1", "ann:2"], "Two annotators"),
    ],
)
def test_a_bad_spec_names_its_cause(specs, cause):
    with pytest.raises(InvalidInputError, match=cause):
        parse_annotators(specs)


def test_simulated_workers_err_as_often_and_as_narrowly_as_stated(bank):
    people = bank.people("even:1:0.7", "near:1:0.7/similar")
    distinct = []
    for annotator in (0, 1):
        said = [people.answer(PlannedTask(item, annotator))[2] for item in range(len(bank.rows))]
        errors = bank.rows.with_columns(said=pl.Series(said)).filter(
            pl.col("said") != pl.col("label")
        )
        assert len(errors) / len(said) == pytest.approx(0.3, abs=0.05)
        distinct.append(errors.n_unique(["label", "said"]))
    assert distinct[1] < 0.7 * distinct[0]
