import random
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from sqlalchemy import select

from askless.errors import ConflictError, NotFoundError
from askless.money import UNIT
from askless.stored.evidence import to_snapshot
from askless.v1 import store_pb2 as pb
from askless_store.tables import Answer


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
    assert store.answer(undone, "undo").charged == -UNIT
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
    change = pb.UpdateAnnotatorRequest(project="cards", name="ann", price=5 * UNIT)
    store.stub.UpdateAnnotator(change)
    assert store.answer(task).charged == UNIT


def test_answers_survive_renames_and_merges(store):
    store.create().round([0, 1, 2])
    first, second, third = store.ids(3)
    store.answer(first, "fuel")
    store.answer(second, "food")
    store.stub.UpdateClass(pb.UpdateClassRequest(project="cards", id=2, name="groceries"))
    store.stub.MergeClass(pb.MergeClassRequest(project="cards", id=1, into=2))
    assert store.answer(third, "fuel").status == "accepted"
    snapshot = to_snapshot(store.snapshot())
    assert snapshot.answers["class_id"].to_list() == [2, 2, 2]
    assert [info.name for info in snapshot.classes] == ["groceries", "rent"]
    with pytest.raises(ConflictError, match="groceries"):
        store.stub.AddClass(pb.AddClassRequest(project="cards", name="Food"))


@pytest.mark.parametrize("seed", range(3))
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
    assert status.spent == billed == len(paid_for) * UNIT > 0
    assert status.reserved == (status.queued_tasks + status.leased_tasks) * UNIT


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
