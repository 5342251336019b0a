"""Fitting: the sources' reliability, the kernel, the two regressions and the calibrator."""

from collections.abc import Iterable
from dataclasses import replace
from typing import cast

import polars as pl
import torch
from torch import Tensor
from torch.nn.functional import pad

from askless.domain.frames import places_of
from askless.learning import people
from askless.learning.default import constants, evidence
from askless.learning.default.calibration import Calibrator, LeftOut, fit_calibrator
from askless.learning.default.covariance import Kernel, fit_kernel
from askless.learning.default.evidence import Memory, features_for, is_encoded
from askless.learning.default.fields import OWN_FIELDS, Table, one_term, weighted_terms
from askless.learning.default.kernel import FEATURES, Features, Mix, lower_gram
from askless.learning.default.model import Fitted
from askless.learning.default.neighbours import Neighbours, fit_neighbours
from askless.learning.default.posterior import factor, regress
from askless.learning.default.sources import Sources, fit_source, sizes, vote_mean
from askless.learning.default.space import Space
from askless.learning.default.tensors import array, floats, impurity
from askless.learning.method import Pool
from askless.learning.snapshot import Snapshot

# Answers for which the exact regression has no room are one more source, with this column.
OVERFLOW = "overflow"
LARGE_POOL = 50_000  # groups


@torch.no_grad()
def fit(pool: Pool, snapshot: Snapshot) -> Fitted:
    """Where people may err, a first fit gives the prior against which their answers are weighed."""
    model, prior = _fit(pool, snapshot, people.weigh_answers(snapshot))
    if not people.needs_prior(snapshot):
        return model
    model, _ = _fit(pool, snapshot, people.weigh_answers(snapshot, prior), model.kernel)
    return replace(model, prior=prior)


def _fit(
    pool: Pool, snapshot: Snapshot, crowd: people.Crowd, kernel: Kernel | None = None
) -> tuple[Fitted, pl.DataFrame]:
    """The model, and its `belief` about each answered `item` without that item's answers."""
    space, classes = cast(Space, pool.space), len(snapshot.classes)
    answers, memory, columns = _gather(pool, snapshot, crowd)
    count, said = len(answers), floats(answers["belief"])
    sources = {column: fit_source(column, answers, said, memory.groups) for column in columns}

    # A class's name and description count as one answer for it. They follow the people's.
    described = space.describe(snapshot.classes).select(FEATURES)
    features = pl.concat([features_for(pool, answers["group"]), described], how="diagonal")
    targets = torch.cat([said, torch.eye(classes, device=said.device)])
    votes = pad(vote_mean(sources, answers, classes), (0, 0, 0, classes))
    kernel = kernel or _tuned_kernel(pool, features, answers, targets, votes)
    points = kernel.points(features, answers, space.reader)

    by_sources = _neighbours(pool, snapshot, memory, sources, kernel.mix)
    neighbours = by_sources.at(points.text, kernel.mix)

    noise = kernel.noise + pad(floats(answers["doubt"]), (0, classes))
    unclear = pad(floats(answers["cannot_tell"]), (0, classes))
    gram = kernel.between(points, points, lower=True)
    fitted = regress(gram, noise, torch.column_stack([targets, votes, neighbours, unclear]))
    of_targets, of_votes, of_neighbours, _ = fitted.left_out[:count].split(classes, 1)
    left_out = LeftOut(of_targets, of_votes, neighbours[:count] - of_neighbours)
    calibrator = fit_calibrator(left_out, votes[:count], said, sizes(answers))

    of_targets, of_votes, of_neighbours, of_unclear = fitted.duals.split(classes, 1)
    weight = calibrator.neighbour_weight
    residuals = of_targets - calibrator.vote_weight * of_votes - weight * of_neighbours
    duals = torch.column_stack([residuals, of_unclear])
    # A group's own label counts as its vote, and so must not come back through the regression.
    own_labels = pad(-weight * by_sources.own_labels / kernel.weights["group"] ** 0.5, (0, 1))
    own_groups = one_term(by_sources.basis.head(len(own_labels)), "group")
    scores = left_out.scores(calibrator)
    model = Fitted(
        classes=snapshot.classes,
        space=space,
        kernel=kernel,
        sources=sources,
        calibrator=calibrator,
        memory=memory,
        basis=pl.concat([features, by_sources.basis]),
        duals=torch.cat([duals, pad(weight * by_sources.duals, (0, 1))]),
        centres=len(features) + len(own_labels),
        table=Table.of((points.fields, duals[:count]), (own_groups, own_labels)),
        imputation=_imputation(kernel, space, points.text, answers, duals[:count], noise),
        answers=answers.select("item", "group", "belief", noise=pl.Series(array(noise[:count]))),
        lookup_shares={c: _share(c, sources, answers, scores, calibrator) for c in columns},
        large_pool=pool.index.groups.height > LARGE_POOL,
        prior=None,
    )
    beliefs = calibrator.logits(scores, votes[:count], sizes(answers)).softmax(1)
    return model, answers.select("item", belief=pl.Series(array(beliefs)))


def _gather(
    pool: Pool, snapshot: Snapshot, crowd: people.Crowd
) -> tuple[pl.DataFrame, Memory, list[str]]:
    """The exact regression's answers, what is known of each group, and the sources' columns."""
    nothing = pl.lit([0.0] * len(snapshot.classes), crowd.labels.schema["belief"])
    unclassifiable = crowd.passed.filter("unclassifiable")
    verdicts = pl.concat(
        [
            crowd.labels.select("item", "belief", "doubt", cannot_tell=False),
            unclassifiable.select("item").with_columns(belief=nothing, doubt=0.0, cannot_tell=True),
        ]
    )
    answers = evidence.rows_of(verdicts["item"], pool, snapshot)
    answers = answers.join(verdicts, on="item", maintain_order="left")
    answers = answers.with_columns(vote=pl.col("belief").arr.arg_max().cast(pl.Int32))
    facts = answers.group_by("group").agg(
        unclear=pl.mean("cannot_tell"), contested=pl.n_unique("vote") > 1
    )
    groups = evidence.group_table(pool, snapshot).join(
        facts, "group", "left", maintain_order="left"
    )
    columns = [system.column for system in snapshot.rule_systems]

    # Every group's first answer goes before any group's second, and heavy groups go first.
    answers = answers.with_columns(weight=places_of(answers["group"], groups["group"]))
    answers = answers.sort(pl.int_range(pl.len()).over("group"), "weight")
    exact = answers.filter(is_encoded(pool)).head(constants.MOST_EXACT).sort("group", "item")
    if len(rest := answers.filter(~pl.col("cannot_tell")).join(exact, on="item", how="anti")):
        groups = groups.with_columns(evidence.commonest(groups, rest.lazy()).alias(OVERFLOW))
        columns.append(OVERFLOW)

    exceptions = evidence.exceptions_in_pool(pool, snapshot)
    contested = pl.col("contested").fill_null(False)
    contested |= pl.col("group").is_in(exceptions["group"].implode())
    known = groups.filter(pl.any_horizontal(pl.col("unclear", *columns).is_not_null()))
    tallies = evidence.tally(answers.filter(~pl.col("cannot_tell")))
    memory = Memory(known.with_columns(contested), exceptions, tallies)
    return memory.recall(exact), memory, columns


def _tuned_kernel(
    pool: Pool, features: pl.DataFrame, answers: pl.DataFrame, targets: Tensor, votes: Tensor
) -> Kernel:
    """Answers are in order of group id, a hash: the first are a fair sample of whole groups."""
    columns = pool.index.once(evidence.varied_fields)
    sample = answers.head(constants.TUNING_SAMPLE * (2 if columns else 1))
    kept = [*range(len(sample)), *range(len(answers), len(features))]
    reader = cast(Space, pool.space).reader
    return fit_kernel(features[kept], sample, targets[kept], votes[kept], columns, reader)


def _neighbours(
    pool: Pool, snapshot: Snapshot, memory: Memory, sources: Sources, mix: Mix
) -> Neighbours:
    """Groups of the answers' regression stay out, so that those can measure what this one adds."""

    def labelled_by(columns: Iterable[str]) -> pl.Expr:
        return pl.any_horizontal(False, *(pl.col(c) >= 0 for c in columns if c in sources))

    imported = (system.column for system in snapshot.rule_systems if system.imported_labels)
    unanswered = pl.col("unclear").is_null() | labelled_by([OVERFLOW])
    groups = memory.groups.filter(labelled_by(sources), unanswered, is_encoded(pool))
    by_people = groups.with_columns(flag=labelled_by([OVERFLOW, *imported]).fill_null(False))[
        "flag"
    ]
    labels = vote_mean(sources, groups, len(snapshot.classes))
    return fit_neighbours(pool, groups["group"], labels, by_people, mix)


def _imputation(
    kernel: Kernel,
    space: Space,
    text: Features,
    answers: pl.DataFrame,
    duals: Tensor,
    noise: Tensor,
) -> Tensor:
    """Answers x columns x outputs: the duals that predict each column's part from the text."""
    parts = [duals.new_zeros(len(duals), 0, duals.shape[1])]
    for name in (name for name in kernel.weights if name not in OWN_FIELDS):
        terms = weighted_terms(answers, {name: kernel.weights[name]}, space.reader)
        table = Table.of((terms, duals))
        parts.append(floats(terms.over(table.keys) @ table.values)[:, None])
    stacked = torch.cat(parts, 1)
    if not stacked.numel():
        return stacked
    lower = factor(lower_gram(text.part(0, len(duals)), kernel.mix), noise[: len(duals)])
    return torch.cholesky_solve(stacked.flatten(1), lower).reshape(stacked.shape)


def _share(
    column: str, sources: Sources, answers: pl.DataFrame, scores: Tensor, calibrator: Calibrator
) -> float:
    """The share of the Brier loss that a source's label removes from left-out answers.

    Light groups count most, because those that are still to be looked up are lighter yet.
    """
    classes, size = scores.shape[1], sizes(answers)
    others = {name: source for name, source in sources.items() if name != column}
    after, before = (
        calibrator.logits(scores, vote_mean(some, answers, classes), size).softmax(1)
        for some in (sources, others)
    )
    weights = floats(answers[column].is_not_null() / answers["rows"])
    weights /= pad(weights, (0, 1), value=1e-9).max()
    said = floats(answers["belief"])
    removed = ((before - said).square() - (after - said).square()).sum(1)
    return max(float(removed @ weights / (impurity(before) @ weights + 1)), 0)
