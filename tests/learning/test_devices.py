"""A GPU and the CPU agree."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch

from askless.learning import default
from askless.learning.snapshot import ANSWERS
from tests.learning.world import FREE, World, transactions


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
