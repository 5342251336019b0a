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
from askless.learning.default.calibration import (
    Calibrator,
    LeftOut,
    fit_calibrator,
    fit_unseen,
    traits_of,
)
from askless.learning.default.covariance import Kernel, fit_kernel
from askless.learning.default.evidence import Memory, features_for, is_encoded
from askless.learning.default.feedback import Feedback, weigh_feedback
from askless.learning.default.fields import OWN_FIELDS, Table, one_term, weighted_terms
from askless.learning.default.kernel import FEATURES, Features, Mix, lower_gram
from askless.learning.default.model import Fitted
from askless.learning.default.neighbours import Neighbours, fit_neighbours
from askless.learning.default.posterior import factor, regress
from askless.learning.default.sources import Sources, fit_sources, vote_mean
from askless.learning.default.space import Space
from askless.learning.default.tensors import array, floats, impurity
from askless.learning.item_index import ItemIndex
from askless.learning.method import Pool
from askless.learning.snapshot import Snapshot

# Answers for which the exact regression has no room are one more source, with this column.
OVERFLOW = "overflow"
LARGE_POOL = 50_000  # groups


@torch.no_grad()
def fit(pool: Pool, snapshot: Snapshot) -> Fitted:
    """Where people may err, a first fit gives the prior against which their answers are weighed."""
    first = people.weigh_at_first(snapshot)
    model, prior = _fit(pool, snapshot, first)
    if not people.needs_prior(snapshot):
        return model
    weighed = people.weigh_answers(snapshot, prior)
    if not (weighed.labels.equals(first.labels) and weighed.passed.equals(first.passed)):
        model, _ = _fit(pool, snapshot, weighed, model.kernel)
    return replace(model, prior=prior)


def _fit(
    pool: Pool, snapshot: Snapshot, crowd: people.Crowd, kernel: Kernel | None = None
) -> tuple[Fitted, pl.DataFrame]:
    """The model, and its `belief` about each answered `item` without that item's answers."""
    space, classes = cast(Space, pool.space), len(snapshot.classes)
    answers, memory, columns, feedback = _gather(pool, snapshot, crowd)
    count, said = len(answers), floats(answers["belief"])
    sources = fit_sources(columns, answers, memory.groups)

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
    calibrator = fit_calibrator(left_out, votes[:count], said, traits_of(answers))

    of_targets, of_votes, of_neighbours, of_unclear = fitted.duals.split(classes, 1)
    weight = calibrator.neighbour_weight
    residuals = of_targets - calibrator.vote_weight * of_votes - weight * of_neighbours
    duals = torch.column_stack([residuals, of_unclear])
    # A group's own label counts as its vote, and so must not come back through the regression.
    own_labels = pad(-weight * by_sources.own_labels / kernel.weights["group"] ** 0.5, (0, 1))
    own_groups = one_term(by_sources.basis.head(len(own_labels)), "group")
    scores = left_out.scores(calibrator)
    beliefs = calibrator.probabilities(scores, votes[:count], traits_of(answers))
    likely = (beliefs * said).sum(1) + unclear[:count]
    facts = {"noise": pl.Series(array(noise[:count])), "likely": pl.Series(array(likely))}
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
        answers=answers.select("item", "group", "belief", **facts),
        lookup_shares=_lookup_shares(snapshot, sources, answers, scores, calibrator),
        large_pool=pool.index.groups.height > LARGE_POOL,
        feedback=feedback,
        prior=None,
    )
    model = replace(model, calibrator=_for_unseen(model, pool, snapshot, answers, scores))
    return model, answers.select("item", belief=pl.Series(array(beliefs)))


def _gather(
    pool: Pool, snapshot: Snapshot, crowd: people.Crowd
) -> tuple[pl.DataFrame, Memory, list[str], Feedback | None]:
    """The exact regression's answers, what is known, the sources' columns, and the feedback."""
    nothing = pl.lit([0.0] * len(snapshot.classes), crowd.labels.schema["belief"])
    unclassifiable = crowd.passed.filter("unclassifiable")
    verdicts = pl.concat(
        [
            crowd.labels.select("item", "class_id", "belief", "doubt", cannot_tell=False),
            unclassifiable.select("item").with_columns(belief=nothing, doubt=0.0, cannot_tell=True),
        ],
        how="diagonal",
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

    # Every group's first answer goes before any group's second, and heavy groups go first. Where
    # one has to stand for many, it is of the group's commonest class.
    answers = answers.with_columns(weight=places_of(answers["group"], groups["group"]))
    answers = answers.sort(pl.len().over("group", "vote"), descending=True, maintain_order=True)
    answers = answers.sort(pl.int_range(pl.len()).over("group"), "weight")
    exact = answers.filter(is_encoded(pool)).head(constants.MOST_EXACT).sort("group", "item")
    whole = {s.column: pool.index for s in snapshot.rule_systems if s.covers_pool}
    if len(rest := answers.filter(~pl.col("cannot_tell")).join(exact, on="item", how="anti")):
        groups = groups.with_columns(evidence.commonest(groups, rest.lazy()).alias(OVERFLOW))
        columns.append(OVERFLOW)
        labels = pl.col("class_id").alias(OVERFLOW)
        whole[OVERFLOW] = ItemIndex(rest.select("group", "text", labels, shareable=False))

    exceptions = evidence.exceptions_in(whole, snapshot.classes)
    contested = pl.col("contested").fill_null(False)
    contested |= pl.col("group").is_in(exceptions["group"].implode())
    groups = groups.with_columns(known=pl.any_horizontal(pl.col("unclear", *columns).is_not_null()))
    classed, feedback = answers.filter(~pl.col("cannot_tell")), None
    if len(snapshot.feedback):
        feedback, claims = weigh_feedback(pool, snapshot, classed.select("item", "group", "vote"))
        groups = groups.join(claims, "group", "left", maintain_order="left")
    kept = groups.filter(pl.col("known") | (pl.col("rows") > 1)).with_columns(contested)
    memory = Memory(kept, exceptions, evidence.tally(classed))
    left_out = pl.max_horizontal(pl.col("answers").fill_null(0), 1) - 1
    return memory.recall(exact).with_columns(answers=left_out), memory, columns, feedback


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


def _for_unseen(
    model: Fitted, pool: Pool, snapshot: Snapshot, answers: pl.DataFrame, left_out: Tensor
) -> Calibrator:
    """People are asked where the votes and the neighbours differ, so the answers alone make the
    neighbours look worse than they are. Groups that only a source has labelled fill the gap, with
    what is believed given their votes. Light groups count most, as they are like those to come.
    """
    labelled = pl.any_horizontal(False, *(pl.col(column) >= 0 for column in model.sources))
    groups = model.memory.groups.filter(labelled, pl.col("unclear").is_null(), is_encoded(pool))
    sample = groups["group"].sort().head(constants.TUNING_SAMPLE)
    sample = sample.filter(~sample.is_in(model.basis["group"][model.centres :].implode()))
    if sample.is_empty():
        return model.calibrator
    items = pool.index.drawn(sample, 1, snapshot.options.seed, snapshot.new_from)["item"]
    rows = evidence.rows_of(items, pool, snapshot)
    ((rows, scores),) = model.scores(rows.with_columns(model.wording(rows)), rows, pool)
    rows = rows.drop("claim", strict=False)
    targets = torch.cat(
        [model.probabilities(rows, scores, model.sources), floats(answers["belief"])]
    )
    weights = [
        len(groups) / len(sample) / rows["rows"],
        (answers["answers"] == 0) / answers["rows"],
    ]
    scores = torch.cat([scores[:, :-1], left_out])
    return fit_unseen(model.calibrator, scores, targets * floats(pl.concat(weights))[:, None])


def _lookup_shares(
    snapshot: Snapshot,
    sources: Sources,
    answers: pl.DataFrame,
    scores: Tensor,
    calibrator: Calibrator,
) -> dict[str, list[float]]:
    """The share of the Brier loss that a priced source's label removes from left-out answers.

    Light groups count most, because those that are still to be looked up are lighter yet.
    """
    said, traits = floats(answers["belief"]), traits_of(answers)
    priced = {system.column for system in snapshot.rule_systems if not system.covers_pool}

    def beliefs(without: set[str]) -> Tensor:
        some = {column: source for column, source in sources.items() if column not in without}
        return calibrator.probabilities(scores, vote_mean(some, answers, said.shape[1]), traits)

    def share(column: str, unasked: set[str]) -> float:
        before, after = beliefs(unasked | {column}), beliefs(unasked - {column})
        weights = floats(answers[column].is_not_null() / answers["rows"])
        weights /= pad(weights, (0, 1), value=1e-9).max()
        removed = ((before - said).square() - (after - said).square()).sum(1)
        return max(float(removed @ weights / (impurity(before) @ weights + 1)), 0)

    return {column: [share(column, priced), share(column, set())] for column in sorted(priced)}
