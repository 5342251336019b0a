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
from askless.learning.default.outlook import look_at, progress
from askless.learning.default.routing import LOOKUPS_FOR_A_TASK
from askless.learning.default.strategies import value_candidates
from askless.learning.default.tensors import array
from askless.learning.method import Model, Pool
from askless.learning.plan import Ranking
from askless.learning.snapshot import RuleSystem, Snapshot

_FIRST_TRIALS = 0.1  # of the budget, at most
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
        system: _shares(model, system, snapshot, candidates)
        for system in snapshot.rule_systems
        if not system.covers_pool and system.id not in snapshot.suspended
    }
    # Where a lookup pays, a person adds only what the rule system would have left in doubt.
    left = np.ones(candidates.height)
    for system, share in shares.items():
        left = np.minimum(left, 1 - share.clip(max=0.8) * _pays(system, share, snapshot))
    spare = 3 * snapshot.options.batch_size  # some will find nobody to take them
    best = _best(candidates, gains.scaled(left, left), pl.col("askable"), pl.col("open") > 0, spare)
    tasks = _tasks(pool, snapshot, crowd, groups, best)
    lookups = [LOOKUP_OFFERS.to_frame()]
    for system, share in shares.items():
        offers = [
            _trials(pool, snapshot, system, model, groups, tasks),
            _lookups(pool, snapshot, system, share, candidates, gains),
        ]
        lookups.append(pl.concat(offers).with_columns(rule_system=pl.lit(system.id, pl.Int64)))
    feedback = [model.feedback.standing] if model.feedback else []
    return {
        "tasks": tasks,
        "lookups": pl.concat(lookups),
        "pool": groups.select(pl.col("askable").sum(), unencoded=groups.height - encoded.height),
        "workers": pl.concat([crowd.workers, *feedback]),
        "classes": class_findings(model, outlook, crowd),
        "imports": import_findings(pool, snapshot, outlook),
    }


def _shares(
    model: Fitted, system: RuleSystem, snapshot: Snapshot, rows: pl.DataFrame
) -> np.ndarray:
    """What a lookup of each row teaches, as a share of what an answer does."""
    first, last = model.lookup_shares.get(system.column, (0.0, 0.0))
    priced = (other.column for other in snapshot.rule_systems if not other.covers_pool)
    share = pl.when(pl.any_horizontal(pl.col(priced) >= 0)).then(last).otherwise(first)
    nothing_to_compare = not snapshot.annotators or system.price == 0
    new = pl.col(system.column).is_null() & (pl.col("answered") == 0) & _may_see(system)
    return rows.select(share.clip(0.5 * nothing_to_compare, 1) * new).to_series().to_numpy()


def _may_see(system: RuleSystem) -> pl.Expr:
    return pl.col("shareable") | (not system.external)


def _pays(system: RuleSystem, share: np.ndarray, snapshot: Snapshot) -> np.ndarray:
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
    questions = pl.concat([questions, *again]).filter(pl.col("item") >= snapshot.new_from)
    tasks = people.assign(crowd, questions, snapshot)
    return tasks.join(
        pool.index.named(tasks["item"], "shareable"), on="item", maintain_order="left"
    )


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
    share: np.ndarray,
    candidates: pl.DataFrame,
    gains: Gains,
) -> pl.DataFrame:
    pending = _pending(pool, snapshot, system) | (pl.col("open") > 0)
    allowed = pl.lit(pl.Series(share > 0))
    count = LOOKUPS_FOR_A_TASK * snapshot.options.batch_size
    # A rule's errors repeat among similar texts, so its label teaches the neighbours less.
    gains = gains.scaled(share * candidates["parts"].to_numpy(), share**2)
    best = _best(candidates, gains, allowed, pending, count)
    return best.select("group", "item", gain="value")


def _trials(
    pool: Pool,
    snapshot: Snapshot,
    system: RuleSystem,
    model: Fitted,
    groups: pl.DataFrame,
    tasks: pl.DataFrame,
) -> pl.DataFrame:
    """Lookups of what people answer: trust is learned where the two meet."""
    source, price = model.sources.get(system.column), max(system.price, 1)
    least, share = constants.TRIAL_LOOKUPS
    wanted = max(
        min(least, _FIRST_TRIALS * snapshot.budget / price), share * snapshot.committed / price
    )
    if system.price >= max(_answer_price(snapshot), 1) or (source and source.is_useless):
        wanted = 0

    assert model.answers is not None
    asked = pl.concat([model.answers["item"], snapshot.open_tasks["item"]])
    asked, coming = (
        rows.filter(_may_see(system))
        .select("group", "item")
        .join(groups, on="group", maintain_order="left")
        for rows in (
            pool.index.named(asked, "shareable").unique("group", keep="first").sort("group"),
            tasks,
        )
    )
    new = pl.col(system.column).is_null() & ~_pending(pool, snapshot, system)
    wanted = max(int(wanted) - asked.filter(~new).height, 0)
    trials = pl.concat(
        [
            asked.filter(new).select("group", "item", gain=np.inf).head(wanted),
            coming.filter(new).select("group", "item", gain=pl.lit(None, pl.Float64)),
        ]
    ).unique("group", keep="first", maintain_order=True)
    first = np.array(model.lookup_shares.get(system.column, [0.0])[0])
    return trials if _pays(system, first, snapshot) else trials.head(wanted)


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
