"""Fitting: two regressions, the trust in each rule system, and the weight of repeats."""

from dataclasses import dataclass, replace
from typing import cast

import polars as pl
import torch
from torch import Tensor
from torch.nn.functional import pad

from askless.learning import people
from askless.learning.default.blend import Blend, Clues, fit_blend
from askless.learning.default.evidence import (
    answered_items,
    features_for,
    group_table,
    with_group_facts,
)
from askless.learning.default.kernel import FEATURES, Features, kernel
from askless.learning.default.mixing import choose_mix
from askless.learning.default.model import Fitted, clues_of
from askless.learning.default.posterior import regress
from askless.learning.default.repeats import fit_repeats
from askless.learning.default.space import Space
from askless.learning.default.tensors import array, floats, impurity, indices, one_hot
from askless.learning.method import Pool
from askless.learning.snapshot import Snapshot

MOST_ANSWERED = 6000
MOST_IN_BASIS = 4000
DOUBT_NOISE = 1.0


@torch.no_grad()
def fit(pool: Pool, snapshot: Snapshot) -> Fitted:
    groups = group_table(pool, snapshot)
    items = answered_items(pool, snapshot)
    model = _fit(pool, snapshot, groups, items, people.weigh_answers(snapshot))
    if not people.needs_prior(snapshot):
        return model
    prior = _prior(model, pool, items)
    model = _fit(pool, snapshot, groups, items, people.weigh_answers(snapshot, prior))
    return replace(model, prior=prior)


def _prior(model: Fitted, pool: Pool, items: pl.DataFrame) -> pl.DataFrame:
    """The belief about each answered item, from everything but its group's answers."""
    items = items.join(pool.features.select("group"), on="group", how="semi", maintain_order="left")
    groups = items["group"].unique().sort()
    scores = model.scores(groups, items, pool)[indices(groups.search_sorted(items["group"]))]
    beliefs = model.blend.beliefs(model.clues(with_group_facts(items, model.known), scores))
    return items.select("item", belief=pl.Series(array(beliefs)))


def _fit(
    pool: Pool, snapshot: Snapshot, groups: pl.DataFrame, items: pl.DataFrame, crowd: people.Crowd
) -> Fitted:
    space, classes = cast(Space, pool.space), len(snapshot.classes)
    columns = [system.column for system in snapshot.rule_systems]
    answers = items.join(crowd.labels.select("item", "belief", "doubt"), on="item").sort("item")
    known = _known(groups, items, crowd, columns)
    answers = with_group_facts(answers, known)
    chosen = _choose_basis(known, pool)
    described = space.describe(snapshot.classes)
    basis = pl.concat(
        [described.select(FEATURES), features_for(pool, chosen["group"])], how="diagonal"
    )
    asked = classes + chosen["unclear"].count()
    places = basis.select("group").with_row_index("place")
    taught = answers.join(places.head(asked), on="group", maintain_order="left")
    place, said = indices(taught["place"]), floats(taught["belief"])

    counts = torch.bincount(place, minlength=asked).clamp(min=1)
    targets = said.new_zeros(asked, classes).index_add_(0, place, said) / counts[:, None]
    targets[:classes].fill_diagonal_(1)
    doubt = said.new_zeros(asked).index_add_(0, place, floats(taught["doubt"])) / counts**2
    mix = choose_mix(basis.head(asked), targets)
    noise = mix.noise + DOUBT_NOISE * doubt
    unclear = pad(floats(chosen["unclear"].drop_nulls()), (classes, 0))

    features = Features.of(basis, mix)
    gram = kernel(features, features, mix)
    by_people = regress(gram[:asked, :asked], noise, torch.column_stack([targets, unclear]))
    people_scores = torch.cat([by_people.left_out, gram[asked:, :asked] @ by_people.duals])
    people_duals = pad(by_people.duals, (0, 0, 0, basis.height - asked))

    lessons = _Lessons(taught, place, said, 1 / counts[place], columns)
    scores = people_scores[:, None, :-1].expand(-1, 2, -1)
    duals = people_duals[:, :-1]
    by_rules = chosen[asked - classes :]
    if by_rules.height:
        # This trust is blind to the scores. Otherwise an answer would seep into its neighbours'
        # targets, and come back as if it had been left out.
        blind = torch.zeros_like(scores)
        clues = clues_of(by_rules, blind[asked:], columns)
        labels = lessons.blend(blind).beliefs(clues) * one_hot(clues.votes, classes).amax(1)
        all_noise = pad(noise, (0, by_rules.height), value=mix.noise)
        by_all = regress(gram, all_noise, torch.cat([targets, labels]))
        scores, duals = torch.stack([by_all.left_out, scores[:, 1]], 1), by_all.duals

    blend = lessons.blend(scores)
    everyone = clues_of(chosen, scores[classes:], columns)
    clues = lessons.clues(scores)
    return Fitted(
        classes=snapshot.classes,
        space=space,
        mix=mix,
        basis=basis,
        answer_noise=noise,
        duals=torch.cat([duals, people_duals], 1),
        left_out=torch.cat([scores[:, 0], people_scores], 1),
        blend=blend,
        repeats=fit_repeats(taught, blend.beliefs(clues)),
        known=known,
        answers=answers.select("item", "group", "variant", "size", "belief", "doubt", *columns),
        lookup_shares={
            column: _lookup_share(blend, everyone, floats(chosen[column].is_not_null()), system)
            for system, column in enumerate(columns)
        },
        prior=None,
    )


@dataclass(frozen=True)
class _Lessons:
    """The answers that the blend learns from; each group counts once."""

    table: pl.DataFrame
    place: Tensor
    said: Tensor
    weights: Tensor
    rule_columns: list[str]

    def clues(self, scores: Tensor) -> Clues:
        return clues_of(self.table, scores[self.place], self.rule_columns)

    def blend(self, scores: Tensor) -> Blend:
        return fit_blend(self.clues(scores), self.said, self.weights)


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


def _choose_basis(known: pl.DataFrame, pool: Pool) -> pl.DataFrame:
    known = known.join(pool.features.select("group"), on="group", how="semi", maintain_order="left")
    answered = known.drop_nulls("unclear").head(MOST_ANSWERED)
    labelled = pl.any_horizontal(False, pl.col("^rule_.*$") >= 0)
    by_rules = known.filter(pl.col("unclear").is_null(), labelled)
    return pl.concat([answered, by_rules.head(max(MOST_IN_BASIS - answered.height, 500))])


def _lookup_share(blend: Blend, clues: Clues, asked: Tensor, system: int) -> float:
    """The part of the doubt that this rule system's labels remove, where it was asked."""
    before, after = blend.beliefs(clues.without(system)), blend.beliefs(clues)
    return float(((after - before).square().sum(1) @ asked) / (impurity(before) @ asked + 1))
