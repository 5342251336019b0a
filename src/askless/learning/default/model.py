"""A fitted model: beliefs about any rows, and its files."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file, save_file
from torch import Tensor

from askless.domain.classes import ClassInfo
from askless.domain.frames import places_of
from askless.domain.groups import describe_groups, with_groups
from askless.errors import InvalidInputError
from askless.learning import people
from askless.learning.default.blend import Blend, Clues
from askless.learning.default.cells import cells_of
from askless.learning.default.evidence import ABSTAINED, with_group_facts
from askless.learning.default.kernel import Expansion, Features, Mix
from askless.learning.default.repeats import Repeats
from askless.learning.default.space import Space
from askless.learning.default.tensors import array, floats, indices
from askless.learning.device import device
from askless.learning.method import SOURCE, Beliefs, Expectation, FeatureSpace, Pool
from askless.learning.snapshot import Snapshot

VERSION = 2
_BARELY_TRIED = 100  # answers that its labels have met
_SOUND = 0.5
_GROUPS_AT_ONCE = 8192
_CELLS_AT_ONCE = 20_000
_FRAMES = ("basis", "known", "answers", "prior")


@dataclass(frozen=True)
class RuleMerit:
    share: float = 0.0  # of the model's doubt, removed by a lookup
    accuracy: float = 0.0  # where the rule system gives a label


@dataclass(frozen=True)
class Fitted:
    """The regressions' columns are: each class by all evidence, each class by people's answers
    alone, and "cannot tell".
    """

    classes: tuple[ClassInfo, ...]
    space: Space
    mix: Mix
    basis: pl.DataFrame  # features: the classes' own (no group), answered groups, then the rest
    answer_noise: Tensor  # for the head of the basis that people's answers make
    duals: Tensor
    left_out: Tensor
    blend: Blend
    repeats: Repeats
    known: pl.DataFrame  # `group`, `rows`, `unclear` and each rule system's label
    answers: pl.DataFrame  # `item`, `group`, `variant`, `size`, `belief`, `doubt`, rule labels
    merits: dict[str, RuleMerit]  # by rule column
    large_pool: bool
    prior: pl.DataFrame | None  # the beliefs against which people's answers were weighed

    @property
    def rule_columns(self) -> list[str]:
        return list(self.merits)

    def predict(self, rows: pl.DataFrame) -> NDArray[np.float32]:
        kind_of_row, runs = self.beliefs(rows)
        return np.concatenate([run.probabilities for run in runs])[kind_of_row]

    def beliefs(
        self, rows: pl.DataFrame, pool: Pool | None = None
    ) -> tuple[NDArray[np.uint32], Iterator[Beliefs]]:
        if "amount" not in rows:
            rows = rows.with_columns(amount=pl.lit(None, pl.Float64))
        if "group" not in rows:
            rows = with_groups(rows, named=True)
        cells = cells_of(self, rows, pool)
        scores = self.scores(cells.table["group"].unique(maintain_order=True), rows, pool)
        table = with_group_facts(cells.table, self.known)
        place = indices(table["group"].rle_id())
        with_rules = any(column in rows for column in self.rule_columns)
        starts = range(0, max(table.height, 1), _CELLS_AT_ONCE)
        runs = (slice(start, start + _CELLS_AT_ONCE) for start in starts)
        return cells.of_rows, (self._believe(table[r], scores[place[r]], with_rules) for r in runs)

    def expects(self, rows: pl.DataFrame, column: str, meant: NDArray[np.bool_]) -> Expectation:
        """The label that the group had before fits. Another fits as far as the model agrees."""
        facts = with_group_facts(rows.select("group"), self.known)
        before = facts[column].fill_null(ABSTAINED).to_numpy()
        familiar = (before != ABSTAINED) | facts["unclear"].is_not_null().to_numpy()
        repeated = (before != ABSTAINED) & meant[np.arange(len(rows)), before]
        fit = repeated.astype(np.float32)
        if (new := familiar & ~repeated).any():
            fit[new] = (self.predict(rows.filter(new)) * meant[new]).sum(1)
        skill, classes = float(self.blend.skill[self.rule_columns.index(column)]), meant.shape[1]
        labelled = self.known.select(column, "rows").filter(pl.col(column) != ABSTAINED)
        given = np.bincount(labelled[column].to_numpy(), labelled["rows"].to_numpy(), classes)
        given = given + given.mean() / 2 + 1  # A rare label is no proof by itself.
        return Expectation(
            fit, familiar * (skill + (1 - skill) / classes), meant @ given / given.sum()
        )

    def settled(self, rows: pl.DataFrame, snapshot: Snapshot) -> pl.DataFrame:
        crowd = self.crowd(snapshot)
        given = crowd.labels.filter("by_person").select("item", "class_id", "confidence")
        unclassifiable = crowd.passed.filter("unclassifiable").select("item", confidence=1.0)
        said = pl.concat([given, unclassifiable], how="diagonal")
        return said.with_columns(source=pl.lit("person", SOURCE))

    def crowd(self, snapshot: Snapshot) -> people.Crowd:
        return people.weigh_answers(snapshot, self.prior if self.knows(snapshot) else None)

    def knows(self, snapshot: Snapshot) -> bool:
        """False if classes have been added or merged since the fit."""
        return [info.id for info in self.classes] == [info.id for info in snapshot.classes]

    def scores(self, groups: pl.Series, rows: pl.DataFrame, pool: Pool | None) -> Tensor:
        """The regressions at each group. A group in the basis is scored without its own target."""
        scores = self.duals.new_empty(len(groups), self.duals.shape[1])
        in_basis = places_of(groups, self.basis["group"])
        scores[indices(in_basis.is_not_null().arg_true())] = self.left_out[
            indices(in_basis.drop_nulls())
        ]
        wanted = groups.to_frame().with_row_index("place").filter(in_basis.is_null())
        for features in self._features(wanted, rows, pool):
            scores[indices(features["place"])] = self._expansion.at(Features.of(features, self.mix))
        return scores

    def clues(self, table: pl.DataFrame, scores: Tensor) -> Clues:
        return clues_of(table, scores[:, :-1].unflatten(1, (2, -1)), self.rule_columns)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        tensors = {name: getattr(self, name) for name in ("answer_noise", "duals", "left_out")}
        tensors |= vars(self.blend)
        save_file(
            {k: v.contiguous().clone() for k, v in tensors.items()}, folder / "fitted.safetensors"
        )
        for name in _FRAMES:
            (folder / f"{name}.parquet").unlink(missing_ok=True)
            if (frame := getattr(self, name)) is not None:
                frame.write_parquet(folder / f"{name}.parquet", compression="lz4")
        facts = {
            "version": VERSION,
            "classes": [asdict(info) for info in self.classes],
            "mix": asdict(self.mix),
            "repeats": asdict(self.repeats),
            "merits": {column: asdict(merit) for column, merit in self.merits.items()},
            "large_pool": self.large_pool,
            "frames": [name for name in _FRAMES if getattr(self, name) is not None],
        }
        (folder / "fitted.json").write_text(json.dumps(facts), encoding="utf-8")

    def _believe(self, table: pl.DataFrame, scores: Tensor, with_rules: bool) -> Beliefs:
        """The model alone counts the rule labels that it remembers as its own knowledge."""

        def probabilities(blend: Blend, clues: Clues, cells: pl.DataFrame) -> NDArray[np.float32]:
            beliefs = self.repeats.update(blend.beliefs(clues), cells, self.answers)
            return array(self.repeats.temper(beliefs))

        unsure = array(unclear(table, scores))
        if not with_rules:
            alone = probabilities(self.blend, self.clues(table, scores), table)
            return Beliefs(alone, alone, np.empty((table.height, 0), np.int64), unsure)
        clues = self.clues(self._seniors_first(table), scores)
        silent = replace(clues, votes=torch.full_like(clues.votes, -1))
        return Beliefs(
            probabilities(self.blend.deferring(), clues, table),
            probabilities(self.blend, silent, table.drop(self.rule_columns)),
            array(clues.votes),
            unsure,
        )

    def _seniors_first(self, table: pl.DataFrame) -> pl.DataFrame:
        """A rule system that had only its trial does not contradict a sound one that had more.

        A trial meets heavy groups, on which every rule system looks good.
        """
        met = {column: self.answers[column].count() for column in self.rule_columns}
        skills = zip(self.rule_columns, self.blend.skill.tolist(), strict=True)
        sound = [column for column, skill in skills if skill > _SOUND]
        for junior in (column for column in met if met[column] <= _BARELY_TRIED):
            for senior in (column for column in sound if met[column] > met[junior]):
                contradicts = (pl.col(senior) >= 0) & (pl.col(senior) != pl.col(junior))
                label = pl.when(contradicts).then(None).otherwise(junior).alias(junior)
                table = table.with_columns(label)
        return table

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
    def _expansion(self) -> Expansion:
        basis = Features.of(self.basis, self.mix)
        return Expansion(basis, self.duals, self.mix, quick=self.large_pool)


def clues_of(table: pl.DataFrame, scores: Tensor, rule_columns: list[str]) -> Clues:
    votes = [indices(table[column].fill_null(-1)) for column in rule_columns]
    none = torch.zeros(table.height, 0, dtype=torch.int64, device=device())
    log_rows = floats(table["rows"].fill_null(1)).log()
    return Clues(scores, torch.stack(votes, 1) if votes else none, log_rows)


def unclear(table: pl.DataFrame, scores: Tensor) -> Tensor:
    """What was said about the group itself, or else what its neighbours suggest."""
    own = floats(table["unclear"])
    return torch.where(own.isnan(), scores[:, -1].clamp(0, 1), own)


def load_model(folder: Path, space: FeatureSpace) -> Fitted:
    facts = json.loads((folder / "fitted.json").read_bytes())
    if facts["version"] > VERSION:
        raise InvalidInputError("This model was written by a newer askless. Upgrade to use it.")
    if facts["version"] < VERSION:
        raise InvalidInputError("This model is older than askless's first release. Fit it again.")
    tensors = load_file(folder / "fitted.safetensors", device=str(device()))
    frames = {n: pl.read_parquet(folder / f"{n}.parquet", glob=False) for n in facts["frames"]}
    return Fitted(
        classes=tuple(ClassInfo(**info) for info in facts["classes"]),
        space=cast(Space, space),
        mix=Mix(**facts["mix"]),
        basis=frames["basis"],
        answer_noise=tensors["answer_noise"],
        duals=tensors["duals"],
        left_out=tensors["left_out"],
        blend=Blend(*(tensors[field.name] for field in fields(Blend))),
        repeats=Repeats(**facts["repeats"]),
        known=frames["known"],
        answers=frames["answers"],
        merits={column: RuleMerit(**merit) for column, merit in facts["merits"].items()},
        large_pool=facts["large_pool"],
        prior=frames.get("prior"),
    )
