import numpy as np
import polars as pl
import pytest

from askless.domain.classes import ClassInfo
from askless.learning.paper import network
from askless.simulation.paper_runs import PaperTask

# Ids that are not places in the list, as after a merge.
CLASSES = (ClassInfo(7, "food"), ClassInfo(2, "fuel"), ClassInfo(11, "health"))
SHOPS = {
    # text: (true class, rule system's class)
    "corner bakery": (7, 7),
    "green grocer": (7, 7),
    "petrol station": (2, 2),
    "diesel depot": (2, 7),
    "town pharmacy": (11, 11),
    "dental clinic": (11, None),
}


def shop_rows(count, seed):
    chance = np.random.default_rng(seed)
    shops = chance.choice(list(SHOPS), count)
    places = chance.choice(["north", "south", "east", "west"], count)
    return pl.DataFrame(
        {
            "text": [
                f"{s.upper()} #{n} {p}" for n, (s, p) in enumerate(zip(shops, places, strict=True))
            ],
            "label": [SHOPS[shop][0] for shop in shops],
            "rule": [SHOPS[shop][1] for shop in shops],
        }
    )


@pytest.fixture(scope="session")
def task():
    return PaperTask(shop_rows(200, seed=0), shop_rows(60, seed=1), CLASSES)


@pytest.fixture
def short_training(monkeypatch):
    """For tests of who is asked what, which do not need a well-trained network."""
    monkeypatch.setattr(network, "MIN_STEPS", 1)
