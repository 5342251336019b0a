"""The store's last word on lookups: the monthly cap, and what may leave."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from askless.errors import InvalidInputError, UnavailableError
from askless.v1 import store_pb2 as pb
from askless_store.lookups import live
from tests.store.conftest import NAME, REMOTE

RULES = pb.RuleSystemRef(project=NAME, id=1)
OUTSIDE = {
    "kind": "language_model",
    "url": "http://127.0.0.1:1/v1",
    "model": "m",
    "in_house": False,
    "show_all_texts": True,
}


def clear(store, count, **departure):
    rows = [pb.Departing(id=f"t{n}", fields=["text"]) for n in range(count)]
    given = {"project": NAME, "rule_system": 1, "revision": 1, "rows": rows} | departure
    return store.stub.ClearLookups(pb.Departure(**given))


def settle(store, clearance, *reasons):
    codes = {f"key{n}": pb.Code(unanswered=reason) for n, reason in enumerate(reasons)}
    ended = pb.LiveLookups(project=NAME, rule_system=1, codes=codes, clearance=clearance)
    store.stub.SettleLiveLookups(ended)


def usage(store):
    rules = store.status().rule_systems[0]
    return rules.live_lookups, rules.live_lookups_this_month, rules.monthly_cap


def test_the_cap_holds_for_calls_at_once_and_starts_again_each_month(store, monkeypatch):
    store.create(rule_systems=[{"name": "old", "spec": REMOTE}])
    assert usage(store) == (0, 0, 10_000)
    store.ask("ChangeRuleSystem", {"monthly_cap": 20}, id=1)
    first = clear(store, 3)
    with ThreadPoolExecutor(8) as pool:
        assert sum(one.rows for one in pool.map(lambda _: clear(store, 3), range(8))) == 17
    assert "this month's 20 lookups" in store.status().problems[0]

    settle(store, first, "", "late", "failed")  # Only the outage's row may be tried again.
    assert (usage(store), store.status().problems) == ((1, 19, 20), [])
    last = clear(store, 5)
    assert last.rows == 1

    monkeypatch.setattr(live, "this_month", lambda: "2999-01")
    assert clear(store, 5).rows == 5
    settle(store, last, "late")
    assert usage(store) == (1, 5, 20)

    store.ask("ChangeRuleSystem", {"price": 0}, id=1)
    assert (clear(store, 50).rows, usage(store)[2]) == (50, None)
    assert store.money() == (0, 0)


def test_half_a_batch_is_charged_by_its_answers_and_logged_once(store):
    store.create(rule_systems=[{"name": "model", "spec": OUTSIDE}]).round(lookups=range(5))
    batch = store.stub.NextLookups(RULES)
    rows = [pb.Departing(item=item, fields=["text"], examples=[9]) for item in (0, 1, 2, 4)]
    clear(store, 0, batch=batch.key, rows=rows)
    reasons = ["", "", "failed", "private", "late"]
    batch.codes.extend(pb.Code(unanswered=reason) for reason in reasons)
    batch.codes[0].code, batch.tokens.input = "fuel", 700
    store.stub.RecordLookups(batch)
    assert store.money() == (0.02, 0.01)

    rest = store.stub.NextLookups(RULES)
    assert (rest.key, list(rest.items)) == (batch.key, [4])
    clear(store, 0, batch=rest.key, rows=rows[-1:])
    logged = [(row.kind, row.item) for row in store.ask("ListDisclosures").disclosures]
    assert logged == [("lookup", item) for item in (0, 1, 2, 4)] + [("example", 9)]
    assert (store.status().rule_systems[0].input_tokens, usage(store)[1]) == (700, 0)

    store.ask("ChangeRuleSystem", {"spec": OUTSIDE | {"concurrency": 2}}, id=1)
    assert store.money() == (0.02, 0.01)
    store.ask("ChangeRuleSystem", {"spec": OUTSIDE | {"prompt": "Be brief."}}, id=1)
    assert store.money() == (0.02, 0)  # A new version, for which the open lookup is void.


def test_rows_that_were_chosen_under_another_policy_do_not_leave(store):
    store.create(rule_systems=[{"name": "model", "spec": OUTSIDE}], share_when=["mcc"])
    assert clear(store, 1, share_when=["mcc"]).rows == 1
    store.ask("ChangeProject", {"share_when": []})
    for stale in {"share_when": ["mcc"]}, {"sharing": "an/old/folder"}, {"revision": 0}:
        with pytest.raises(UnavailableError, match="has just changed"):
            clear(store, 1, **stale)
    assert len(store.ask("ListDisclosures").disclosures) == 1
    with pytest.raises(InvalidInputError, match="COL=VALUE"):
        store.ask("ChangeProject", {"share_when": ["mcc="]})


def test_a_model_that_fails_on_most_items_shows_in_the_status(store):
    store.create(rule_systems=[{"name": "model", "spec": OUTSIDE}]).round(lookups=range(3))
    batch = store.stub.NextLookups(RULES)
    batch.codes.extend(pb.Code(unanswered=reason) for reason in ("failed", "", "failed"))
    store.stub.RecordLookups(batch)
    assert "no whole reply about 2 of the items" in store.status().problems[0]
