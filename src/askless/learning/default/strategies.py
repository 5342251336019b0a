"""The selection strategies. Each picks candidates among the groups in view and values them."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.special import entr

from askless.learning.default.batches import Gains
from askless.learning.default.evidence import features_for
from askless.learning.default.expected_error import Imagined, expected_gains
from askless.learning.default.kernel import Features, kernel, lower_gram
from askless.learning.default.model import Fitted
from askless.learning.default.outlook import Outlook, draws
from askless.learning.default.posterior import factor, influence
from askless.learning.default.tensors import array, floats, indices
from askless.learning.method import Pool
from askless.learning.snapshot import Snapshot

CANDIDATES = 768
MOST_CANDIDATES = 3000
_CANDIDATES_AT_ONCE = 1536
_POSTERIOR_DRAWS = 32


def value_candidates(model: Fitted, pool: Pool, snapshot: Snapshot, outlook: Outlook) -> Gains:
    strategy = snapshot.options.strategy or "expected-error"
    promise = _promise(strategy, model, snapshot, outlook)
    candidates = _most_promising(outlook.groups, promise, snapshot)
    if strategy in ("entropy", "margin", "random"):
        return _alone(candidates, promise[candidates])
    regret = Imagined.zero_one_regret if strategy == "expected-error-01" else Imagined.log_regret
    parts = []
    for part, moves in _influences(model, pool, outlook.groups, candidates):
        if strategy == "bald":
            own = moves.gather(1, part[:, None])[:, 0].clamp(0, 0.999)
            scores = _disagreement(model, outlook.beliefs[part], own, snapshot.options.seed)
            parts.append(_alone(part, scores * outlook.appeal[part]))
        else:
            parts.append(expected_gains(model, outlook, part, moves, regret))
    return Gains.joined(parts)


def _promise(strategy: str, model: Fitted, snapshot: Snapshot, outlook: Outlook) -> Tensor:
    """A cheap score for every group. For the simple strategies it is the value itself."""
    beliefs, strength = outlook.beliefs, model.repeats.strength
    fresh = outlook.appeal * strength / (strength + outlook.column("answered"))
    rows = outlook.column(pl.col("rows") - pl.col("used"))
    # Dividing a weight by this, and taking the greatest, draws groups in proportion to it.
    wait = floats(1e-9 - np.log(draws(outlook.groups["group"], snapshot, "candidates")))
    if strategy == "random":
        return 1 - 1 / (2 + (rows * outlook.column("stands_for") / wait).log1p())
    if strategy == "margin":
        first, second = pad(beliefs, (0, 1)).topk(2, dim=1).values.T
        return (1 - first + second) * fresh
    if strategy in ("entropy", "bald"):
        return entr(beliefs).sum(1) * fresh
    return (rows * outlook.doubt().square() * fresh + 1e-12) / wait


def _most_promising(groups: pl.DataFrame, promise: Tensor, snapshot: Snapshot) -> Tensor:
    """Groups that can still be asked about or looked up, and those now being asked about."""
    table = groups.with_row_index().with_columns(promise=pl.Series(array(promise)))
    table = table.sort("promise", descending=True, maintain_order=True)
    wanted = min(max(CANDIDATES, 3 * snapshot.options.batch_size), MOST_CANDIDATES)
    idle = table.filter(pl.col("open") == 0)
    parts = [idle.filter("askable").head(wanted), table.filter(pl.col("open") > 0).head(wanted)]
    for system in snapshot.rule_systems:
        parts.append(idle.filter(pl.col(system.column).is_null()).head(wanted // 2))
    return indices(pl.concat(parts)["index"].unique().sort())


def _influences(
    model: Fitted, pool: Pool, groups: pl.DataFrame, candidates: Tensor
) -> Iterator[tuple[Tensor, Tensor]]:
    """For a part of the candidates at a time, so that a large batch needs no more memory."""
    frame, mix = features_for(pool, groups["group"]), model.mix
    in_view = Features.of(frame, mix)
    answered = Features.of(model.basis.head(len(model.answer_noise)), mix)
    lower = factor(lower_gram(answered, mix), model.answer_noise)
    to_basis = kernel(in_view, answered, mix)
    for part in candidates.split(_CANDIDATES_AT_ONCE):
        to_part = kernel(in_view, Features.of(frame[array(part)], mix), mix)
        yield part, influence(lower, to_basis, to_part, part, mix.noise)


def _disagreement(model: Fitted, beliefs: Tensor, own_influence: Tensor, seed: int) -> Tensor:
    """BALD: how much draws from the posterior disagree about the class."""
    classes = beliefs.shape[1]
    variance = model.mix.noise * own_influence / (1 - own_influence) / classes
    spread = variance.sqrt() * model.blend.sharpness.sum()
    noise = floats(np.random.default_rng(seed).standard_normal((_POSTERIOR_DRAWS, 1, classes)))
    drawn = (beliefs.clamp(min=1e-9).log() + spread[:, None] * noise).softmax(2)
    return (entr(drawn.mean(0)).sum(1) - entr(drawn).sum(2).mean(0)).clamp(min=0)


def _alone(candidates: Tensor, scores: Tensor) -> Gains:
    left = torch.zeros_like(scores)
    return Gains(array(candidates)[:, None], array(scores)[:, None], array(left)[:, None])
