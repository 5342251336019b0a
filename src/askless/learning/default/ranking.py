"""Ranking: the answers and lookups on offer, each with what it is expected to gain."""

from typing import cast

import numpy as np
import polars as pl
import torch

from askless.learning import people
from askless.learning.default import constants
from askless.learning.default.batches import Gains
from askless.learning.default.evidence import is_encoded
from askless.learning.default.findings import class_findings, import_findings
from askless.learning.default.fitting import fit
from askless.learning.default.model import Fitted
from askless.learning.default.outlook import asked_items, look_at, progress
from askless.learning.default.routing import LOOKUPS_FOR_A_TASK
from askless.learning.default.strategies import value_candidates
from askless.learning.default.tensors import array
from askless.learning.method import Model, Pool
from askless.learning.plan import Ranking
from askless.learning.snapshot import RuleSystem, Snapshot

_TRIAL_SHARE = 0.1  # of the budget, at most
LOOKUP_OFFERS = pl.Schema(
    {"group": pl.UInt64, "item": pl.Int64, "gain": pl.Float64, "rule_system": pl.Int64}
)


@torch.no_grad()
def rank(model: Model, pool: Pool, snapshot: Snapshot) -> Ranking:
    """`lookups` with no gain are bought only together with a task for the same item."""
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

    shares = {
        system: _share(model, system, snapshot)
        for system in snapshot.rule_systems
        if not system.covers_pool and system.id not in snapshot.suspended
    }
    # Where a lookup pays, a person adds only what the rule system would have left in doubt.
    left = np.ones(candidates.height)
    for system, share in shares.items():
        if _pays(system, share, snapshot):
            unseen = candidates.select(_is_unseen(system))
            left = np.minimum(left, 1 - min(share, 0.8) * unseen.to_series().to_numpy())
    spare = 3 * snapshot.options.batch_size  # some will find nobody to take them
    best = _best(candidates, gains.scaled(left, left), pl.col("askable"), pl.col("open") > 0, spare)
    tasks = _tasks(pool, snapshot, crowd, groups, best)
    lookups = [LOOKUP_OFFERS.to_frame()]
    for system, share in shares.items():
        offers = [
            _trials(pool, snapshot, system, share, groups, tasks),
            _lookups(pool, snapshot, system, share, candidates, gains),
        ]
        lookups.append(pl.concat(offers).with_columns(rule_system=pl.lit(system.id, pl.Int64)))
    return {
        "tasks": tasks,
        "lookups": pl.concat(lookups),
        "pool": groups.select(pl.col("askable").sum(), unencoded=groups.height - encoded.height),
        "workers": crowd.workers,
        "classes": class_findings(model, outlook, crowd),
        "imports": import_findings(pool, snapshot, outlook),
    }


def _share(model: Fitted, system: RuleSystem, snapshot: Snapshot) -> float:
    """What a lookup teaches, as a share of what an answer does."""
    nothing_to_compare = not snapshot.annotators or system.price == 0
    share = model.lookup_shares.get(system.column, 0.0)
    return min(max(share, 0.5 * nothing_to_compare), 1)


def _is_unseen(system: RuleSystem) -> pl.Expr:
    return pl.col(system.column).is_null() & (pl.col("answered") == 0)


def _pays(system: RuleSystem, share: float, snapshot: Snapshot) -> bool:
    return share * _answer_price(snapshot) >= system.price * constants.PAYS


def _answer_price(snapshot: Snapshot) -> int:
    return max((annotator.price for annotator in snapshot.annotators), default=0)


def _tasks(
    pool: Pool,
    snapshot: Snapshot,
    crowd: people.Crowd,
    groups: pl.DataFrame,
    best: pl.DataFrame,
) -> pl.DataFrame:
    questions = best.select("item", "value", "belief", "shareable")
    again = _second_opinions(pool, snapshot, crowd, groups), _skipped(pool, snapshot, crowd)
    questions = pl.concat([questions, *again])
    tasks = people.assign(crowd, questions, snapshot)
    return tasks.join(pool.index.named(tasks["item"]), on="item", maintain_order="left")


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
    """A skip leaves the item to someone else, who gets it once little else is left to ask."""
    items = crowd.passed.filter(~pl.col("unclassifiable"))["item"]
    classes = len(snapshot.classes)
    unknown = np.full((len(items), classes), 1 / classes, np.float32)
    return pool.index.named(items, "shareable").select(
        "item",
        pl.lit(10 * constants.NEGLIGIBLE_GAIN).alias("value"),
        pl.Series("belief", unknown, crowd.labels["belief"].dtype),
        "shareable",
    )


def _lookups(
    pool: Pool,
    snapshot: Snapshot,
    system: RuleSystem,
    share: float,
    candidates: pl.DataFrame,
    gains: Gains,
) -> pl.DataFrame:
    pending = _pending(pool, snapshot, system) | (pl.col("open") > 0)
    allowed = _is_unseen(system)
    count = LOOKUPS_FOR_A_TASK * snapshot.options.batch_size if share else 0
    # A rule's errors repeat among similar texts, so its label teaches the neighbours less.
    gains = gains.scaled(share * candidates["parts"].to_numpy(), share**2)
    best = _best(candidates, gains, allowed, pending, count)
    return best.select("group", "item", gain="value")


def _trials(
    pool: Pool,
    snapshot: Snapshot,
    system: RuleSystem,
    share: float,
    groups: pl.DataFrame,
    tasks: pl.DataFrame,
) -> pl.DataFrame:
    """Lookups of what people answer: trust is learned where the two meet."""
    new = pl.col(system.column).is_null() & ~_pending(pool, snapshot, system)
    asked = pool.index.named(asked_items(snapshot)).group_by("group").agg(pl.col("item").min())
    asked = groups.join(asked, on="group", maintain_order="left")
    coming = tasks.select("group", "item").join(groups, on="group", maintain_order="left")
    trials = pl.concat(
        [
            asked.filter(new).select("group", "item", gain=np.inf),
            coming.filter(new).select("group", "item", gain=pl.lit(None, pl.Float64)),
        ]
    ).unique("group", keep="first", maintain_order=True)
    if _pays(system, share, snapshot):
        return trials
    if system.price >= _answer_price(snapshot):
        return trials.clear()
    wanted = min(
        constants.TRIAL_LOOKUPS, int(_TRIAL_SHARE * snapshot.budget / max(system.price, 1))
    )
    return trials.head(max(wanted - asked.filter(~new).height, 0))


def _pending(pool: Pool, snapshot: Snapshot, system: RuleSystem) -> pl.Expr:
    items = snapshot.open_lookups.filter(pl.col("rule_system") == system.id)["item"]
    return pl.col("group").is_in(pool.index.named(items)["group"].implode())


def _best(
    candidates: pl.DataFrame, gains: Gains, allowed: pl.Expr, pending: pl.Expr, count: int
) -> pl.DataFrame:
    flags = candidates.select(allowed=allowed, pending=pending)
    order, worth = gains.best(flags["allowed"].to_numpy(), flags["pending"].to_numpy(), count)
    best = candidates[order].with_columns(value=pl.Series(worth, dtype=pl.Float64))
    return best.unique("group", keep="first", maintain_order=True)
