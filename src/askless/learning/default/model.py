"""A fitted model, and its beliefs about any rows.

    score(x) = vote_weight * vote_mean(x) + sum_i k_text(x, basis_i) duals_i + table(fields of x)

A score has an output for each class, and a last one for "cannot tell".
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from askless.domain.classes import ClassInfo
from askless.domain.frames import places_of
from askless.domain.groups import describe_groups, with_groups
from askless.learning import people
from askless.learning.default.calibration import Calibrator, traits_of
from askless.learning.default.constants import NEGLIGIBLE_GAIN
from askless.learning.default.covariance import Kernel
from askless.learning.default.evidence import ABSTAINED, Memory, position_of
from askless.learning.default.feedback import Feedback
from askless.learning.default.fields import OWN_FIELDS, Table, magnitude, magnitudes
from askless.learning.default.kernel import Expansion, Features
from askless.learning.default.saving import write_parts
from askless.learning.default.sources import Sources, sizes, vote_mean, votes_of
from askless.learning.default.space import Space
from askless.learning.default.tensors import array, floats, indices, one_hot
from askless.learning.group_cache import GroupCache
from askless.learning.method import SOURCE, Beliefs, Expectation, Grounds, Pool
from askless.learning.snapshot import Snapshot

_GROUPS_AT_ONCE = 8192
_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Fitted:
    classes: tuple[ClassInfo, ...]
    space: Space
    kernel: Kernel
    sources: Sources
    calibrator: Calibrator
    memory: Memory
    basis: pl.DataFrame  # features of the answers, the classes, and the groups that sources label
    duals: Tensor  # basis x outputs
    centres: int  # the rest of the basis counts by its terms alone
    table: Table
    imputation: Tensor  # answers x `fields` x outputs: duals for a field that a row lacks
    # `item`, `group`, `belief`, `noise`, and how `likely` it is when left out. None if converted.
    answers: pl.DataFrame | None
    # By priced source: what a lookup teaches, as a share of an answer; as the first, and the last.
    lookup_shares: dict[str, list[float]]
    large_pool: bool
    prior: pl.DataFrame | None  # the beliefs against which people's answers were weighed
    feedback: Feedback | None = None

    @property
    def fields(self) -> list[str]:
        return [name for name in self.kernel.weights if name not in OWN_FIELDS]

    def predict(self, rows: pl.DataFrame) -> NDArray[np.float32]:
        kind_of_row, runs = self.beliefs(rows)
        return np.concatenate([run.probabilities for run in runs])[kind_of_row]

    def beliefs(
        self, rows: pl.DataFrame, pool: Pool | None = None
    ) -> tuple[NDArray[np.uint32], Iterator[Beliefs]]:
        given = any(column in rows for column in self.sources)
        kind_of_row, runs = self._runs(rows, pool)
        return kind_of_row, (self._believe(part, scores, given) for part, scores in runs)

    def gain_from(self, rows: pl.DataFrame, column: str) -> NDArray[np.float32]:
        if column not in self.sources or self.sources[column].is_useless:
            return np.zeros(len(rows), np.float32)
        kind_of_row, runs = self._runs(rows.drop(column, strict=False))
        gains = torch.cat([self._gain(*run, column) for run in runs])
        return array(gains * (gains > NEGLIGIBLE_GAIN))[kind_of_row]

    def grounds(self, rows: pl.DataFrame, meant: NDArray[np.bool_]) -> Grounds:
        """A part of the score speaks for a label as far as it lifts it above the mean class."""
        kind_of_row, runs = self._runs(rows)
        kinds, scores = zip(*runs, strict=True)
        rows, rest = pl.concat(kinds)[kind_of_row], torch.cat(scores)[indices(kind_of_row), :-1]
        parts = {
            name: self.table.at(rows, {name: self.kernel.weights[name]}, self.space.reader)[:, :-1]
            for name in ("amount", *self.fields)
        }
        parts = {"text": rest - sum(parts.values()), **parts}
        for column, source in self.sources.items():
            votes = self.calibrator.vote_weight * vote_mean({column: source}, rows, rest.shape[1])
            name = column if column.startswith("rule_") else "text"
            parts[name] = parts.get(name, 0) + votes
        contrast = floats(meant / meant.sum(1, keepdims=True).clip(1) - 1 / meant.shape[1])
        lifts = torch.stack([(part * contrast).sum(1) for part in parts.values()]).clamp(min=0)
        shares = dict(zip(parts, array(lifts / lifts.sum(0).clamp(min=1e-9)), strict=True))
        if "claim" in rows:
            claimed = meant[np.arange(len(rows)), array(votes_of(rows, "claim"))]
            own = rows["claim_q"].fill_null(0).to_numpy() * claimed
            shares = {name: share * (1 - own) for name, share in shares.items()} | {"feedback": own}
        pairs = rows.select("group").with_row_index().join(self.memory.tallies, on="group")
        row, vote, answers = pairs["index", "vote", "answers"].to_numpy().T
        counts = np.zeros((2, len(rows)), np.int64)
        np.add.at(counts, (1 - meant[row, vote], row), answers)
        return Grounds(shares, *counts)

    def familiarity(self, groups: pl.Series) -> pl.DataFrame:
        facts = self.memory.about(groups).select("known", "answers", by_wording="contested")
        return facts.fill_null(strategy="zero")

    def amount_key(self, amount: float | None) -> Hashable:
        return None if amount is None or math.isnan(amount) else (amount < 0, magnitude(amount))

    def scores(
        self, kinds: pl.DataFrame, rows: pl.DataFrame, pool: Pool | None
    ) -> Iterator[tuple[pl.DataFrame, Tensor]]:
        """Runs of the `kinds` of row, with what is remembered of them, and their scores less votes.

        `rows` have a text for each group that the pool has not encoded.
        """
        groups = kinds["group"].unique(maintain_order=True)
        by_text = self._by_text(self._expansion, groups, rows, pool)
        place = indices(places_of(kinds["group"], groups))
        lacking = kinds.filter(pl.any_horizontal(False, pl.col(self.fields).is_null()))["group"]
        if len(lacking := lacking.unique(maintain_order=True)):
            imputed = self._by_text(self._imputing, lacking, rows, pool)
            imputed = imputed.unflatten(1, self.imputation.shape[1:])
        kinds = self.memory.recall(kinds)
        for start in range(0, max(len(kinds), 1), _ROWS_AT_ONCE):
            part = kinds.slice(start, _ROWS_AT_ONCE)
            scores = by_text[place[start : start + _ROWS_AT_ONCE]]
            scores += self.table.at(part, self.kernel.weights, self.space.reader)
            if len(lacking):
                missing = floats(part.select(pl.col(self.fields).is_null()))[:, None]
                own = indices(places_of(part["group"], lacking).fill_null(0))
                scores += (missing @ imputed[own])[:, 0]
            yield part, scores

    def probabilities(self, rows: pl.DataFrame, scores: Tensor, sources: Sources) -> Tensor:
        """Rows x classes, for a run of `scores` and the votes of these sources."""
        votes = vote_mean(sources, rows, len(self.classes))
        beliefs = self.calibrator.probabilities(scores[:, :-1], votes, traits_of(rows))
        if "claim" not in rows:
            return beliefs
        claimed = one_hot(votes_of(rows, "claim"), len(self.classes))
        return beliefs.lerp(claimed, floats(rows["claim_q"].fill_null(0))[:, None])

    def unclear(self, rows: pl.DataFrame, scores: Tensor) -> Tensor:
        """What was said about the group itself, or else the chance of "cannot tell" as a class."""
        own, near = floats(rows["unclear"]), scores[:, -1] > 0
        if not near.any():
            return own.nan_to_num()
        votes = pad(vote_mean(self.sources, rows, len(self.classes)), (0, 1))
        chance = self.calibrator.logits(scores, votes, traits_of(rows)).softmax(1)[:, -1]
        return torch.where(own.isnan(), chance * near, own)

    def expects(self, rows: pl.DataFrame, column: str, meant: NDArray[np.bool_]) -> Expectation:
        """The label that the group had before fits. Another fits as far as the model agrees."""
        facts = self.memory.recall(rows.select("group", "text"))
        before = facts[column].fill_null(ABSTAINED).to_numpy()
        familiar = (before != ABSTAINED) | facts["unclear"].is_not_null().to_numpy()
        repeated = (before != ABSTAINED) & meant[np.arange(len(rows)), before]
        fit = repeated.astype(np.float32)
        if (new := familiar & ~repeated).any():
            fit[new] = (self.predict(rows.filter(new)) * meant[new]).sum(1)
        labelled = self.memory.groups.select(column, "rows").filter(pl.col(column) != ABSTAINED)
        given = np.bincount(
            labelled[column].to_numpy(), labelled["rows"].to_numpy(), meant.shape[1]
        )
        given = given + given.mean() / 2 + 1  # A rare label is no proof by itself.
        reliability = familiar * float(self.sources[column].accuracy)
        return Expectation(fit, reliability, meant @ given / given.sum())

    def settled(self, rows: pl.DataFrame, snapshot: Snapshot) -> pl.DataFrame:
        crowd = self.crowd(snapshot)
        given = crowd.labels.filter("by_person").select("item", "class_id", "confidence")
        unclassifiable = crowd.passed.filter("unclassifiable").select("item", confidence=1.0)
        said = pl.concat([given, unclassifiable], how="diagonal")
        said = said.with_columns(source=pl.lit("person", SOURCE))
        if self.feedback is None:
            return said
        claimed = self.feedback.items.join(said, on="item", how="anti").with_columns(
            pl.col("class_id").replace(snapshot.merged), source=pl.lit("model", SOURCE)
        )
        return pl.concat([said, claimed])

    def crowd(self, snapshot: Snapshot) -> people.Crowd:
        """Kept while the answers stay the same, since every search and export asks for it."""
        key = snapshot.classes, snapshot.annotators, snapshot.answers.hash_rows().sum()
        if (crowd := self._crowds.get(key)) is None:
            crowd = people.weigh_answers(snapshot, self.prior if self.knows(snapshot) else None)
            self._crowds.clear()
            self._crowds[key] = crowd
        return crowd

    def knows(self, snapshot: Snapshot) -> bool:
        """False if classes have been added or merged since the fit."""
        return [info.id for info in self.classes] == [info.id for info in snapshot.classes]

    def save(self, folder: Path) -> None:
        names = (name for name in self.__dataclass_fields__ if name != "space")
        write_parts(folder, {name: getattr(self, name) for name in names})

    def wording(self, rows: pl.DataFrame) -> pl.Expr:
        """The exact text is read only where evidence differs within the group, to save work."""
        return pl.when(self.memory.contested(rows["group"])).then("text").alias("text")

    def _runs(
        self, rows: pl.DataFrame, pool: Pool | None = None
    ) -> tuple[NDArray[np.uint32], Iterator[tuple[pl.DataFrame, Tensor]]]:
        """Each row's kind, and the `scores` of the kinds: the rows that the model tells apart."""
        absent = dict.fromkeys(self.fields, pl.String) | {"amount": pl.Float64}
        rows = rows.with_columns(
            pl.lit(None, kind).alias(name) for name, kind in absent.items() if name not in rows
        )
        if "group" not in rows:
            rows = with_groups(rows, named=True)
        given = [column for column in self.sources if column in rows]
        keys = rows.select(
            "group", self.wording(rows), magnitudes(pl.col("amount")), *self.fields, *given
        )
        hashes = keys.hash_rows()
        firsts = hashes.arg_unique()
        kinds = keys[firsts].with_columns(position_of(pl.col(c), self.classes) for c in given)
        return places_of(hashes, hashes[firsts]).to_numpy(), self.scores(kinds, rows, pool)

    def _gain(self, rows: pl.DataFrame, scores: Tensor, column: str) -> Tensor:
        """sum_l P(the source says l) (max_c p(c | l) - p(today's label | l)).

        A source repeats itself, so it adds nothing where its label is remembered.
        """
        before = self.probabilities(rows, scores, self.sources)
        chances = self.sources[column].chances(before, sizes(rows))
        label, gain = before.argmax(1, keepdim=True), before.new_zeros(len(rows))
        for vote in range(len(self.classes)):
            told = rows.with_columns(pl.col(column).fill_null(vote))
            after = self.probabilities(told, scores, self.sources)
            gain += chances[:, vote] * (after.amax(1) - after.gather(1, label)[:, 0])
        return gain

    def _believe(self, rows: pl.DataFrame, scores: Tensor, given: bool) -> Beliefs:
        """The model alone counts the labels that it remembers as its own knowledge."""
        told = array(self.probabilities(rows, scores, self.sources))
        unsure = array(self.unclear(rows, scores))
        if not given:
            return Beliefs(told, told, np.empty((len(rows), 0), np.int64), unsure)
        systems = [column for column in self.sources if column.startswith("rule_")]
        others = {column: self.sources[column] for column in self.sources.keys() - systems}
        votes = rows.select(pl.col(systems).fill_null(-1).cast(pl.Int64)).to_numpy()
        return Beliefs(told, array(self.probabilities(rows, scores, others)), votes, unsure)

    def _by_text(
        self, expansion: Expansion, groups: pl.Series, rows: pl.DataFrame, pool: Pool | None
    ) -> Tensor:
        """A group's values are kept: they take an encoder, or a pass over the whole basis."""

        def compute(groups: pl.Series) -> NDArray[np.float32]:
            values = np.empty((len(groups), expansion.outputs), np.float32)
            for features in self._features(groups.to_frame().with_row_index("place"), rows, pool):
                points = Features.of(features, self.kernel.mix)
                values[features["place"].to_numpy()] = array(expansion.at(points))
            return values

        return floats(self._kept[expansion].get(groups, compute))

    def _features(
        self, wanted: pl.DataFrame, rows: pl.DataFrame, pool: Pool | None
    ) -> Iterator[pl.DataFrame]:
        """Each `group`'s `place` with its features: the pool's, or else computed now."""
        if pool is not None:
            places = wanted["place"].gather(places_of(pool.features["group"], wanted["group"]))
            found = places.is_not_null()
            for start, stop in pairwise([*found.arg_true()[::_GROUPS_AT_ONCE], len(found)]):
                features = pool.features[start:stop].filter(found[start:stop])
                yield features.with_columns(places[start:stop].drop_nulls())
            wanted = wanted.filter(~pl.col("place").is_in(places.implode()))
        if wanted.height:
            firsts = rows.join(wanted, on="group").unique("group").sort("place")
            for part in firsts.iter_slices(_GROUPS_AT_ONCE):
                yield self.space.encode(describe_groups(part)).with_columns(part["place"])

    @cached_property
    def _crowds(self) -> dict[Hashable, people.Crowd]:
        return {}

    @cached_property
    def _kept(self) -> dict[Expansion, GroupCache]:
        return defaultdict(GroupCache)

    @cached_property
    def _expansion(self) -> Expansion:
        basis, mix = Features.of(self.basis, self.kernel.mix), self.kernel.mix
        return Expansion(basis, self.duals, mix, centres=self.centres, quick=self.large_pool)

    @cached_property
    def _imputing(self) -> Expansion:
        basis = Features.of(self.basis.head(len(self.imputation)), self.kernel.mix)
        return Expansion(basis, self.imputation.flatten(1), self.kernel.mix, quick=self.large_pool)
