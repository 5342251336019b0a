"""Ranking: the items most worth an answer or a lookup, each with its value.

A round looks at a bounded, weighted sample of the groups, so its cost does not grow with the pool.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np
import polars as pl
import torch
from torch import Tensor

from askless.learning import people
from askless.learning.default import value
from askless.learning.default.evidence import features_for, group_table, items_named
from askless.learning.default.findings import class_findings, import_findings
from askless.learning.default.kernel import Features, kernel
from askless.learning.default.model import Fitted, unclear
from askless.learning.default.posterior import factor, influence
from askless.learning.default.tensors import array, floats, impurity, indices
from askless.learning.hashing import hash_items
from askless.learning.method import Model, Pool
from askless.learning.plan import Ranking
from askless.learning.snapshot import RuleSystem, Snapshot

IN_VIEW = 4000
CANDIDATES = 768
LOOKUPS_FOR_A_TASK = 12
TRIAL_LOOKUPS = 48
MOST_SKIPS = 3
SHARE_POWER = 1.5
LOOKUP_OFFERS = pl.Schema({"item": pl.Int64, "rule_system": pl.Int64, "gain": pl.Float64})


@dataclass(frozen=True)
class _Valued:
    candidates: pl.DataFrame  # lines of the view, with `belief`
    gains: value.Gains
    in_view: int

    def best(self, taken: pl.Series, allowed: pl.Series, count: int) -> pl.DataFrame:
        """The best of the allowed candidates in order, with `value`, as if `taken` were known."""
        gain = self.gains.gain * allowed.to_numpy()[:, None]
        left = np.where((allowed | taken).to_numpy()[:, None], self.gains.left, 1)
        gains = value.Gains(self.gains.reached, gain, left)
        order, worth = value.greedy(gains, taken.to_numpy(), self.in_view, count)
        best = self.candidates.with_columns(allowed=allowed)[order]
        return best.with_columns(value=pl.Series(worth, dtype=pl.Float64)).filter("allowed")


@torch.no_grad()
def rank(model: Model, pool: Pool, snapshot: Snapshot) -> Ranking:
    model = cast(Fitted, model)
    crowd = people.weigh_answers(snapshot, model.prior)
    groups = _with_progress(group_table(pool, snapshot), pool, snapshot, crowd)
    encoded = groups.join(
        pool.features.select("group"), on="group", how="semi", maintain_order="left"
    )
    view = _sample(encoded, snapshot)
    beliefs, unsure = _beliefs(model, pool, view)
    valued = _value(model, pool, snapshot, view, beliefs, unsure)

    candidates = valued.candidates
    wanted = 3 * snapshot.options.batch_size
    best = valued.best(candidates["open"] > 0, candidates["askable"], wanted)
    questions = _items_in(best, pool, snapshot, _asked(snapshot), _only_external(snapshot))
    questions = pl.concat(
        [
            questions.select("item", "value", "belief", "shareable"),
            _second_opinions(pool, snapshot, crowd, groups),
        ]
    )
    tasks = people.assign(crowd, questions, snapshot)
    lookups = [
        _lookups(model, pool, snapshot, system, valued, groups)
        for system in snapshot.rule_systems
        if not system.covers_pool
    ]
    return {
        "tasks": tasks.join(
            items_named(pool, tasks["item"]).select("item", "group"),
            on="item",
            maintain_order="left",
        ),
        "lookups": pl.concat(
            [LOOKUP_OFFERS.to_frame().with_columns(group=pl.lit(0, pl.UInt64)), *lookups]
        ),
        "pool": pl.DataFrame({"unencoded": [groups.height - encoded.height]}),
        "workers": crowd.workers,
        "classes": class_findings(model, view, beliefs, crowd),
        "imports": import_findings(pool, snapshot, view, beliefs),
    }


def _asked(snapshot: Snapshot) -> pl.Series:
    return pl.concat([snapshot.answers["item"], snapshot.open_tasks["item"]])


def _only_external(snapshot: Snapshot) -> bool:
    present = [annotator for annotator in snapshot.annotators if annotator.available]
    return bool(present) and all(annotator.external for annotator in present)


def _with_progress(
    groups: pl.DataFrame, pool: Pool, snapshot: Snapshot, crowd: people.Crowd
) -> pl.DataFrame:
    """Add how many of each group's rows are `answered`, `skipped` or `open`, and `askable`."""
    asked = items_named(pool, _asked(snapshot))
    is_in = pl.col("item").is_in
    visible = pl.col("shareable") | (not _only_external(snapshot))
    progress = asked.group_by("group").agg(
        answered=is_in(crowd.labels["item"].implode()).sum(),
        skipped=is_in(crowd.passed["item"].implode()).sum(),
        open=is_in(snapshot.open_tasks["item"].implode()).sum(),
        used=visible.sum(),
    )
    if _only_external(snapshot):
        shareable = pool.items.group_by("group").agg(visible=pl.col("shareable").sum()).collect()
        groups = groups.join(shareable, on="group", maintain_order="left")
    else:
        groups = groups.with_columns(visible="rows")
    groups = groups.join(progress, on="group", how="left", maintain_order="left")
    groups = groups.with_columns(pl.col("answered", "skipped", "open", "used").fill_null(0))
    patient = pl.col("skipped") < MOST_SKIPS + pl.col("answered")
    return groups.with_columns(askable=(pl.col("used") < pl.col("visible")) & patient)


def _draws(keys: pl.Series, snapshot: Snapshot, use: str) -> np.ndarray:
    """Uniform in (0, 1], and new whenever there is new evidence."""
    evidence = f"{use}:{snapshot.answers.height}:{snapshot.lookups.height}"
    return (hash_items(keys, snapshot.options.seed, evidence).astype(np.float64) + 1) / 2.0**64


def _sample(groups: pl.DataFrame, snapshot: Snapshot) -> pl.DataFrame:
    """Priority sampling: heavy groups are always in, and `stands_for` makes sums unbiased."""
    size = max(IN_VIEW, 4 * snapshot.options.batch_size)
    if groups.height <= size:
        return groups.with_columns(stands_for=pl.lit(1.0))
    weight = pl.col("rows") * pl.when("askable").then(1.0).otherwise(0.25)
    draws = pl.Series(_draws(groups["group"], snapshot, "view"))
    ranked = groups.with_columns(priority=weight / draws).top_k(size + 1, by="priority")
    threshold = pl.col("priority").min()
    sampled = ranked.with_columns(stands_for=(threshold / weight).clip(lower_bound=1))
    return sampled.filter(pl.col("priority") > threshold).sort("rows", "group", descending=True)


def _beliefs(model: Fitted, pool: Pool, view: pl.DataFrame) -> tuple[Tensor, Tensor]:
    table = _table(model, view)
    scores = model.scores(view["group"], view, pool)
    priors = model.blend.beliefs(model.clues(table, scores))
    return model.repeats.update(priors, table, model.answers), unclear(table, scores)


def _table(model: Fitted, view: pl.DataFrame) -> pl.DataFrame:
    votes = [column for column in model.rule_columns if column in view]
    typical = view.select(
        "group", *votes, variant=pl.lit(None, pl.UInt64), size=pl.lit(None, pl.Int8)
    )
    return model.remembered(typical)


def _value(
    model: Fitted,
    pool: Pool,
    snapshot: Snapshot,
    view: pl.DataFrame,
    beliefs: Tensor,
    unsure: Tensor,
) -> _Valued:
    strategy = snapshot.options.strategy or "expected-error"
    answered = floats(view["answered"])
    appeal = (1 - unsure).square() * 0.25 ** floats(view["skipped"])
    own_rows = (floats(view["rows"]) - answered).clamp(min=0)
    strength = model.repeats.strength
    sharpness = model.blend.sharpness_for(
        model.clues(_table(model, view), beliefs.new_zeros(view.height, 3))
    )
    outlook = value.Outlook(
        beliefs,
        own_rows * floats(view["stands_for"]) * appeal,
        own_rows,
        strength + answered,
        sharpness.sum(1).clamp(min=1) * strength / (strength + answered),
    )
    promise = own_rows * impurity(beliefs).square() * appeal * (strength / (strength + answered))
    if strategy in ("entropy", "margin"):
        promise = value.uncertainty(strategy, beliefs) * appeal
    elif strategy == "random":
        promise = (
            own_rows
            * floats(view["stands_for"])
            / floats(_draws(view["group"], snapshot, "random"))
        )
    elif strategy != "bald":
        promise = (promise + 1e-12) / floats(-np.log(_draws(view["group"], snapshot, "candidates")))
    candidates = _candidates(view, promise, snapshot)

    if strategy in ("entropy", "margin"):
        gains = value.scores_alone(candidates, promise[candidates])
    elif strategy == "random":
        gains = value.scores_alone(candidates, 1 + promise[candidates].log1p() / 100)
    else:
        moves = _influence(model, pool, view, candidates)
        if strategy == "bald":
            own = moves.gather(1, candidates[:, None])[:, 0].clamp(0, 0.999)
            deviation = (model.mix.noise * own / (1 - own) / beliefs.shape[1]).sqrt()
            chance = torch.Generator().manual_seed(snapshot.options.seed)
            spread = deviation * outlook.pliancy[candidates]
            gains = value.scores_alone(
                candidates, value.disagreement(beliefs[candidates], spread, chance)
            )
        else:
            gains = value.expected_gains(outlook, candidates, moves, strategy.endswith("01"))
        gains.gain[:] *= array(appeal[candidates])[:, None]
    chosen = view[array(candidates)].with_columns(belief=pl.Series(array(beliefs[candidates])))
    return _Valued(chosen, gains, view.height)


def _candidates(view: pl.DataFrame, promise: Tensor, snapshot: Snapshot) -> Tensor:
    """The most promising groups that can still be asked or looked up, and those now being asked."""
    unseen = [pl.col(s.column).is_null() for s in snapshot.rule_systems if not s.covers_pool]
    table = view.with_row_index().with_columns(promise=pl.Series(array(promise)))
    table = table.sort("promise", descending=True, maintain_order=True)
    wanted = max(CANDIDATES, 3 * snapshot.options.batch_size)
    free = table.filter(pl.col("open") == 0, pl.any_horizontal("askable", *unseen)).head(wanted)
    askable = table.filter(pl.col("open") == 0, "askable").head(wanted // 2)
    pending = table.filter(pl.col("open") > 0).head(wanted)
    return indices(pl.concat([free, askable, pending])["index"].unique().sort())


def _influence(model: Fitted, pool: Pool, view: pl.DataFrame, candidates: Tensor) -> Tensor:
    frame = features_for(pool, view["group"])
    mix = model.mix
    groups = Features.of(frame, mix)
    answered = Features.of(model.basis.head(len(model.answer_noise)), mix)
    return influence(
        factor(kernel(answered, answered, mix), model.answer_noise),
        kernel(groups, answered, mix),
        kernel(groups, Features.of(frame[array(candidates)], mix), mix),
        candidates,
        model.mix.noise,
    )


def _items_in(
    groups: pl.DataFrame, pool: Pool, snapshot: Snapshot, used: pl.Series, only_shareable: bool
) -> pl.DataFrame:
    """Add an unused `item` of each group, drawn at random; shareable ones come first."""
    rows = (
        pool.items.select("item", "group", "shareable")
        .filter(
            pl.col("group").is_in(groups["group"].implode()),
            ~pl.col("item").is_in(used.implode()),
            pl.col("shareable") | (not only_shareable),
        )
        .collect()
    )
    draw = pl.Series(hash_items(rows["item"], snapshot.options.seed, "row") >> np.uint64(1))
    rows = rows.with_columns(draw=draw + (~rows["shareable"]).cast(pl.UInt64) * 2**63)
    first = rows.group_by("group").agg(pl.col("item", "shareable").get(pl.col("draw").arg_min()))
    return groups.join(first, on="group", maintain_order="left")


def _second_opinions(
    pool: Pool, snapshot: Snapshot, crowd: people.Crowd, groups: pl.DataFrame
) -> pl.DataFrame:
    doubted = crowd.labels.filter(pl.col("doubt") > 0)
    doubted = doubted.join(items_named(pool, doubted["item"]), on="item").join(groups, on="group")
    worth = pl.col("doubt") * (pl.col("rows") / pl.col("answered") ** 2).clip(lower_bound=1)
    doubted = doubted.select("item", worth.alias("value"), "belief", "shareable")
    return doubted.sort("value", "item", descending=True).head(2 * snapshot.options.batch_size)


def _lookups(
    model: Fitted,
    pool: Pool,
    snapshot: Snapshot,
    system: RuleSystem,
    valued: _Valued,
    groups: pl.DataFrame,
) -> pl.DataFrame:
    pending = snapshot.open_lookups.filter(pl.col("rule_system") == system.id)["item"]
    pending = items_named(pool, pending)["group"].implode()
    new = pl.col(system.column).is_null() & ~pl.col("group").is_in(pending)
    share = model.lookup_shares.get(system.column, 0.0) ** SHARE_POWER
    if not snapshot.annotators or system.price == 0:
        share = max(share, 0.5)  # with nobody to check it against, the rule system is all there is

    # Trust is learned where a rule's label meets a person's answer.
    answered = groups.filter((pl.col("answered") > 0) | (pl.col("open") > 0))
    tried = answered.filter(~new).height
    wanted = answered.height if share > 0.1 else max(TRIAL_LOOKUPS - tried, 0)
    trials = answered.filter(new).head(wanted).select("group")
    asked = items_named(pool, _asked(snapshot)).group_by("group").agg(pl.col("item").min())
    trials = trials.join(asked, on="group", maintain_order="left").with_columns(gain=np.inf)

    flags = valued.candidates.select(
        taken=pl.col("group").is_in(pending) | (pl.col("open") > 0),
        allowed=new & (pl.col("answered") == 0),
    )
    count = LOOKUPS_FOR_A_TASK * snapshot.options.batch_size if share > 0 else 0
    best = valued.best(flags["taken"], flags["allowed"], count)
    best = _items_in(best, pool, snapshot, pending.explode().clear().cast(pl.Int64), False)
    offers = pl.concat([trials, best.select("group", "item", gain=pl.col("value") * share)])
    return offers.select("item", pl.lit(system.id, pl.Int64).alias("rule_system"), "gain", "group")
