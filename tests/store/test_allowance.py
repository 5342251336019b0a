"""A budget that renews each month."""

import time
from datetime import UTC, datetime

import pytest

from askless.errors import InvalidInputError
from askless.v1 import store_pb2 as pb
from askless_store.handlers import renew_budgets

DAY = 86_400


def spend(store, items):
    store.round(tasks=items)
    for task in store.ids(len(items)):
        store.answer(task)


def import_more(store, first_item):
    store.stub.SubmitJob(pb.SubmitJobRequest(kind="import", project="cards"))
    staged = pb.StagedImport(name="b.csv", subfolder="0", first_item=first_item, items=100)
    store.finish("import", imports=[staged])
    store.finish("prepare")


def pass_days(store, clock, days):
    clock(days * DAY)
    renew_budgets(store.database)


def to_next_month(store, clock):
    clock(store.status().allowance.renews_at.timestamp() - time.time() + 1)
    renew_budgets(store.database)


def test_it_begins_at_once_and_setting_it_again_adds_nothing(store):
    spend(store.create(budget=10), [1, 2, 3])
    for amount, total in ((5, 8), (5, 8), (2, 5), (0, 3), (4, 7)):
        assert store.ask("ChangeProject", {"budget": amount, "per": "month"}).budget == total
    spend(store, [4, 5])
    assert store.ask("ChangeProject", {"budget": 1, "per": "month"}).budget == 5
    month = store.status().allowance
    assert (month.amount, month.spent, month.renews_at.day) == (1, 2, 1)
    assert 0 < (month.renews_at - datetime.now(UTC)).total_seconds() <= 31 * DAY

    with pytest.raises(InvalidInputError, match="cannot be under 5"):
        store.ask("ChangeProject", {"budget": 4})
    assert store.status().allowance == month
    assert store.ask("ChangeProject", {"budget": 20}).budget == 20
    assert store.status().allowance is None


def test_it_renews_once_and_what_is_left_lapses(store, clock):
    store.create().ask("ChangeProject", {"budget": 5, "per": "month"})
    spend(store, [1, 2])
    store.round(tasks=[3])
    to_next_month(store, clock)
    renew_budgets(store.database)
    assert (store.status().budget, store.money()) == (7, (2, 0))
    pass_days(store, clock, 100)
    assert (store.status().budget, store.status().allowance.spent) == (7, 0)
    events = [event.action for event in store.ask("ListEvents").events]
    assert events.count("budget.renewed") == 2


def test_the_money_is_kept_for_new_items_for_three_weeks(store, clock):
    spend(store.create(), [1])
    store.ask("ChangeProject", {"budget": 5, "per": "month"})
    assert (store.snapshot().new_from, store.snapshot().allowance) == (0, 5_000_000)
    store.round(tasks=[2, 3])
    import_more(store, 1_000)
    assert (store.snapshot().new_from, store.money()) == (1_000, (1, 0))
    spend(store, [1_001])

    import_more(store, 1_100)
    to_next_month(store, clock)
    assert store.snapshot().new_from == 1_100
    spend(store, [1_101])
    to_next_month(store, clock)
    pass_days(store, clock, 20)
    assert store.snapshot().new_from == 1_200
    pass_days(store, clock, 2)
    assert store.snapshot().new_from == 0
    import_more(store, 1_200)
    assert store.snapshot().new_from == 1_200
