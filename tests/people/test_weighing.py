from dataclasses import replace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from askless.domain.classes import ClassInfo
from askless.domain.money import UNIT
from askless.learning import people
from askless.learning.people.standing import estimates
from askless.learning.snapshot import Annotator

EXPERT = Annotator(0, "expert", UNIT, expert=True)
VENDOR = Annotator(1, "vendor", UNIT // 5, external=True)
PEERS = tuple(Annotator(id_, f"peer {id_}", UNIT) for id_ in (2, 3, 4))


def line_of(crowd, annotator, worker):
    own = crowd.workers.filter(pl.col("worker").eq_missing(worker), annotator=annotator)
    return own.row(0, named=True)


def test_a_lone_annotator_is_believed_against_the_classifier(votes):
    snapshot = votes.snapshot(PEERS[:1], *votes.by(2, "", range(100), 0.5))
    crowd = people.weigh_answers(snapshot, votes.prior)
    assert not people.needs_prior(snapshot)
    assert crowd.labels["class_id"].equals(snapshot.answers["class_id"])
    assert (crowd.labels["doubt"] == 0).all()


def test_careful_peers_are_believed_and_never_asked_twice(votes):
    lines = [line for n in range(3) for line in votes.by(2 + n, "", range(n, 300, 3), 1)]
    snapshot = votes.snapshot(PEERS, *lines)
    crowd = people.weigh_answers(snapshot, votes.prior)
    offers = people.assign(crowd, votes.candidates, snapshot)
    assert crowd.labels["class_id"].to_list() == list(votes.truth[:300] + 10)
    assert (crowd.labels["doubt"] == 0).all()
    assert sorted(offers["item"]) == list(range(300, 400))
    assert set(offers["annotator"]) == {2, 3, 4}


def test_a_peer_who_is_clearly_worse_is_doubted(votes):
    lines = votes.by(2, "", range(200), 1) + votes.by(3, "", range(200, 400), 0.6)
    crowd = people.weigh_answers(votes.snapshot(PEERS, *lines), votes.prior)
    assert (crowd.labels["doubt"] > 0).to_list() == [False] * 200 + [True] * 200


@pytest.mark.parametrize(("accuracy", "believed"), [(1, True), (0.6, False)])
def test_overlaps_with_the_expert_check_an_in_house_annotator(votes, accuracy, believed):
    annotators, lines = (EXPERT, PEERS[0]), votes.by(2, "", range(200), accuracy)
    anchors = offers_for(votes, annotators, lines).filter(purpose="anchor")["item"].to_list()
    snapshot = votes.snapshot(annotators, *lines, *votes.by(0, "", anchors, 1))
    assert line_of(people.weigh_answers(snapshot, votes.prior), 2, None)["believed"] == believed


def test_estimates_hold_each_workers_accuracy(votes):
    true = {"a": 0.9, "b": 0.75, "c": 0.6}
    lines = [line for name in true for line in votes.by(1, name, range(400), true[name])]
    crowd = people.weigh_answers(votes.snapshot((VENDOR,), *lines))
    for name, accuracy in true.items():
        line = line_of(crowd, 1, name)
        assert accuracy - 0.1 < line["low"] < accuracy < line["high"] < accuracy + 0.1
    assert (crowd.labels["class_id"].to_numpy() == votes.truth + 10).mean() > 0.9
    assert [estimate.worker for estimate in estimates(crowd.workers)] == [None, "a", "b", "c"]


def test_a_newcomer_starts_from_their_vendor(votes):
    other = replace(VENDOR, id=5)
    lines = votes.by(1, "old", range(190), 0.95) + votes.by(5, "old", range(200, 390), 0.5)
    lines += votes.by(1, "new", [399], 1) + votes.by(5, "new", [398], 1)
    crowd = people.weigh_answers(votes.snapshot((VENDOR, other), *lines), votes.prior)
    assert line_of(crowd, 1, "new")["accuracy"] > 0.85
    assert line_of(crowd, 5, "new")["accuracy"] < 0.7


@pytest.mark.parametrize("annotators", [(EXPERT, VENDOR), (VENDOR,), PEERS[:1]])
def test_careless_workers_are_blocked_and_their_answers_dropped(votes, annotators):
    id_ = annotators[-1].id
    lines = votes.by(id_, "good", range(200), 0.9) + votes.by(id_, "poor", range(200, 300), 0.6)
    lines += votes.by(id_, "random", range(300, 350), 1 / 8)
    lines += [(item, id_, "same", "class", 10, "learn") for item in range(350, 400)]
    crowd = people.weigh_answers(votes.snapshot(annotators, *lines), votes.prior)
    blocked = crowd.workers.drop_nulls("blocked").select("worker", "blocked").rows()
    assert blocked == [("random", "answers at random"), ("same", "gives the same answer")]
    assert crowd.labels["item"].max() == 299


def test_a_blocked_annotator_gets_no_offers(votes):
    lines = votes.by(2, "", range(100), 1) + votes.by(3, "", range(100, 150), 1 / 8)
    snapshot = votes.snapshot(PEERS[:2], *lines)
    offers = people.assign(people.weigh_answers(snapshot, votes.prior), votes.candidates, snapshot)
    assert set(offers["annotator"]) == {2}
    assert sorted(offers["item"]) == list(range(100, 400))


def test_a_useless_classifier_blocks_nobody(votes):
    lines = votes.by(2, "", range(200), 1) + votes.by(3, "", range(200, 400), 1)
    useless = votes.prior.with_columns(pl.col("belief").reverse())
    crowd = people.weigh_answers(votes.snapshot(PEERS, *lines), useless)
    assert crowd.workers["blocked"].count() == 0
    assert crowd.labels["class_id"].to_list() == list(votes.truth + 10)


@pytest.mark.parametrize("annotators", [(EXPERT, VENDOR), (VENDOR,)])
def test_a_class_that_most_items_have_blocks_nobody(votes, annotators):
    votes.truth[votes.chance.random(400) < 0.85] = 0
    lines = votes.by(1, "a", range(200), 0.95) + votes.by(1, "b", range(200, 400), 0.95)
    lines += votes.by(0, "", [0, 1, 200, 201], 1) if EXPERT in annotators else []
    useless = votes.prior.with_columns(pl.col("belief").reverse())
    crowd = people.weigh_answers(votes.snapshot(annotators, *lines), useless)
    assert crowd.workers["blocked"].count() == 0
    assert (crowd.labels["class_id"].to_numpy() == votes.truth + 10).mean() > 0.85


def test_the_latest_word_of_an_expert_wins(votes):
    lines = [(0, 0, "", "class", 11, "learn"), (0, 0, "", "class", 12, "correction")]
    lines += [(0, 1, worker, "class", 13, "learn") for worker in "abc"]
    lines += [(1, 1, "a", "class", 13, "learn"), (1, 0, "", "cannot_tell", None, "anchor")]
    crowd = people.weigh_answers(votes.snapshot((EXPERT, VENDOR), *lines))
    assert crowd.labels.select("item", "class_id", "doubt").rows() == [(0, 12, 0)]
    assert crowd.passed.rows() == [(1, True)]


def test_a_prior_from_before_a_new_class_is_set_aside(votes):
    snapshot = votes.snapshot((EXPERT, VENDOR), *votes.by(1, "a", range(50), 0.8))
    snapshot = replace(snapshot, classes=(*snapshot.classes, ClassInfo(99, "new")))
    labels = people.weigh_answers(snapshot, votes.prior).labels
    assert_frame_equal(labels, people.weigh_answers(snapshot).labels)


def test_the_order_of_the_rows_changes_nothing(votes):
    lines = votes.by(1, "a", range(99), 0.8) + votes.by(1, "b", range(50, 150), 0.7)
    snapshot = votes.snapshot((EXPERT, VENDOR), *lines, *votes.by(0, "", range(140, 160), 1))
    results = []
    for one in (snapshot, replace(snapshot, answers=snapshot.answers.reverse())):
        crowd = people.weigh_answers(one, votes.prior)
        results.append((crowd.labels, crowd.workers, people.assign(crowd, votes.candidates, one)))
    for first, second in zip(*results, strict=True):
        assert_frame_equal(first, second, check_exact=True)


def offers_for(votes, annotators, lines, candidates=None):
    snapshot = votes.snapshot(annotators, *lines)
    crowd = people.weigh_answers(snapshot, votes.prior)
    return people.assign(crowd, votes.candidates if candidates is None else candidates, snapshot)


def test_price_and_quality_choose_the_annotator(votes):
    lines = votes.by(1, "a", range(200), 0.7)
    for price, best in ((UNIT // 5, 1), (UNIT * 9 // 10, 0)):
        offers = offers_for(votes, (EXPERT, replace(VENDOR, price=price)), lines)
        assert offers.filter(purpose="learn")["annotator"].mode().item() == best


def test_private_items_and_absent_annotators_work_go_to_another(votes):
    candidates = votes.candidates.with_columns(shareable=pl.col("item") >= 100)
    offers = offers_for(votes, (EXPERT, VENDOR), [], candidates)
    assert set(offers.filter(pl.col("item") < 100)["annotator"]) == {0}
    offers = offers_for(votes, (replace(EXPERT, available=False), VENDOR), [], candidates)
    assert (set(offers["annotator"]), offers["item"].min()) == ({1}, 100)


def test_a_second_opinion_comes_from_someone_else(votes):
    lines = votes.by(1, "a", range(100), 0.7)
    alone = offers_for(votes, (EXPERT, VENDOR), lines).filter(purpose="second_opinion")
    assert set(alone["annotator"]) == {0}
    lines += votes.by(1, "b", range(100, 200), 0.7)
    two = offers_for(votes, (EXPERT, VENDOR), lines).filter(purpose="second_opinion")
    assert two["annotator"].mode().item() == 1


def test_a_few_overlaps_with_the_expert_come_first_and_once(votes):
    lines = votes.by(1, "a", range(100), 0.8)
    offers = offers_for(votes, (EXPERT, VENDOR), lines)
    anchors = offers.filter(purpose="anchor")
    assert 0 < len(anchors) <= 5
    assert_frame_equal(anchors, offers.head(len(anchors)))
    lines += votes.by(0, "", anchors["item"].to_list(), 1)
    assert offers_for(votes, (EXPERT, VENDOR), lines).filter(purpose="anchor").is_empty()


def test_a_skipped_item_goes_to_one_other_annotator_and_no_further(votes):
    lines = [(item, 2, "", "skip", None, "learn") for item in range(20)]
    lines += [(item, 3, "", "skip", None, "learn") for item in range(10)]
    offers = offers_for(votes, PEERS, lines, votes.candidates.head(20))
    assert sorted(offers["item"]) == list(range(10, 20))
    assert 2 not in offers["annotator"]
