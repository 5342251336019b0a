import random
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from sqlalchemy import select

from askless.errors import ConflictError, ForbiddenError, NotFoundError
from askless.loading.evidence import to_snapshot
from askless.v1 import store_pb2 as pb
from askless_store.tasks.tables import Answer


def in_force(store):
    return pl.read_ipc(store.snapshot().answers).select("item", "kind", "class_id").rows()


def test_a_repeat_is_free_even_in_a_race(store):
    store.create().round([0])
    (task,) = store.ids()
    with ThreadPoolExecutor(8) as pool:
        statuses = [result.status for result in pool.map(store.answer, [task] * 8)]
    assert sorted(statuses) == ["accepted"] + ["repeat"] * 7
    assert store.money() == (1, 0)


def test_a_correction_is_a_new_answer_and_free(store):
    store.create().round([0])
    (task,) = store.ids()
    store.answer(task, "fuel")
    assert store.answer(task, " FOOD ").status == "corrected"
    assert store.answer(task, "fuel").status == "repeat"  # A late retry turns nothing back.
    assert in_force(store) == [(0, "class", 2)]
    assert store.answer(task, "fuel", correction=True).status == "corrected"
    with store.database.reading() as db:
        history = db.execute(select(Answer.class_id, Answer.supersedes).order_by(Answer.id)).all()
    assert history == [(1, None), (2, 1), (1, 2)]
    assert store.money() == (1, 0)


def test_skips_and_undos_are_free_but_cannot_tell_is_work(store):
    store.create().round([0, 1, 2])
    skipped, undone, unclear = store.ids(3)
    store.answer(skipped, "skip")
    store.answer(unclear, "cannot_tell")
    store.answer(undone)
    assert store.answer(undone, "undo").charged == -1
    assert store.answer(undone, "undo").status == "repeat"
    assert store.money() == (1, 1)
    assert in_force(store) == [(0, "skip", None), (2, "cannot_tell", None)]
    assert store.answer(undone, "rent").status == "accepted"
    assert store.money() == (2, 0)


def test_an_unknown_label_is_refused_and_the_task_stays_open(store):
    store.create().round([0])
    (task,) = store.ids()
    refused = store.answer(task, "feul")
    assert (refused.status, "Did you mean 'fuel'" in refused.detail) == ("invalid", True)
    assert store.answer(task, "").status == "invalid"
    assert store.answer(task).status == "accepted"


def test_answering_a_skipped_task_needs_money_that_is_still_free(store):
    store.create(budget=1).round([0])
    (skipped,) = store.ids()
    store.answer(skipped, "skip")
    store.round([1])
    assert store.answer(skipped).status == "conflict"
    assert store.money() == (0, 1)


def test_the_price_is_fixed_at_the_lease(store):
    store.create().round([0])
    (task,) = store.ids()
    store.ask("ChangeAnnotator", {"price": 5}, name="ann")
    assert store.answer(task).charged == 1


def test_answers_survive_renames_and_merges(store):
    store.create().round([0, 1, 2])
    first, second, third = store.ids(3)
    store.answer(first, "fuel")
    store.answer(second, "food")
    store.ask("ChangeClass", {"name": "groceries"}, id=2)
    store.ask("MergeClass", {"into": 2}, id=1)
    assert store.answer(third, "fuel").status == "accepted"
    snapshot = to_snapshot(store.snapshot())
    assert snapshot.answers["class_id"].to_list() == [2, 2, 2]
    assert [info.name for info in snapshot.classes] == ["groceries", "rent"]
    with pytest.raises(ConflictError, match="groceries"):
        store.ask("AddClass", {"name": "Food"})


@pytest.mark.parametrize("seed", range(2))
def test_whatever_annotators_do_the_books_balance(store, clock, seed):
    chance, items, held, billed = random.Random(seed), iter(range(1_000)), [], 0
    store.create(budget=12)
    people = (1, store.annotator("bob"))
    for _ in range(120):
        spent, reserved = store.money()
        if store.jobs("fit"):
            store.round([next(items) for _ in range(min(3, int(12 - spent - reserved)))])
        who = chance.choice(people)
        if not held or chance.random() < 0.3:
            held += [(task, who) for task in store.ids(2, who)]
            clock(chance.choice([0, 0, 700]))
        else:
            task, who = chance.choice(held)
            label = chance.choice(["fuel", "food", "skip", "undo", "cannot_tell"])
            billed += store.answer(task, label, who).charged
    status = store.status()
    paid_for = [answer for answer in in_force(store) if answer[1] != "skip"]
    assert status.spent == billed == len(paid_for) > 0
    assert status.reserved == status.queued_tasks + status.leased_tasks


def test_a_bad_request_does_not_fail_those_that_share_its_transaction(store):
    store.create(budget=40).round(range(40))

    def answer_as(task, annotator):
        try:
            return store.answer(task, annotator=annotator).status
        except NotFoundError:
            return "no such annotator"

    with ThreadPoolExecutor(12) as pool:
        statuses = list(pool.map(answer_as, store.ids(40), [1, 99] * 20))
    assert statuses == ["accepted", "no such annotator"] * 20
    assert store.money() == (20, 20)


def ledger(store):
    charges = store.ask("ListCharges").charges
    return [(charge.label, charge.price) for charge in charges]


def purchases(store):
    return [(x.source, x.count, x.price) for x in store.status().purchases]


def test_whatever_arrives_late_or_twice_the_last_word_stands(store):
    chance, words = random.Random(1), ["fuel", "food", "skip", "undo"]
    store.create(budget=30).round(range(20))
    expected = []
    for item, task in enumerate(store.ids(20)):
        said = list(enumerate(chance.choices(words, k=4)))
        arrivals = [*said, *chance.choices(said, k=3)]
        chance.shuffle(arrivals)
        for replaces, word in arrivals:
            store.answer(task, word, replaces=replaces)
        last = {"fuel": ("class", 1), "food": ("class", 2), "skip": ("skip", None)}.get(said[-1][1])
        expected += [(item, *last)] if last else []
    assert sorted(in_force(store)) == expected
    paid = sum(kind == "class" for _, kind, _ in expected)
    assert store.money() == (paid, 20 - len(expected))


def test_a_result_gives_the_revision_that_the_next_answer_replaces(store):
    store.create().round([0])
    (task,) = store.ids()
    sent = [("fuel", 0), ("undo", 1), ("fuel", 0), ("food", 2), ("undo", 1), ("rent", 2)]
    results = [store.answer(task, word, replaces=replaces) for word, replaces in sent]
    assert [(result.status, result.revision) for result in results] == [
        *[("accepted", 1), ("undone", 2), ("repeat", 2)],
        *[("accepted", 3), ("repeat", 3), ("conflict", 3)],
    ]
    assert '"replaces": 3' in results[-1].detail
    assert ledger(store) == [("fuel", 1), ("fuel", -1), ("food", 1)]


def test_a_task_that_changes_hands_starts_again_at_revision_0(store):
    store.create().round([0])
    other = store.annotator("bob")
    (task,) = store.ids()
    store.answer(task)
    store.answer(task, "undo")
    store.ask("ReleaseLeases", {"tasks": [task]}, 1)
    (task,) = store.ids(annotator=other)
    assert store.answer(task, "food", other, replaces=0).status == "accepted"
    assert store.answer(task, "fuel", other).status == "corrected"


def test_a_late_retry_after_a_merge_undoes_no_correction(store):
    store.create().round([0])
    (task,) = store.ids()
    store.answer(task, "fuel")
    store.answer(task, "food")
    store.ask("MergeClass", {"into": 3}, id=1)
    assert store.answer(task, "fuel").status == "repeat"
    assert in_force(store) == [(0, "class", 2)]


def test_the_ledger_names_the_answer_that_stands(store):
    store.create().round([0, 1])
    first, second = store.ids(2)
    store.answer(first, "fuel")
    store.answer(first, "food", replaces=2)  # Its undo was never sent.
    together = [{"task": second, "label": name} for name in ("fuel", "rent")]
    store.ask("RecordAnswers", {"answers": together}, 1)
    assert ledger(store) == [("food", 1), ("rent", 1)]


def test_counts_come_from_the_ledger_at_the_prices_that_were_paid(store):
    store.create(rules=True).round([0, 1, 2, 3])
    _, skipped, undone, _ = tasks = store.ids(4)
    for task in tasks:
        store.answer(task, "skip" if task == skipped else "fuel")
    store.answer(undone, "undo")
    for price, item in ((2, 4), (0, 5)):
        store.ask("ChangeAnnotator", {"price": price}, name="ann")
        store.round([item], lookups=[9] * (price == 0))
        store.answer(*store.ids())
    batch = store.stub.NextLookups(pb.RuleSystemRef(project="cards", id=1))
    batch.codes.add(code="fuel")
    store.stub.RecordLookups(batch)
    store.ask("RemoveRuleSystem", id=1)
    assert purchases(store) == [("ann", 2, 1), ("ann", 1, 2), ("ann", 1, 0), ("old", 1, 0.1)]
    status = store.status()
    assert sum(line.total for line in status.purchases) == status.spent
    assert (status.annotators[0].answers, status.annotators[0].skips) == (4, 1)


def test_a_switched_off_annotator_has_no_say_and_its_money_comes_back(store):
    store.create().round([0, 1, 2])
    answered, held = store.ids(2)
    store.answer(answered)
    store.ask("ChangeAnnotator", {"active": False}, name="ann")
    assert store.money() == (1, 0)
    for attempt in (
        lambda: store.answer(held),
        lambda: store.answer(answered, "food"),
        lambda: store.ask("RenewLeases", {"tasks": [held]}, 1),
        lambda: store.ask("ListLeases", annotator=1),
    ):
        with pytest.raises(ForbiddenError, match="switched off"):
            attempt()
    assert (in_force(store), store.money()) == ([(0, "class", 1)], (1, 0))
