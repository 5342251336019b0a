"""The default method's speed: a round, labelling and one prediction.

python -m benchmarks.round small large
"""

import argparse
import resource
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from askless import synthetic
from askless.domain.groups import with_groups
from askless.domain.money import UNIT
from askless.domain.project_settings import LearningOptions
from askless.learning import cycle, default
from askless.learning.method import Pool
from askless.learning.snapshot import ANSWERS, LOOKUPS, Annotator, RuleSystem, Snapshot
from askless.simulation.campaign import build_pool, run_campaign
from benchmarks.accuracy_tasks import CACHE, DATA, cached_pool, load_task

PERSON = Annotator(0, "simulated", UNIT)
PRICED = RuleSystem(0, "priced", UNIT // 10)
FREE = RuleSystem(1, "free", 0, covers_pool=True)


def timed(name: str, work: Callable[[], Any], count: int = 0) -> Any:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    rate = f", {count / wall:,.0f} a second" if count else ""
    print(f"{name}: {wall:.2f} s ({cpu:.2f} s of processor){rate}; peak so far {peak:.1f} GB")
    return result


def one_round(pool: Pool, snapshot: Snapshot) -> Any:
    model = default.fit(pool, snapshot)
    default.route(default.rank(model, pool, snapshot), snapshot)
    return model


def small(options: argparse.Namespace) -> None:
    """Every round of a campaign on toronto, then predictions of one unseen text."""
    task = load_task("toronto", options.data)
    pool, clock = cached_pool(task), [(time.perf_counter(), time.process_time())]
    campaign = run_campaign(
        pool,
        Snapshot(LearningOptions(audit=0), task.classes, (PERSON,), (PRICED,), 1000 * UNIT),
        lambda asked: ("", "class", task.pool["label"][asked.item]),
        lambda _, items: task.pool["rule"].gather(items).to_list(),
        lambda _: clock.append((time.perf_counter(), time.process_time())),
    )
    for name, rounds in zip(("clock", "processor"), np.diff(clock, axis=0).T, strict=True):
        print(f"A round on toronto, {name}: mean {rounds.mean():.2f} s, most {rounds.max():.2f} s")

    waits = []
    for row in synthetic.generate(20_000).unique("text").head(320).iter_slices(1):
        start = time.perf_counter()
        campaign.model.predict(row.select("text", "amount"))
        waits.append(1000 * (time.perf_counter() - start))
    median, p99 = np.percentile(waits[20:], [50, 99])
    print(f"One prediction of unseen text: median {median:.1f} ms, p99 {p99:.1f} ms")


def large(options: argparse.Namespace) -> None:
    """Made-up rows. Without an encoder features have the same shape, and take less waiting for."""
    folder = CACHE / f"large-{options.rows}"
    if not (folder / "features.parquet").exists():
        _write_large_pool(folder, options.rows)
        print("The pool is written. Run this again, so that making it is not in the peak memory.")
        return
    items = pl.scan_parquet(folder / "items.parquet")
    features = pl.read_parquet(folder / "features.parquet")
    pool = Pool(
        items.drop("label").collect().rechunk().lazy(), default.load_space(folder), features
    )
    print(f"{options.rows:,} rows, {features.height:,} groups")

    # The heaviest groups' first items, nearly all different groups: the dearest case.
    firsts = items.group_by("group").agg(pl.col("item", "label", FREE.column).first(), pl.len())
    firsts = firsts.sort("len", "group", descending=True).head(4 * options.answers).collect()
    known = firsts.with_columns(sequence="item", rule_system=0, annotator=0, price=UNIT)
    known = known.with_columns(worker=pl.lit(""), kind=pl.lit("class"), purpose=pl.lit("learn"))
    snapshot = Snapshot(
        LearningOptions(audit=0),
        tuple(synthetic.CLASSES),
        (PERSON,),
        (PRICED,),
        10**6 * UNIT,
        answers=known.gather_every(4).rename({"label": "class_id"})[ANSWERS.names()].cast(ANSWERS),
        lookups=known.rename({FREE.column: "class_id"})[LOOKUPS.names()].cast(LOOKUPS),
    )
    evidence = f"{snapshot.answers.height:,} answers"
    for which in ("The first round, which indexes the pool", "A later round"):
        timed(f"{which}, {evidence}, {known.height:,} lookups", lambda: one_round(pool, snapshot))
    free = replace(snapshot, rule_systems=(FREE,), lookups=snapshot.lookups.clear())
    model = timed(f"A round, {evidence}, free rules", lambda: one_round(pool, free))
    timed("Labelling", lambda: cycle.label(model, pool, free), options.rows)


def _write_large_pool(folder: Path, count: int) -> None:
    ids = {info.name: info.id for info in synthetic.CLASSES}
    labels = pl.col("label", "rule").replace_strict(ids, default=None, return_dtype=pl.Int64)
    rows = synthetic.generate(count).select("text", "amount", labels).rename({"rule": FREE.column})
    rows = timed("Grouping", lambda: with_groups(rows), count)
    options = LearningOptions(encoder="none")
    pool = timed("Features, no encoder", lambda: build_pool(rows, synthetic.CLASSES, options))
    pool.space.save(folder)
    pool.items.sink_parquet(folder / "items.parquet")
    pool.features.write_parquet(folder / "features.parquet")


def main() -> None:
    parts = {part.__name__: part for part in (large, small)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--rows", type=int, default=7_700_000)
    parser.add_argument("--answers", type=int, default=5000)
    options = parser.parse_args()
    for name, part in parts.items():
        if name in options.parts:
            part(options)


if __name__ == "__main__":
    main()
