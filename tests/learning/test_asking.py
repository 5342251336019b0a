"""Where a priced source is worth asking, and what a prediction rests on."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from askless.domain.groups import with_groups
from askless.learning import default
from askless.learning.snapshot import LOOKUPS
from askless.synthetic import CLASSES
from tests.learning.test_fields import with_codes
from tests.learning.world import PRICED, World, transactions, with_answers

COLUMN = PRICED.column


@pytest.fixture(scope="module")
def world():
    return World(transactions(1500, merchants=400), rule_systems=(PRICED,))


def taught(world, labels):
    """From 150 answers, and these labels of the source for the first rows."""
    lines = [(n, "class", label, "learn") for n, label in enumerate(world.rows["label"][:150])]
    lookups = [(n, n, PRICED.id, label) for n, label in enumerate(labels)]
    snapshot = replace(world.start(0), lookups=pl.DataFrame(lookups, LOOKUPS, orient="row"))
    return default.fit(world.pool, with_answers(snapshot, *lines))


@pytest.fixture(scope="module")
def model(world):
    return taught(world, world.rows["rule"][:600])


@pytest.fixture(scope="module")
def later():
    return transactions(1500, seed=1, merchants=400)


def test_asking_only_where_it_gains_gives_the_labels_of_asking_everywhere(model, later):
    asked = model.gain_from(later, COLUMN) > 0
    everywhere, there, nowhere = (
        model.predict(later.with_columns(pl.when(where).then("rule").alias(COLUMN))).argmax(1)
        for where in (True, pl.Series(asked), False)
    )
    assert asked.mean() < 0.25
    assert (everywhere != nowhere).sum() > 20
    assert (everywhere != there).sum() < 0.1 * (everywhere != nowhere).sum()


def test_a_source_is_not_asked_what_it_has_said_before(world, model):
    assert not model.gain_from(world.rows[:600], COLUMN).any()


def test_a_source_that_guesses_or_is_unknown_is_never_asked(world, model, later):
    guessing = taught(world, np.random.default_rng(0).integers(len(CLASSES), size=60).tolist())
    assert not guessing.gain_from(later, COLUMN).any()
    assert not model.gain_from(later, "rule_99").any()
    assert model.gain_from(later.clear(), COLUMN).shape == (0,)


def grounds(model, rows):
    return model.grounds(rows, np.eye(len(CLASSES), dtype=bool)[model.predict(rows).argmax(1)])


def test_grounds_count_the_answers_about_the_same_group(world, model):
    rows = with_groups(world.rows[:300])
    found = grounds(model, rows)
    answers = [rows[:150].filter(group=group)["label"].to_numpy() for group in rows["group"]]
    agree = [
        own == label for own, label in zip(answers, model.predict(rows).argmax(1), strict=True)
    ]
    assert found.answers_for.tolist() == [each.sum() for each in agree]
    assert found.answers_against.tolist() == [(~each).sum() for each in agree]
    assert sum(found.shares.values()) == pytest.approx(1, abs=1e-4)


def test_grounds_name_what_decided(model):
    row = pl.DataFrame({"text": ["zzqq vvkk"], "amount": -5.0, COLUMN: 3})
    assert grounds(model, row).shares[COLUMN] > 0.5
    assert grounds(model, row.drop(COLUMN)).shares[COLUMN] == 0

    rows = with_codes(transactions(400, merchants=3000))
    shares = grounds(World(rows).taught(200), rows[200:]).shares
    assert shares["code:mcc"].mean() > 0.5 > 10 * shares["code:branch"].mean()


def test_familiarity_tells_answered_looked_up_and_unseen_groups_apart(world, model):
    groups = with_groups(world.rows)["group"]
    found = model.familiarity(groups)
    assert found["known"].to_list() == groups.is_in(groups[:600].implode()).to_list()
    assert found["answers"].to_list() == [(groups[:150] == group).sum() for group in groups]


def test_amounts_with_one_key_get_the_same_beliefs(model):
    amounts = [None, float("nan"), 0.0, float("inf"), *np.sinh(np.linspace(-12, 12, 300)).tolist()]
    beliefs = model.predict(pl.DataFrame({"text": "zzqq vvkk", "amount": amounts}))
    first = {}
    for amount, belief in zip(amounts, beliefs, strict=True):
        assert belief == pytest.approx(first.setdefault(model.amount_key(amount), belief), abs=1e-6)
    assert len(first) < 60
