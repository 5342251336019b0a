"""Converting a model of release 0.1.0, so that it keeps its labels.

That model blended two regressions, set the odds of each rule label, and added the answers of a
group as counts. Here the regressions are added up, each source's reliability is fitted to give the
old beliefs, and the table takes up what is left for each group, amount and text that it knew.
"""

import json
import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
import torch
from safetensors.numpy import load_file
from torch import Tensor
from torch.nn.functional import cross_entropy

from askless.domain.classes import ClassInfo
from askless.domain.frames import places_of
from askless.learning.default.calibration import Calibrator
from askless.learning.default.constants import Normal
from askless.learning.default.covariance import Kernel
from askless.learning.default.estimation import Parameters, most_probable
from askless.learning.default.evidence import EXCEPTIONS, Memory, tally
from askless.learning.default.fields import HALF, OWN_FIELDS, Table, Terms, one_term, shortened
from askless.learning.default.kernel import Expansion, Features, Mix
from askless.learning.default.model import Fitted
from askless.learning.default.sources import Source, sizes, vote_mean, votes_of
from askless.learning.default.space import Space
from askless.learning.default.tensors import floats, indices

_KNEE = 0.18


@dataclass(frozen=True)
class _Released:
    """What the old model stored, and its formulas. Rows have `group`, `rows` and rule labels."""

    tensors: dict[str, Tensor]
    columns: list[str]
    repeats: dict[str, float]
    answers: pl.DataFrame

    def priors(self, rows: pl.DataFrame, scores: Tensor) -> Tensor:
        """`scores` is rows x (each class by all evidence, each by answers, "cannot tell")."""
        tamed = _KNEE * (scores[:, :-1].unflatten(1, (2, -1)) / _KNEE).asinh()
        logits = self.tensors["sharpness"] @ tamed
        before, lines = logits.softmax(1).logit(1e-5), torch.arange(len(rows), device=scores.device)
        growth = (sizes(rows)[:, None] - torch.arange(4, device=scores.device)).clamp(0, 1)
        votes = [votes_of(rows, column) for column in self.columns]
        parts = (self.tensors[name] for name in ("trust", "glut", "skill"))
        for vote, trust, overuse, skill in zip(votes, *parts, strict=True):
            own = before[lines, vote]
            odds = trust[0] + 6 * (skill - 0.75).clamp(min=0) + trust[2] * overuse[vote]
            odds += trust[1] * (own + math.log(logits.shape[1])) + growth @ trust[3:7]
            alike = sum(vote == other for other in votes)
            logits[lines, vote] += (odds + trust[7:][vote] - own / alike) * (vote >= 0)
        return logits.softmax(1)

    def beliefs(self, rows: pl.DataFrame, priors: Tensor) -> Tensor:
        """These rows also have a `size` and a `variant`, which may be null."""
        pairs = rows.with_row_index("row").join(self.answers, on="group")
        differs = pl.col("variant").ne_missing(pl.col("variant_right"))
        rules = pl.any_horizontal(False, *(pl.col(c) != pl.col(f"{c}_right") for c in self.columns))
        steps = (pl.col("size") - pl.col("size_right")).abs().fill_null(0)
        sure = weight = 1 - pl.col("doubt")
        for name, power in {
            "other_text": differs,
            "other_size": steps,
            "other_rule": rules,
        }.items():
            weight *= self.repeats[name] ** power.cast(pl.Float64).fill_null(0)
        others = ((sure * differs).sum() / sure.sum()).over("row")
        levels = (1 / self.repeats["strength"], self.repeats["own_text"] * others * ~differs)
        for level in levels:
            counts = floats(pairs.select(weight * level)) * floats(pairs["belief"])
            priors = priors.index_add(0, indices(pairs["row"]), counts)
            priors /= priors.sum(1, keepdim=True)
        return priors ** (1 / (1 + 0.05 * math.log(max(self.repeats["strength"], 1))))


@torch.no_grad()
def convert(folder: Path, space: Space) -> Fitted:
    facts = json.loads((folder / "fitted.json").read_bytes())
    tensors = {name: floats(v) for name, v in load_file(folder / "fitted.safetensors").items()}
    frames = {n: pl.read_parquet(folder / f"{n}.parquet", glob=False) for n in facts["frames"]}
    old = _Released(tensors, list(facts["merits"]), facts["repeats"], frames["answers"])
    classes, sharpness = len(facts["classes"]), tensors["sharpness"]
    noise = facts["mix"].pop("noise")

    def added(values: Tensor) -> Tensor:
        by_class = sharpness / sharpness.sum() @ values[:, :-1].unflatten(1, (2, -1))
        return torch.column_stack([by_class, values[:, -1]])

    unit = Calibrator(*floats(np.array([0, math.log(_KNEE), 0, 0, 0, 0, 1, 0, -20])))
    gain = unit.scale(classes)
    known = frames["known"].with_columns(contested=pl.col("unclear").is_not_null(), known=True)
    model = Fitted(
        classes=tuple(ClassInfo(**info) for info in facts["classes"]),
        space=space,
        kernel=Kernel(Mix(**facts["mix"]), dict.fromkeys(OWN_FIELDS, 1.0), noise),
        sources={},
        calibrator=replace(unit, log_scale=(_KNEE * sharpness.sum() / gain).log()),
        memory=Memory(known, EXCEPTIONS.to_frame(), tally(old.answers)),
        basis=frames["basis"],
        duals=added(tensors["duals"]),
        centres=frames["basis"].height,
        table=Table(np.zeros(0, np.uint64), np.zeros((0, classes + 1), np.float32)),
        imputation=sharpness.new_zeros(0, 0, classes + 1),
        answers=None,
        lookup_shares={},
        large_pool=facts["large_pool"],
        prior=frames.get("prior"),
    )
    groups = (
        model.basis[classes:].select("group").join(known, "group", "left", maintain_order="left")
    )
    left_out = tensors["left_out"][classes:]
    model = _with_sources(model, old, groups, left_out, added(left_out)[:, :-1])
    return replace(model, table=_remainder(model, old, groups, left_out))


def _with_sources(
    model: Fitted, old: _Released, groups: pl.DataFrame, left_out: Tensor, scores: Tensor
) -> Fitted:
    """Fitted as if the groups were new, with their own labels and with their neighbours'."""
    new = groups.select(pl.col(old.columns), "group", rows=1)
    rows = pl.concat([new, new.with_columns(pl.col(old.columns).reverse())])
    labels = old.priors(rows, left_out.repeat(2, 1))
    classes, one = len(model.classes), scores.new_ones(())

    def converted(fitted: Parameters) -> Fitted:
        sources = {
            column: Source(fitted["shared"] + fitted[column], one, accuracy, one, one, one)
            for column, accuracy in zip(old.columns, old.tensors["skill"], strict=True)
        }
        calibrator = replace(model.calibrator, vote_weight=fitted["log_weight"].exp())
        return replace(model, sources=sources, calibrator=calibrator)

    def loss(fitted: Parameters) -> Tensor:
        tried = converted(fitted)
        votes = vote_mean(tried.sources, rows, classes)
        logits = tried.calibrator.logits(scores.repeat(2, 1), votes, scores.new_zeros(len(rows), 2))
        sharpened = (8 * labels.clamp(min=1e-9).log()).softmax(1)  # The labels matter most.
        return 10 * cross_entropy(8 * logits, sharpened, reduction="sum")

    priors = dict.fromkeys(["shared", "log_weight", *old.columns], Normal(0, 1.5))
    return converted(most_probable(loss, priors, dict.fromkeys(old.columns, classes)))


def _remainder(model: Fitted, old: _Released, groups: pl.DataFrame, left_out: Tensor) -> Table:
    """For a group, then for its amounts and texts, the scores that still differ from the old."""
    basis = Features.of(model.basis, model.kernel.mix)
    by_text = Expansion(basis, model.duals, model.kernel.mix, quick=model.large_pool).at(basis)
    classes, knee = len(model.classes), model.calibrator.log_knee.exp()
    anything = {"size": pl.lit(None, pl.Int8), "variant": pl.lit(None, pl.UInt64)}
    groups = groups.with_columns(**anything)

    def wanted(rows: pl.DataFrame) -> Tensor:
        """The scores, less votes, that give the old beliefs. The calibrator is inverted."""
        own = left_out[indices(places_of(rows["group"], groups["group"]))]
        logs = old.beliefs(rows, old.priors(rows, own)).clamp(min=1e-7).log()
        logits = logs - logs.median(1, keepdim=True).values
        votes = vote_mean(model.sources, rows, classes)
        scores = knee * (logits / model.calibrator.scale(classes)).sinh()
        return torch.column_stack([scores - model.calibrator.vote_weight * votes, own[:, -1]])

    def beyond_group(rows: pl.DataFrame) -> Tensor:
        return wanted(rows) - wanted(rows.with_columns(**anything))

    answered = groups.drop_nulls("unclear")
    amounts = answered.drop("size").join(
        pl.select(size=pl.int_range(16, dtype=pl.Int8)), how="cross"
    )
    texts = answered.drop("variant").join(
        old.answers.select("group", "variant").unique(), on="group"
    )
    parts: list[tuple[Terms, Tensor]] = [
        (one_term(groups, "group"), wanted(groups) - by_text[classes:]),
        (one_term(amounts, "bin", amounts["size"]), beyond_group(amounts) / HALF**3),
        (one_term(texts, "text", shortened(texts["variant"].to_numpy())), 2 * beyond_group(texts)),
    ]
    return Table.of(*parts)
