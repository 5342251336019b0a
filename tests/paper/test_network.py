import math

import numpy as np
import polars as pl
import pytest
import torch

from askless.learning.paper.network import focal_loss, train
from askless.learning.paper.words import words_of

VOCABULARY = pl.Series(["bread", "fuel", "shop"])
LINES = pl.Series(["bread shop", "fuel shop", "bread", "fuel", ""])
TARGETS = np.array([0, 1, 0, 1, 0])
EMBEDDING = np.random.default_rng(0).normal(size=(3, 8)).astype(np.float32)


def test_focal_loss_is_the_published_formula():
    logits = torch.tensor([[0.9, 0.1], [0.75, 0.25]]).log()
    expected = -(0.1**2 * math.log(0.9) + 0.75**2 * math.log(0.25)) / 2
    assert focal_loss(logits, torch.tensor([0, 1])).item() == pytest.approx(expected)


def test_training_depends_on_its_seed_alone_and_leaves_the_initial_vectors():
    before = EMBEDDING.copy()
    first, again, other = (
        train(LINES, TARGETS, 2, VOCABULARY, EMBEDDING, seed).probabilities(LINES)
        for seed in (2**63 - 1, 2**63 - 1, 0)
    )
    assert first.argmax(axis=1).tolist() == TARGETS.tolist()
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert np.array_equal(EMBEDDING, before)


def test_words_outside_the_vocabulary_are_left_out():
    network = train(LINES, TARGETS, 3, VOCABULARY, EMBEDDING, 0)
    with_unknown = network.probabilities(pl.Series(["new fuel", "new"]))
    assert with_unknown == pytest.approx(network.probabilities(pl.Series(["fuel", ""])))


def test_words_are_lower_case_letters():
    texts = pl.Series(["WAL-MART #3106", "BA\u0308CKEREI\nMüller", "1234", None])
    assert words_of(texts).to_list() == ["wal mart", "bäckerei müller", "", ""]
