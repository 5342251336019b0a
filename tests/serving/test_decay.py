"""The test for decay, on made-up merchants whose chances are known."""

import numpy as np
import polars as pl
import pytest

from askless.learning import decay
from askless.learning.conduct import Doubt


def draw(chance, rows, new=0.0):
    """A power law, and a further share of `new` merchants."""
    groups = chance.zipf(1.25, rows).astype(np.uint64)
    strangers = chance.integers(2**62, 2**63, rows).astype(np.uint64)
    return pl.DataFrame({"group": np.where(chance.random(rows) < new, strangers, groups)})


def with_confidence(rows, pool, worse=0.0):
    """As of a model: the fewer rows the pool has of a merchant, the less sure."""
    sizes = rows.join(pool.group_by("group").len(), "group", "left", maintain_order="left")
    return rows.with_columns(unsure=worse + 0.6 / (1 + sizes["len"].fill_null(0)) ** 2)


def first_alarm(pool, batches, signal):
    merchants, doubt = decay.Merchants.of(pool["group"]), Doubt()
    means = merchants.expect(with_confidence(pool.head(decay.SAMPLE), pool))
    for number, batch in enumerate(batches, start=1):
        doubt = doubt.after(decay.compare(merchants.marked(batch), means)[signal][1])
        if doubt.suspended:
            return number
    return None


@pytest.mark.parametrize("pool_rows", [300, 10_000])
@pytest.mark.parametrize("signal", [decay.UNSEEN, decay.UNSURE])
def test_rows_like_the_pools_raise_no_alarm(pool_rows, signal):
    for chance in map(np.random.default_rng, range(5)):
        pool = draw(chance, pool_rows)
        batches = (with_confidence(draw(chance, 1000), pool) for _ in range(15))
        assert first_alarm(pool, batches, signal) is None


@pytest.mark.parametrize(("signal", "new", "worse"), [("unseen", 0.12, 0), ("unsure", 0, 0.08)])
def test_a_rise_is_noticed_within_two_thousand_rows(signal, new, worse):
    chance = np.random.default_rng(0)
    pool = draw(chance, 10_000)
    batches = (with_confidence(draw(chance, 500, new), pool, worse) for _ in range(4))
    assert first_alarm(pool, batches, signal)


def test_one_new_merchant_that_is_sent_again_and_again_is_no_trend():
    chance = np.random.default_rng(0)
    pool, probe = draw(chance, 10_000), pl.DataFrame({"group": [2**63] * 500}, {"group": pl.UInt64})
    batches = (with_confidence(pl.concat([draw(chance, 200), probe]), pool) for _ in range(40))
    assert first_alarm(pool, batches, decay.UNSEEN) is None


def test_the_expected_means_are_those_of_new_rows():
    chance = np.random.default_rng(0)
    pool = draw(chance, 10_000)
    merchants = decay.Merchants.of(pool["group"])
    batch = merchants.marked(with_confidence(draw(chance, 50_000), pool))
    found = decay.compare(batch, merchants.expect(with_confidence(pool, pool)))
    for signal, (expected, _) in found.items():
        assert expected == pytest.approx(batch[signal].mean(), abs=0.01)
