"""Features against sentence-transformers' plain `encode`: texts a second, and accuracy.

    python -m benchmarks.encoding [--texts 4000]

It uses a GPU if there is one; give it 100,000 texts then.
"""

import argparse
import time
from pathlib import Path
from unittest.mock import patch

import torch
from sentence_transformers import SentenceTransformer

from askless.domain.groups import summarise_groups, with_groups
from askless.domain.money import UNIT
from askless.domain.project_settings import LearningOptions
from askless.learning import default
from askless.learning.default import encoder
from askless.learning.device import device
from askless.learning.snapshot import Snapshot
from askless.simulation.campaign import build_pool, run_campaign
from askless.simulation.paper_runs import PERSON, RULES, simulated_sources
from benchmarks.accuracy_tasks import DATA, cached_pool, load_task, score

BUDGET = 500


def a_second(work, texts):
    work(texts.head(200))
    started = time.perf_counter()
    work(texts)
    return texts.height / (time.perf_counter() - started)


def compare(name, task, snapshot, groups):
    """Both precisions learn from the same answers, so that only the features differ."""
    model = SentenceTransformer(name, device=str(device()))
    plain = a_second(lambda part: model.encode(part["text"].to_list()), groups)
    print(f"{name} on {device()}\n  plain encode: {plain:,.0f} texts a second")
    for precision in dict.fromkeys((encoder._fastest_dtype(), torch.float32)):
        encoder._load.cache_clear()
        with patch.object(encoder, "_fastest_dtype", lambda own=precision: own):
            pool = build_pool(
                task.pool.select("text", "amount"), task.classes, LearningOptions(encoder=name)
            )
        ours = a_second(pool.space.encode, groups)
        accuracy = score(default.fit(pool, snapshot), task)["accuracy"]
        print(f"  {precision}: {ours:,.0f}, {ours / plain:.1f} times; accuracy {accuracy:.4f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--texts", type=int, default=4000)
    options = parser.parse_args()
    task = load_task("toronto", options.data)
    start = Snapshot(LearningOptions(audit=0), task.classes, (PERSON,), (RULES,), BUDGET * UNIT)
    snapshot = run_campaign(cached_pool(task), start, *simulated_sources(task.pool)).snapshot
    # Only texts that the small pool lacks, as the others' features are ready.
    large = summarise_groups(with_groups(load_task("toronto-large", options.data).pool).lazy())
    new = large.join(summarise_groups(cached_pool(task).items), on="name", how="anti")
    groups = new.sample(options.texts, with_replacement=options.texts > new.height, seed=0)
    for name in (encoder.ENGLISH, encoder.MULTILINGUAL):
        compare(name, task, snapshot, groups)


if __name__ == "__main__":
    main()
