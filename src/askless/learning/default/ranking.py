"""Ranking: the answers and lookups on offer, each with what it is expected to gain."""

from typing import cast

import numpy as np
import polars as pl
import torch

from askless.learning import people
from askless.learning.default import constants
from askless.learning.default.batches import best_rows
from askless.learning.default.evidence import is_encoded
from askless.learning.default.findings import class_findings, import_findings
from askless.learning.default.fitting import fit
from askless.learning.default.lookups import LOOKUP_OFFERS, Lookups
from askless.learning.default.model import Fitted
from askless.learning.default.outlook import appeal_after, look_at, progress
from askless.learning.default.strategies import value_candidates
from askless.learning.default.tensors import array
from askless.learning.method import Model, Pool
from askless.learning.plan import Ranking
from askless.learning.snapshot import Snapshot


@torch.no_grad()
def rank(model: Model, pool: Pool, snapshot: Snapshot) -> Ranking:
    model = cast(Fitted, model)
    if not model.knows(snapshot) or model.answers is None:
        model = fit(pool, snapshot)
    crowd = model.crowd(snapshot)
    groups = progress(pool, snapshot, crowd)
    encoded = groups.filter(is_encoded(pool))
    outlook = look_at(encoded, model, pool, snapshot)
    gains = value_candidates(model, pool, snapshot, outlook)
    beliefs = pl.Series("belief", array(outlook.beliefs))
    candidates = outlook.rows.with_columns(beliefs)[gains.reached[:, 0]]

    sources = [
        Lookups(system, model, pool, snapshot)
        for system in snapshot.rule_systems
        if not system.covers_pool and system.id not in snapshot.suspended
    ]
    left = np.min([np.ones(len(candidates)), *(s.left_in_doubt(candidates) for s in sources)], 0)
    spare = 3 * snapshot.options.batch_size  # some will find nobody to take them
    askable, pending = pl.col("askable"), pl.col("open") > 0
    best = best_rows(candidates, gains.scaled(left, left), askable, pending, spare)
    tasks = _tasks(model, pool, snapshot, crowd, groups, best)
    lookups = [source.offers(groups, tasks, candidates, gains) for source in sources]
    feedback = [model.feedback.standing] if model.feedback else []
    return {
        "tasks": tasks,
        "lookups": pl.concat([LOOKUP_OFFERS.to_frame(), *lookups]),
        "pool": groups.select(pl.col("askable").sum(), unencoded=groups.height - encoded.height),
        "workers": pl.concat([crowd.workers, *feedback]),
        "classes": class_findings(model, outlook, crowd),
        "imports": import_findings(pool, snapshot, outlook),
    }


def _tasks(
    model: Fitted,
    pool: Pool,
    snapshot: Snapshot,
    crowd: people.Crowd,
    groups: pl.DataFrame,
    best: pl.DataFrame,
) -> pl.DataFrame:
    questions = best.select("item", "value", "belief", "shareable")
    again = _second_opinions(pool, snapshot, crowd, groups), _skipped(pool, snapshot, crowd)
    questions = pl.concat([questions, *again]).filter(pl.col("item") >= snapshot.new_from)
    assert model.answers is not None
    looks = people.second_looks(model.answers.filter(pl.col("item") >= snapshot.new_from), snapshot)
    tasks = pl.concat([looks, people.assign(crowd, questions, snapshot)])
    rows = pool.index.named(tasks["item"], "shareable")
    return tasks.join(rows, on="item", maintain_order="left")


def _second_opinions(
    pool: Pool, snapshot: Snapshot, crowd: people.Crowd, groups: pl.DataFrame
) -> pl.DataFrame:
    doubted = crowd.labels.filter(pl.col("doubt") > 0)
    doubted = doubted.join(pool.index.named(doubted["item"], "shareable"), on="item").join(
        groups, on="group"
    )
    worth = pl.col("doubt") * (pl.col("rows") / pl.col("answered") ** 2).clip(lower_bound=1)
    doubted = doubted.select("item", worth.alias("value"), "belief", "shareable")
    return doubted.sort("value", "item", descending=True).head(2 * snapshot.options.batch_size)


def _skipped(pool: Pool, snapshot: Snapshot, crowd: people.Crowd) -> pl.DataFrame:
    """A skip leaves the item to someone else, for the gain of that one row at a lower appeal."""
    items = crowd.passed.filter(~pl.col("unclassifiable"))["item"]
    classes = len(snapshot.classes)
    unknown = np.full((len(items), classes), 1 / classes, np.float32)
    return pool.index.named(items, "shareable").select(
        "item",
        pl.lit(constants.OWN_ROW * appeal_after(1)).alias("value"),
        pl.Series("belief", unknown, crowd.labels["belief"].dtype),
        "shareable",
    )
