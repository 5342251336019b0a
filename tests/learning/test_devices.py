"""The choice of a device, and that a GPU and the CPU agree."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch

from askless.errors import InvalidInputError
from askless.learning import default
from askless.learning.device import choose_device, failure_on
from askless.learning.snapshot import ANSWERS
from tests.learning.world import FREE, World, transactions


def test_a_device_counts_only_if_it_computes():
    assert failure_on("cpu") is None
    assert failure_on("meta")  # It takes every operation, and has no results.


@pytest.mark.optional
@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine whose torch has no GPU")
def test_a_card_that_is_seen_but_does_not_compute_is_passed_over(monkeypatch):
    assert str(choose_device("auto")) == "the CPU"
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    choice = choose_device("auto")
    assert choice.device.type == "cpu" and "cannot compute on cuda" in str(choice)
    assert str(choose_device("cpu")) == "the CPU"
    with pytest.raises(InvalidInputError, match="ASKLESS_DEVICE is cuda:0"):
        choose_device("cuda:0")


def beliefs_and_gains():
    world = World(transactions(3000, merchants=900), rule_systems=(FREE,))
    given = world.rows.head(300).with_row_index("item")["item", "label"].rows()
    lines = [(item, item, 0, "", "class", label, "learn", 0) for item, label in given]
    snapshot = replace(world.start(400), answers=pl.DataFrame(lines, ANSWERS, orient="row"))
    model = default.fit(world.pool, snapshot)
    gains = default.rank(model, world.pool, snapshot)["tasks"]["gain"].head(10)
    return model.predict(transactions(500, seed=1).select("text", "amount")), gains.to_numpy()


@pytest.mark.optional
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_beliefs_and_gains_are_those_of_the_cpu(tmp_path):
    command = [sys.executable, "-m", "tests.learning.test_devices", tmp_path / "cpu.npz"]
    subprocess.run(command, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, check=True)
    (beliefs, gains), on_cpu = beliefs_and_gains(), np.load(tmp_path / "cpu.npz")
    assert np.abs(beliefs - on_cpu["arr_0"]).mean() < 1e-3
    assert (beliefs.argmax(1) == on_cpu["arr_0"].argmax(1)).mean() > 0.99
    assert np.allclose(gains, on_cpu["arr_1"], rtol=0.1)


if __name__ == "__main__":
    np.savez(sys.argv[1], *beliefs_and_gains())
