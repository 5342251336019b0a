import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from askless.domain.findings import Findings
from askless.errors import ConflictError, ForbiddenError, NotFoundError


def test_racing_annotators_never_share_a_task(store):
    store.create(budget=100)
    people = [1, *(store.annotator(f"peer{n}") for n in range(7))]
    store.round(range(100))

    def take_all(annotator):
        taken = []
        while ids := store.ids(3, annotator):
            taken += ids
        return taken

    with ThreadPoolExecutor(8) as pool:
        taken = [task for own in pool.map(take_all, people) for task in own]
    shown = store.ask("ListDisclosures").disclosures
    assert len(taken) == 100
    assert sorted(row.item for row in shown) == list(range(100))


def test_a_repeated_request_gets_the_same_tasks(store):
    store.create().round(range(6))
    first = store.ids(2, idempotency_key="k")
    assert store.ids(2, idempotency_key="k") == first
    assert store.status().leased_tasks == 2
    with pytest.raises(ConflictError, match="different request"):
        store.lease(3, idempotency_key="k")


def test_a_repeated_request_leaves_out_what_went_to_someone_else(store, clock):
    store.create().round([0])
    store.ids(idempotency_key="k")
    clock(901)
    assert store.ids(annotator=store.annotator("bob"))
    assert store.ids(idempotency_key="k") == []


def test_a_late_answer_counts_unless_the_task_went_to_someone_else(store, clock):
    store.create().round([0, 1])
    lost, late = store.ids(2)
    bob = store.annotator("bob")
    assert store.ids(annotator=bob) == []
    clock(901)
    (taken_over,) = store.ids(annotator=bob)
    assert taken_over != lost
    assert store.answer(late).status == "accepted"
    assert store.answer(lost).status == "conflict"
    assert store.answer(lost, annotator=bob).status == "not_found"
    assert store.answer(taken_over, annotator=bob).status == "accepted"
    assert store.money() == (2, 0)


def test_renewing_keeps_a_task_and_releasing_frees_it(store, clock):
    store.create().round([0, 1])
    kept, released = store.ids(2)
    clock(800)
    assert store.ask("RenewLeases", {"tasks": [kept]}, 1).results[0].status == "renewed"
    assert store.ask("ReleaseLeases", {"tasks": [released]}, 1).results[0].status == "released"
    assert [task.id for task in store.ask("ListLeases", annotator=1).tasks] == [kept]
    bob = store.annotator("bob")
    assert len(store.ids(2, bob)) == 1
    clock(800)
    assert store.ids(2, bob) == []
    assert store.ask("RenewLeases", {"tasks": [released]}, 1).results[0].status == "conflict"


def test_open_leases_are_capped(store, clock):
    store.create()
    small = store.annotator("small", max_open_leases=2)
    store.round(range(8))
    held = store.ids(5, small)
    refused = store.lease(5, small)
    assert (len(held), refused.state) == (2, "waiting")
    assert "limit" in refused.reason
    store.answer(held[0], annotator=small)
    assert len(store.ids(5, small)) == 1


def test_waiting_is_not_finished_and_says_why(store):
    store.create()
    waiting = store.lease()
    assert (waiting.state, waiting.reason) == ("waiting", "The next tasks are being chosen.")
    assert waiting.retry_after > 0
    store.round([0])
    store.ask("PauseProject")
    assert store.lease().state == "paused"


def test_a_task_goes_only_to_a_peer_of_the_one_it_was_planned_for(store):
    store.create()
    expert = store.annotator("expert", expert=True)
    cheaper = store.annotator("cheaper", price=0.2, expert=True)
    vendor = store.annotator("vendor", expert=True, external=True, show_all_texts=True)
    peer = store.annotator("peer", expert=True)
    store.round([0], annotator=expert)
    assert [len(store.ids(annotator=who)) for who in (1, cheaper, vendor, peer)] == [0, 0, 0, 1]


def test_a_vendor_gets_no_unshared_text_even_if_routing_proposes_one(store):
    store.create()
    vendor = store.annotator("vendor", external=True)
    store.finish("share", count=1)
    store.round([0], annotator=vendor, shareable=False)
    store.round([1], annotator=vendor, shareable=True, text="SHARED")
    assert [task.text for task in store.lease(5, vendor).tasks] == ["SHARED"]


def test_fields_are_an_allow_list(store):
    store.create(fields=["branch"])
    vendor = store.annotator("vendor", external=True, show_all_texts=True, fields=["amount"])
    fields = {"id": "7", "amount": -3.5, "date": None, "branch": "north", "label": "fuel"}
    store.round([0, 1], annotator=vendor, fields=json.dumps(fields))
    assert store.lease(1, vendor).tasks[0].fields == {"amount": -3.5}
    assert store.lease().tasks[0].fields.keys() == fields.keys() - {"label"}


def test_a_second_opinion_comes_from_someone_else(store):
    store.create().round([0])
    store.answer(store.ids(worker="a")[0])
    store.round([0], purpose="second_opinion")
    assert store.ids(worker="a") == []
    assert len(store.ids(worker="b")) == 1


def test_a_blocked_worker_gets_no_tasks(store):
    estimate = {"annotator": 1, "answers": 40, "accuracy": 0.3, "interval": {"low": 0, "high": 1}}
    findings = Findings(workers=[estimate | {"worker": "spam", "blocked": "answers at random"}])
    store.create().round([0], findings=findings.model_dump_json())
    assert "No more tasks" in store.lease(worker="spam").reason
    assert store.ids(worker="careful")


def test_work_that_an_absent_annotator_leaves_goes_back_to_routing(store, clock):
    store.create()
    cheap = store.annotator("cheap", price=0.2)
    store.round([0, 1])
    store.round()
    assert store.ids(annotator=cheap) == []
    assert store.money() == (0, 2)
    clock(601)
    store.lease(annotator=cheap)
    assert store.money() == (0, 0)
    assert [row.away for row in store.status().annotators] == [True, False]
    store.round(stop="no_gain")
    assert store.status().state == "running"  # The absent one may yet be worth the money.
    store.lease()
    assert store.snapshot().annotators[0].available


def test_an_annotator_who_is_switched_off_is_refused(store):
    store.create().round([0])
    store.ask("ChangeAnnotator", {"active": False}, name="ann")
    assert store.money() == (0, 0)
    with pytest.raises(ForbiddenError):
        store.lease()


def test_tasks_that_wait_for_another_worker_do_not_hold_up_the_next_round(store):
    store.create(budget=100, buffer=2).round([0, 1])
    for task in store.ids(2, worker="w1"):
        store.answer(task)
    store.round([0, 1], purpose="second_opinion")
    assert not store.jobs("fit")
    assert store.ids(worker="w1") == []
    store.round([2, 3])
    assert len(store.ids(4, worker="w1")) == len(store.ids(4)) == 2


def test_a_removed_annotator_keeps_its_bill_and_can_come_back(store):
    store.create().round([0, 1])
    answered, _ = store.ids(2)
    store.answer(answered)
    store.ask("RemoveAnnotator", name="ann")
    assert (store.ask("ListAnnotators").annotators, store.money()) == ([], (1, 0))
    for method in ("RemoveAnnotator", "ChangeAnnotator"):
        with pytest.raises(NotFoundError):
            store.ask(method, name="ann")
    with pytest.raises(ConflictError, match="was in-house"):
        store.annotator("ann", external=True)
    store.annotator("ann", price=2)
    assert [(one.price, one.answers) for one in store.status().annotators] == [(2, 1)]
