"""The public tasks, their cached features and one measured campaign, for other benchmarks too."""

import argparse
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from hashlib import blake2b
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import polars as pl

from askless import learning, synthetic
from askless.domain.classes import ClassInfo
from askless.domain.groups import normalise, summarise_groups, with_groups
from askless.domain.money import UNIT, to_millionths
from askless.domain.project_settings import LearningOptions
from askless.files.options import ReadOptions
from askless.files.transactions import read_transactions
from askless.learning import default
from askless.learning.columns import with_fields
from askless.learning.default.terms import hash_texts
from askless.learning.method import FIELD_COLUMNS, Model, Pool
from askless.learning.snapshot import Annotator, RuleSystem, Snapshot
from askless.simulation.campaign import LookUp, Run, run_campaign

TASKS = ("toronto", "toronto-ledger", "banking77", "trec")
DATA = Path("../shared/data")
CACHE = Path(".cache/accuracy")
BUDGETS = (125, 250, 500, 1000)
RULE_PRICES = {"rule": 0.1, "old_rule": 0.03, "llm": 0.01, "random": 0.1, "abstaining": 0.1}
_FEATURE_CODE = ("groups", "space", "views", "terms", "encoder")
_FEATURES = ["division", "cost_centre"]


class Variant(NamedTuple):
    folder: str
    pool: str = "pool.csv"
    options: ReadOptions = ReadOptions()
    without: tuple[str, ...] = ()  # columns
    label: str = "label"


VARIANTS = {
    "toronto-large": Variant("toronto", "large.csv.gz"),
    "toronto-wide": Variant("toronto-wide", options=ReadOptions(feature=_FEATURES)),
    "toronto-no-purpose": Variant(
        "toronto-wide", options=ReadOptions(feature=_FEATURES), without=("purpose",)
    ),
    "toronto-theme": Variant("toronto-wide", without=("rule",), label="theme"),
}


@dataclass(frozen=True, eq=False)
class Task:
    """Both frames have `text`, `amount`, any fields, and class ids in `label` and for each rule."""

    name: str
    classes: tuple[ClassInfo, ...]
    pool: pl.DataFrame
    test: pl.DataFrame


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--data", type=Path, default=DATA)
    options.add_argument("--tasks", nargs="+", default=TASKS, help=f"also {[*VARIANTS, 'made-up']}")
    options.add_argument("--seeds", type=int, default=5)
    return options


@cache
def load_task(name: str, data: Path = DATA) -> Task:
    if name == "made-up":
        frames = [synthetic.generate(9000, seed=seed) for seed in (0, 1)]
        classes = tuple(synthetic.CLASSES)
    else:
        variant = VARIANTS.get(name, Variant(name))
        frames = [
            _read(data / variant.folder / file, variant) for file in (variant.pool, "test.csv")
        ]
        folder = data / ("toronto" if variant.label == "theme" else variant.folder)
        names = (folder / "classes.txt").read_text(encoding="utf-8").splitlines()
        classes = tuple(ClassInfo(*pair) for pair in enumerate(names))
    return Task(name, classes, *(_with_ids(frame, classes) for frame in frames))


@cache
def cached_pool(task: Task, encoder: str = "auto") -> Pool:
    """The task's pool. Its space also holds the test texts' views, which only saves encoding."""
    texts = hash_texts(pl.concat([task.pool["text"], task.test["text"]]).fill_null("")).sum()
    folder = CACHE / f"pool-{texts:x}-{task.classes[0].name}-{fingerprint(encoder, _FEATURE_CODE)}"
    items = with_groups(task.pool.select("text", "amount", FIELD_COLUMNS)).lazy()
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
    """Test accuracy and calibration; with no `rules`, of the model alone.

    A gap is the mean confidence less the accuracy, and `sure` the accuracy of rows at 0.99 or more.
    """
    columns = {RuleSystem(n, name, 0).column: name for n, name in enumerate(rules)}
    beliefs = model.predict(task.test.select("text", "amount", FIELD_COLUMNS, **columns))
    right, confidence = beliefs.argmax(1) == task.test["label"].to_numpy(), beliefs.max(1)
    gaps = np.bincount(np.minimum(confidence * 15, 14).astype(int), confidence - right)
    groups = [with_groups(rows)["group"] for rows in (task.test, task.pool)]
    rows = pl.DataFrame({"right": right, "gap": confidence - right, "sure": confidence >= 0.99})
    known, money = pl.lit(groups[0].is_in(groups[1].implode())), pl.lit(task.test["amount"].abs())
    return rows.select(
        accuracy=pl.mean("right"),
        ece=np.abs(gaps).sum() / len(right),
        by_money=(money * pl.col("right")).sum() / money.sum(),
        known_gap=pl.col("gap").filter(known).mean(),
        unseen_gap=pl.col("gap").filter(~known).mean(),
        sure=pl.col("right").filter("sure").mean(),
    ).row(0, named=True)


def priced(rules: Sequence[str], *, free: bool = False) -> list[RuleSystem]:
    """The rule system `label` stands for labels that were imported with the pool."""
    return [
        RuleSystem(n, name, 0 if free else to_millionths(RULE_PRICES[name]), free, name == "label")
        for n, name in enumerate(rules)
    ]


def campaigns(
    task: Task,
    seed: int,
    systems: Sequence[RuleSystem],
    budgets: Sequence[int],
    pool: Pool | None = None,
    look_up: LookUp | None = None,
    **options: str,
) -> Iterator[Run]:
    """One campaign with a faultless simulated person, at each step of its rising budget."""
    learning_options = LearningOptions(seed=seed, audit=0, **options)
    pool = pool or cached_pool(task, learning_options.encoder)
    columns = {system.column: task.pool[system.name] for system in systems if system.covers_pool}
    pool = replace(pool, items=pool.items.with_columns(**columns))
    person = Annotator(0, "simulated", UNIT)
    snapshot = Snapshot(learning_options, task.classes, (person,), tuple(systems), 0)
    for budget in budgets:
        campaign = run_campaign(
            pool,
            replace(snapshot, budget=budget * UNIT),
            lambda asked: ("", "class", task.pool["label"][asked.item]),
            look_up or (lambda n, items: task.pool[systems[n].name].gather(items).to_list()),
        )
        snapshot = campaign.snapshot
        yield campaign


def curve(
    task: Task,
    seed: int,
    rules: Sequence[str] = ("rule",),
    budgets: Sequence[int] = BUDGETS,
    pool: Pool | None = None,
    *,
    free: bool = False,
    **options: str,
) -> list[dict]:
    """The test scores of one of the `campaigns`, at each budget."""
    consulted, points = [name for name in rules if name != "label"], []
    for campaign in campaigns(task, seed, priced(rules, free=free), budgets, pool, **options):
        snapshot = campaign.snapshot
        alone = score(campaign.model, task)
        delivered = score(campaign.model, task, consulted) if consulted else alone
        points.append(
            delivered
            | {
                "accuracy": alone["accuracy"],
                "ece": alone["ece"],
                "with_rules": delivered["accuracy"],
                "budget": snapshot.budget // UNIT,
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
    return pl.DataFrame(points).cast({pl.Null: pl.Float64})  # No row may be sure at all.


def fingerprint(setting: str, modules: Sequence[str] | None = None) -> str:
    root = Path(learning.__file__).parent
    files = [root.parent / "domain" / "groups.py", *sorted(root.glob("default/*.py"))]
    code = b"".join(file.read_bytes() for file in files if not modules or file.stem in modules)
    return blake2b(setting.encode() + code, digest_size=8).hexdigest()


def _read(path: Path, variant: Variant) -> pl.DataFrame:
    """A file with further columns is read as `askless import` reads it."""
    frame = pl.read_csv(path, infer_schema=False).drop(variant.without)
    frame = frame.with_columns(label=variant.label)
    if "mcc" not in frame:
        return frame
    with TemporaryDirectory() as folder:
        frame.write_csv(file := Path(folder, path.name))
        read = read_transactions(file, variant.options)
    return with_fields(
        frame.with_columns(read.items["text", "amount"]), read.original.lazy(), read.layout
    )


def _with_ids(frame: pl.DataFrame, classes: Sequence[ClassInfo]) -> pl.DataFrame:
    ids = {info.name: info.id for info in classes}
    labels = pl.col("^(label|rule|old_rule)$")
    return frame.select(
        "text",
        FIELD_COLUMNS,
        labels.replace_strict(ids, default=None, return_dtype=pl.Int64),
        amount=(pl.col("amount") if "amount" in frame else pl.lit(None)).cast(pl.Float64),
        random=np.random.default_rng(frame.height).integers(len(ids), size=frame.height),
        abstaining=pl.lit(None, pl.Int64),
    )
