"""The public tasks, their cached features and one measured campaign, for other benchmarks too."""

import argparse
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from hashlib import blake2b
from pathlib import Path

import numpy as np
import polars as pl

from askless import learning, synthetic
from askless.domain.classes import ClassInfo
from askless.domain.groups import normalise, summarise_groups, with_groups
from askless.domain.money import UNIT, to_millionths
from askless.domain.project_settings import LearningOptions
from askless.learning import default
from askless.learning.default.terms import hash_texts
from askless.learning.method import Model, Pool
from askless.learning.snapshot import Annotator, RuleSystem, Snapshot
from askless.simulation.campaign import run_campaign

TASKS = ("toronto", "toronto-ledger", "banking77", "trec")
DATA = Path("../shared/data")
CACHE = Path(".cache/accuracy")
BUDGETS = (125, 250, 500, 1000)
RULE_PRICES = {"rule": 0.1, "old_rule": 0.03, "random": 0.1, "abstaining": 0.1}
_FEATURE_CODE = ("groups", "space", "views", "terms", "encoder")


@dataclass(frozen=True, eq=False)
class Task:
    """Both frames have `text` and `amount`, and class ids in `label` and each rule's column."""

    name: str
    classes: tuple[ClassInfo, ...]
    pool: pl.DataFrame
    test: pl.DataFrame


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--data", type=Path, default=DATA)
    options.add_argument("--tasks", nargs="+", default=TASKS, help="also toronto-large, made-up")
    options.add_argument("--seeds", type=int, default=5)
    return options


@cache
def load_task(name: str, data: Path = DATA) -> Task:
    if name == "made-up":
        frames = [synthetic.generate(9000, seed=seed) for seed in (0, 1)]
        classes = tuple(synthetic.CLASSES)
    else:
        folder = data / name.removesuffix("-large")
        pool = "large.csv.gz" if name.endswith("-large") else "pool.csv"
        frames = [pl.read_csv(folder / file, infer_schema=False) for file in (pool, "test.csv")]
        names = (folder / "classes.txt").read_text(encoding="utf-8").splitlines()
        classes = tuple(ClassInfo(*pair) for pair in enumerate(names))
    return Task(name, classes, *(_with_ids(frame, classes) for frame in frames))


@cache
def cached_pool(task: Task, encoder: str = "auto") -> Pool:
    """The task's pool. Its space also holds the test texts' views, which only saves encoding."""
    folder = CACHE / f"pool-{task.name}-{fingerprint(encoder, _FEATURE_CODE)}"
    items = with_groups(task.pool.select("text", "amount")).lazy()
    items = items.with_columns(item=pl.int_range(pl.len(), dtype=pl.Int64), shareable=True)
    if not (folder / "features.parquet").exists():
        space = default.build_space(items, task.classes, LearningOptions(encoder=encoder))
        features = space.encode(summarise_groups(items))
        names = normalise(task.test["text"]).unique().sort()
        views = space.encode(pl.select(group=0, negative=False, name=names))["views"].to_numpy()
        keys, first = np.unique(np.append(space.ready_names, hash_texts(names)), return_index=True)
        views = np.concatenate([space.ready_views, views])[first]
        replace(space, ready_names=keys, ready_views=views).save(folder)
        features.write_parquet(folder / "features.parquet")
    features = pl.read_parquet(folder / "features.parquet").rechunk()
    return Pool(items.collect().lazy(), default.load_space(folder), features)


def score(model: Model, task: Task, rules: Sequence[str] = ()) -> dict[str, float]:
    """Test accuracy and expected calibration error; with no `rules`, of the model alone."""
    columns = {RuleSystem(n, name, 0).column: name for n, name in enumerate(rules)}
    beliefs = model.predict(task.test.select("text", "amount", **columns))
    right, confidence = beliefs.argmax(1) == task.test["label"].to_numpy(), beliefs.max(1)
    gaps = np.bincount(np.minimum(confidence * 15, 14).astype(int), confidence - right)
    return {"accuracy": float(right.mean()), "ece": float(np.abs(gaps).sum() / len(right))}


def curve(
    task: Task,
    seed: int,
    rules: Sequence[str] = ("rule",),
    budgets: Sequence[int] = BUDGETS,
    pool: Pool | None = None,
    **options: str,
) -> list[dict]:
    """One campaign with a faultless simulated person, its budget raised step by step."""
    learning_options = LearningOptions(seed=seed, audit=0, **options)
    pool = pool or cached_pool(task, learning_options.encoder)
    systems = [
        RuleSystem(n, name, to_millionths(RULE_PRICES[name])) for n, name in enumerate(rules)
    ]
    person = Annotator(0, "simulated", UNIT)
    snapshot = Snapshot(learning_options, task.classes, (person,), tuple(systems), 0)
    points = []
    for budget in budgets:
        campaign = run_campaign(
            pool,
            replace(snapshot, budget=budget * UNIT),
            lambda asked: ("", "class", task.pool["label"][asked.item]),
            lambda system, items: task.pool[rules[system]].gather(items).to_list(),
        )
        snapshot = campaign.snapshot
        points.append(
            score(campaign.model, task)
            | {
                "with_rules": score(campaign.model, task, rules)["accuracy"],
                "budget": budget,
                "spent": snapshot.committed / UNIT,
                "answers": snapshot.answers.height,
                "lookups": snapshot.lookups.height,
            }
        )
    return points


def measure(name: str, task: Task, seeds: int, run: Callable[[int], list[dict]]) -> pl.DataFrame:
    """The points of each seed's run, kept on disk until the learning code changes."""
    points = []
    for seed in range(seeds):
        file = CACHE / f"curve-{task.name}-{seed}-{fingerprint(name)}.json"
        if not file.exists():
            CACHE.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(run(seed)))
        labels = {"task": task.name, "run": name, "seed": seed}
        points += [labels | point for point in json.loads(file.read_text())]
    return pl.DataFrame(points)


def fingerprint(setting: str, modules: Sequence[str] | None = None) -> str:
    root = Path(learning.__file__).parent
    files = [root / "groups.py", *sorted(root.glob("default/*.py"))]
    code = b"".join(file.read_bytes() for file in files if not modules or file.stem in modules)
    return blake2b(setting.encode() + code, digest_size=8).hexdigest()


def _with_ids(frame: pl.DataFrame, classes: Sequence[ClassInfo]) -> pl.DataFrame:
    ids = {info.name: info.id for info in classes}
    labels = pl.col("^(label|rule|old_rule)$")
    return frame.select(
        "text",
        labels.replace_strict(ids, default=None, return_dtype=pl.Int64),
        amount=(pl.col("amount") if "amount" in frame else pl.lit(None)).cast(pl.Float64),
        random=np.random.default_rng(frame.height).integers(len(ids), size=frame.height),
        abstaining=pl.lit(None, pl.Int64),
    )
