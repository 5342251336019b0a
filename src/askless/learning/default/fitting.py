"""Fitting: two regressions, the trust in each rule system, and the weight of repeats."""

from dataclasses import dataclass, replace
from typing import cast

import polars as pl
import torch
from torch import Tensor
from torch.nn.functional import pad

from askless.learning import people
from askless.learning.default.blend import Blend, Clues, fit_blend, glut_of
from askless.learning.default.evidence import (
    answered_items,
    features_for,
    group_table,
    with_features,
    with_group_facts,
)
from askless.learning.default.kernel import FEATURES, Features, Mix, lower_gram
from askless.learning.default.mixing import choose_mix
from askless.learning.default.model import Fitted, RuleMerit, clues_of
from askless.learning.default.posterior import Posterior, Regression
from askless.learning.default.repeats import fit_repeats
from askless.learning.default.space import Space
from askless.learning.default.tensors import array, floats, impurity, indices, one_hot
from askless.learning.method import Pool
from askless.learning.snapshot import Snapshot

# The regressions are exact, and so cubic in their basis. Evidence about lighter groups than it
# holds still counts for those groups themselves.
MOST_IN_BASIS = 5500
MOST_BY_POOR_RULES = 2500
GOOD_RULES = 0.6
LARGE_POOL = 50_000  # groups
RULE_NOISE = 0.4  # at least
DOUBT_NOISE = 1.0


@dataclass(frozen=True)
class _Lessons:
    """The answers about groups in the basis."""

    table: pl.DataFrame
    place: Tensor  # of each answer's group
    said: Tensor
    weights: Tensor  # which make each group count once
    rule_columns: list[str]
    glut: Tensor

    def clues(self, scores: Tensor) -> Clues:
        return clues_of(self.table, scores[self.place], self.rule_columns)

    def blend(self, scores: Tensor) -> Blend:
        return fit_blend(self.clues(scores), self.said, self.weights, self.glut)

    def mean(self, values: Tensor, groups: int) -> Tensor:
        totals = values.new_zeros(groups, values.shape[1])
        return totals.index_add_(0, self.place, values * self.weights[:, None])


@torch.no_grad()
def fit(pool: Pool, snapshot: Snapshot) -> Fitted:
    groups = group_table(pool, snapshot)
    items = answered_items(pool, snapshot)
    model = _fit(pool, snapshot, groups, items, people.weigh_answers(snapshot))
    if not people.needs_prior(snapshot):
        return model
    prior = _prior(model, pool, items)
    crowd = people.weigh_answers(snapshot, prior)
    return replace(_fit(pool, snapshot, groups, items, crowd, model.mix), prior=prior)


def _fit(
    pool: Pool,
    snapshot: Snapshot,
    groups: pl.DataFrame,
    items: pl.DataFrame,
    crowd: people.Crowd,
    mix: Mix | None = None,
) -> Fitted:
    space, classes = cast(Space, pool.space), len(snapshot.classes)
    columns = [system.column for system in snapshot.rule_systems]
    known = _known(groups, items, crowd, columns)
    answers = items.join(crowd.labels.select("item", "belief", "doubt"), on="item").sort("item")
    answers = with_group_facts(answers, known)
    answered, by_rules = _choose_basis(with_features(known, pool), answers, columns)
    chosen = pl.concat([answered, by_rules])
    described = space.describe(snapshot.classes).select(FEATURES)
    basis = pl.concat([described, features_for(pool, chosen["group"])], how="diagonal")
    lessons = _lessons(answers, chosen, columns, classes)

    asked = classes + answered.height
    targets = lessons.mean(lessons.said, asked)
    targets[:classes].fill_diagonal_(1)
    mix = mix or choose_mix(basis.head(asked), targets)
    doubt = floats(lessons.table["doubt"]) * lessons.weights
    noise = mix.noise + DOUBT_NOISE * lessons.mean(doubt[:, None], asked)[:, 0]
    gram = lower_gram(Features.of(basis, mix), mix)
    posterior = Posterior(gram, pad(noise, (0, by_rules.height), value=max(mix.noise, RULE_NOISE)))

    unclear = pad(floats(answered["unclear"]), (classes, 0))
    by_people = _for_all(posterior.regress(torch.column_stack([targets, unclear])), gram)
    by_all = Regression(by_people.duals[:, :-1], by_people.left_out[:, :-1])
    if by_rules.height:
        labels = _trusted_labels(by_rules, lessons, basis.height)
        by_all = posterior.regress(torch.cat([targets, labels]))

    scores = torch.stack([by_all.left_out, by_people.left_out[:, :-1]], 1)
    blend = lessons.blend(scores)
    everyone = clues_of(chosen, scores[classes:], columns)
    return Fitted(
        classes=snapshot.classes,
        space=space,
        mix=mix,
        basis=basis,
        answer_noise=noise,
        duals=torch.cat([by_all.duals, by_people.duals], 1),
        left_out=torch.cat([by_all.left_out, by_people.left_out], 1),
        blend=blend,
        repeats=fit_repeats(lessons.table, blend.beliefs(lessons.clues(scores))),
        known=known,
        answers=answers.select("item", "group", "variant", "size", "belief", "doubt", *columns),
        merits={
            column: _merit(blend, everyone, floats(chosen[column].is_not_null()), system)
            for system, column in enumerate(columns)
        },
        large_pool=groups.height > LARGE_POOL,
        prior=None,
    )


def _known(
    groups: pl.DataFrame, items: pl.DataFrame, crowd: people.Crowd, columns: list[str]
) -> pl.DataFrame:
    """The groups with any evidence. `unclear` is the share of their answers that cannot tell."""
    verdicts = pl.concat(
        [
            crowd.labels.select("item", unclear=False),
            crowd.passed.filter("unclassifiable").select("item", unclear=True),
        ]
    )
    unclear = items.join(verdicts, on="item").group_by("group").agg(pl.col("unclear").mean())
    groups = groups.join(unclear, on="group", how="left", maintain_order="left")
    return groups.filter(pl.any_horizontal(pl.col("unclear", *columns).is_not_null()))


def _choose_basis(
    known: pl.DataFrame, answers: pl.DataFrame, columns: list[str]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The heaviest answered groups, and the heaviest of those that only rules have labelled."""
    answered = known.drop_nulls("unclear").head(MOST_IN_BASIS - 500)
    room = MOST_IN_BASIS - answered.height
    label = pl.col("belief").arr.arg_max()
    right = [(pl.col(column) == label).filter(pl.col(column) >= 0).mean() for column in columns]
    if right and all(
        share is not None and share < GOOD_RULES for share in answers.select(right).row(0)
    ):
        room = min(room, MOST_BY_POOR_RULES)
    labelled = pl.any_horizontal(False, *(pl.col(column) >= 0 for column in columns))
    return answered, known.filter(pl.col("unclear").is_null(), labelled).head(room)


def _lessons(
    answers: pl.DataFrame, chosen: pl.DataFrame, columns: list[str], classes: int
) -> _Lessons:
    places = chosen.drop_nulls("unclear").select("group").with_row_index("place", classes)
    table = answers.join(places, on="group", maintain_order="left")
    weights = floats(table.select(1 / pl.len().over("group")).to_series())
    glut = glut_of(clues_of(chosen, torch.empty(0), columns).votes, classes)
    return _Lessons(table, indices(table["place"]), floats(table["belief"]), weights, columns, glut)


def _for_all(head: Regression, gram: Tensor) -> Regression:
    """A regression on the head of the basis, given for all of it."""
    asked = len(head.duals)
    return Regression(
        pad(head.duals, (0, 0, 0, len(gram) - asked)),
        torch.cat([head.left_out, gram[asked:, :asked] @ head.duals]),
    )


def _trusted_labels(by_rules: pl.DataFrame, lessons: _Lessons, basis_size: int) -> Tensor:
    """Each rule label, weighted by the chance that it is right.

    This trust is blind to the scores. Otherwise an answer would seep into its neighbours' targets,
    and come back to it as if it had been left out.
    """
    classes = lessons.said.shape[1]
    blind = lessons.said.new_zeros(basis_size, 2, classes)
    clues = clues_of(by_rules, blind[: by_rules.height], lessons.rule_columns)
    return lessons.blend(blind).beliefs(clues) * one_hot(clues.votes, classes).amax(1)


def _merit(blend: Blend, clues: Clues, asked: Tensor, system: int) -> RuleMerit:
    """Light groups count most, because those that are still to be looked up are lighter yet."""
    if not asked.any():
        return RuleMerit()
    weights = asked / clues.log_rows.exp()
    weights /= weights.max()
    before, after = blend.beliefs(clues.without(system)), blend.beliefs(clues)
    right = (after * one_hot(clues.votes[:, system], after.shape[1])).sum(1)
    given = weights @ (clues.votes[:, system] >= 0).float()
    return RuleMerit(
        share=float((after - before).square().sum(1) @ weights / (impurity(before) @ weights + 1)),
        accuracy=float(right @ weights / given.clamp(min=1e-9)),
    )


def _prior(model: Fitted, pool: Pool, items: pl.DataFrame) -> pl.DataFrame:
    """The belief about each answered item, from everything but its group's answers."""
    items = with_features(items, pool)
    groups = items["group"].unique().sort()
    scores = model.scores(groups, items, pool)[indices(groups.search_sorted(items["group"]))]
    beliefs = model.blend.beliefs(model.clues(with_group_facts(items, model.known), scores))
    return items.select("item", belief=pl.Series(array(beliefs)))
