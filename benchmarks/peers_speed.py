"""Processor time on one thread, beside MonteCarloEER and beside the paper's round."""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from skactiveml.pool import MonteCarloEER
from threadpoolctl import threadpool_limits

from askless.domain.money import UNIT
from askless.domain.project_settings import LearningOptions, PaperOptions
from askless.learning import cycle
from askless.learning.default.constants import CANDIDATES
from askless.learning.method import Pool
from askless.learning.snapshot import Snapshot
from askless.simulation.campaign import build_pool, run_campaign
from askless.simulation.paper_runs import PERSON, RULES, simulated_sources
from benchmarks.accuracy_tasks import DATA, Task, cached_pool, load_task
from benchmarks.peers_learners import MISSING, classifier_for, features_of

ANSWERS = 256
PEER_CANDIDATES = 2
OUR_BUDGET = 1000
# A round of the paper's takes as long as its labelled set is large, whatever the batch. So
# every tenth size, from 250 rows to 5,370, gives the average round in a tenth of the time.
PAPER_STRIDE = 10


def report(task: Task) -> None:
    torch.set_num_threads(1)
    with threadpool_limits(1):
        ours, theirs = _seconds_for_a_candidate(task)
        # In turns, and the least of each, as a shared machine's speed drifts.
        our_round, paper_round = np.min(
            [(_our_round(task), _paper_round(task)) for _ in range(3)], 0
        )
    print(f"\nProcessor time on {task.name}, one thread")
    print(f"A candidate, at {ANSWERS} answers: askless {1000 * ours:.3f} ms,", end=" ")
    print(f"MonteCarloEER {theirs:.2f} s: 1/{theirs / ours:,.0f} of it (at most 1/1,000)")
    print(f"The average round: askless {our_round:.3f} s,", end=" ")
    print(f"the paper's {paper_round:.3f} s: {our_round / paper_round:.2f} of it (at most 0.5)")


def _seconds_for_a_candidate(task: Task) -> tuple[float, float]:
    """Both know the same answers. Ours is charged for all of its ranking, batch-making included."""
    pool = cached_pool(task)
    start = Snapshot(LearningOptions(audit=0), task.classes, (PERSON,), (), ANSWERS * UNIT)
    end = run_campaign(pool, start, *simulated_sources(task.pool))
    ours = [_seconds(lambda: cycle.rank(end.model, pool, end.snapshot)) for _ in range(5)]

    rows, labels = features_of(task).pool, np.full(len(task.pool), MISSING)
    labels[end.snapshot.answers["item"]] = end.snapshot.answers["class_id"]
    classifier = classifier_for(task, seed=0)
    candidates = np.flatnonzero(labels == MISSING)[:PEER_CANDIDATES]
    peer = MonteCarloEER("log_loss", missing_label=MISSING, random_state=0)
    theirs = _seconds(lambda: peer.query(rows, labels, classifier, candidates=candidates))
    return statistics.median(ours) / CANDIDATES, theirs / PEER_CANDIDATES


def _our_round(task: Task) -> float:
    return _average_round(task, cached_pool(task), LearningOptions(audit=0), OUR_BUDGET)


def _paper_round(task: Task) -> float:
    options = LearningOptions(
        method="paper",
        audit=0,
        batch_size=LearningOptions().batch_size * PAPER_STRIDE,
        paper=PaperOptions(batches=PaperOptions().batches // PAPER_STRIDE),
    )
    pool = build_pool(task.pool.select("text"), task.classes, options)
    torch.optim.Adam([torch.zeros(1)])  # the first optimiser imports a second's worth of modules
    return _average_round(task, pool, options, 2 * len(task.pool))


def _average_round(task: Task, pool: Pool, options: LearningOptions, budget: int) -> float:
    """Without the first round, which has nothing to fit."""
    clock = []
    start = Snapshot(options, task.classes, (PERSON,), (RULES,), budget * UNIT)
    run_campaign(
        pool, start, *simulated_sources(task.pool), lambda _: clock.append(time.process_time())
    )
    return float(np.diff(clock).mean())


def _seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    report(load_task("toronto", parser.parse_args().data))
