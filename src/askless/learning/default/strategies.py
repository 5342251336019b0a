"""The selection strategies. Each picks candidates among the rows in view and values them."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.special import entr

from askless.learning.default import constants
from askless.learning.default.batches import Gains
from askless.learning.default.evidence import features_for, rows_of
from askless.learning.default.expected_error import Imagined, expected_gains
from askless.learning.default.model import Fitted
from askless.learning.default.outlook import Outlook, draws
from askless.learning.default.posterior import factor, influence
from askless.learning.default.tensors import array, floats, indices
from askless.learning.method import Pool
from askless.learning.snapshot import Snapshot

_MOST_CANDIDATES = 3000
_CANDIDATES_AT_ONCE = 1536
_POSTERIOR_DRAWS = 32


def value_candidates(model: Fitted, pool: Pool, snapshot: Snapshot, outlook: Outlook) -> Gains:
    strategy = snapshot.options.strategy or "expected-error"
    promise = _promise(strategy, snapshot, outlook)
    candidates = _most_promising(outlook.rows, promise, snapshot)
    if strategy in ("entropy", "margin", "random"):
        return _alone(candidates, promise[candidates])
    regret = Imagined.zero_one_regret if strategy == "expected-error-01" else Imagined.log_regret
    parts = []
    for part, moves in _influences(model, pool, snapshot, outlook.rows, candidates):
        if strategy == "bald":
            own = moves.gather(1, part[:, None])[:, 0].clamp(0, 0.999)
            scores = _disagreement(model, outlook.beliefs[part], own, snapshot.options.seed)
            parts.append(_alone(part, scores * outlook.appeal[part]))
        else:
            parts.append(expected_gains(model, outlook, part, moves, regret))
    return Gains.joined(parts)


def _promise(strategy: str, snapshot: Snapshot, outlook: Outlook) -> Tensor:
    """A cheap score for every row. For the simple strategies it is the value itself."""
    beliefs, rows = outlook.beliefs, outlook.unanswered() * outlook.column("stake")
    fresh = outlook.appeal / (1 + outlook.column(pl.col("answered") / pl.col("parts")))
    # Dividing a weight by this, and taking the greatest, draws rows in proportion to it.
    wait = floats(1e-9 - np.log(draws(outlook.rows["item"], snapshot, "candidates")))
    if strategy == "random":
        return 1 - 1 / (2 + (rows * outlook.column("stands_for") / wait).log1p())
    if strategy == "margin":
        first, second = pad(beliefs, (0, 1)).topk(2, dim=1).values.T
        return (1 - first + second) * fresh
    if strategy in ("entropy", "bald"):
        return entr(beliefs).sum(1) * fresh
    return (rows * outlook.doubt().square() * fresh + 1e-12) / wait


def _most_promising(rows: pl.DataFrame, promise: Tensor, snapshot: Snapshot) -> Tensor:
    """Rows that can still be asked about or looked up, and those now being asked about."""
    table = rows.with_row_index().with_columns(promise=pl.Series(array(promise)))
    table = table.sort("promise", descending=True, maintain_order=True)
    wanted = min(max(constants.CANDIDATES, 2 * snapshot.options.batch_size), _MOST_CANDIDATES)
    idle = table.filter(pl.col("open") == 0)
    parts = [idle.filter("askable").head(wanted), table.filter(pl.col("open") > 0).head(wanted)]
    for system in snapshot.rule_systems:
        parts.append(idle.filter(pl.col(system.column).is_null()).head(wanted // 2))
    return indices(pl.concat(parts)["index"].unique().sort())


def _influences(
    model: Fitted, pool: Pool, snapshot: Snapshot, rows: pl.DataFrame, candidates: Tensor
) -> Iterator[tuple[Tensor, Tensor]]:
    """For a part of the candidates at a time, so that a large batch needs no more memory."""
    kernel, reader = model.kernel, model.space.reader
    assert model.answers is not None
    answers = model.answers.join(
        rows_of(model.answers["item"], pool, snapshot),
        ["item", "group"],
        "left",
        maintain_order="left",
    )
    answered = kernel.points(model.basis.head(len(answers) + len(model.classes)), answers, reader)
    noise = pad(floats(answers["noise"]), (0, len(model.classes)), value=kernel.noise)
    lower = factor(kernel.between(answered, answered, lower=True), noise)
    # Where the model does not read the wording, that part of an answer is noise.
    rows = rows.with_columns(model.wording(rows))
    own_noise = kernel.noise + kernel.weights["wording"] * floats(rows["text"].is_null())
    features = features_for(pool, rows["group"])
    in_view = kernel.points(features, rows, reader)
    to_basis = kernel.between(in_view, answered)
    for part in candidates.split(_CANDIDATES_AT_ONCE):
        chosen = kernel.points(features[array(part)], rows[array(part)], reader)
        to_chosen = kernel.between(in_view, chosen)
        yield part, influence(lower, to_basis, to_chosen, part, own_noise[part, None])


def _disagreement(model: Fitted, beliefs: Tensor, own_influence: Tensor, seed: int) -> Tensor:
    """BALD: how much draws from the posterior disagree about the class."""
    classes = beliefs.shape[1]
    variance = model.kernel.noise * own_influence / (1 - own_influence) / classes
    knee = model.calibrator.log_knee.exp()
    spread = model.calibrator.scale(classes) * (variance.sqrt()[:, None] / knee).asinh()
    noise = floats(np.random.default_rng(seed).standard_normal((_POSTERIOR_DRAWS, 1, classes)))
    drawn = (beliefs.clamp(min=1e-9).log() + spread * noise).softmax(2)
    return (entr(drawn.mean(0)).sum(1) - entr(drawn).sum(2).mean(0)).clamp(min=0)


def _alone(candidates: Tensor, scores: Tensor) -> Gains:
    left = torch.zeros_like(scores)
    return Gains(array(candidates)[:, None], array(scores)[:, None], array(left)[:, None])
