"""Simulated annotators: each has a price, and workers who err in a stated way."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from askless.domain.classes import ClassInfo
from askless.domain.money import to_millionths
from askless.errors import InvalidInputError
from askless.learning.hashing import hash_items
from askless.learning.plan import PlannedTask
from askless.learning.snapshot import Annotator
from askless.simulation.campaign import Run

SPEC_HELP = (
    "A simulated annotator, NAME:PRICE[:WORKERS]. WORKERS is `expert`, or a list of accuracies "
    "(0.8; 0.8/similar errs towards similar classes), `random` and `constant`. Several workers "
    "make an external vendor. Example: vendor:0.2:0.9,0.7/similar,random"
)
_ROWS_FOR_SIMILARITY = 50_000


@dataclass(frozen=True)
class SimulatedWorker:
    name: str = ""
    accuracy: float = 1.0
    errors: Literal["uniform", "similar", "random", "constant"] = "uniform"


@dataclass(frozen=True)
class SimulatedAnnotator:
    annotator: Annotator
    workers: tuple[SimulatedWorker, ...] = (SimulatedWorker(),)


def parse_annotators(specs: Sequence[str]) -> tuple[SimulatedAnnotator, ...]:
    """Numbered from zero. No spec gives one annotator at a price of 1, who never errs."""
    parsed = tuple(_parse(spec, id_) for id_, spec in enumerate(specs or ["person:1"]))
    names = [simulated.annotator.name for simulated in parsed]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InvalidInputError(f"Two annotators are named {twice[0]!r}. Give each its own name.")
    return parsed


class SimulatedPeople:
    """`answer` and `watch` are `run_campaign`'s `answer` and `on_round`.

    Item i has `truth[i]` (a class id; null draws "cannot tell") and `texts[i]`. What a worker
    says of an item depends on the seed alone, not on when they are asked. A review is a new try.
    """

    def __init__(
        self,
        simulated: Sequence[SimulatedAnnotator],
        truth: pl.Series,
        texts: pl.Series,
        classes: Sequence[ClassInfo],
        seed: int,
    ) -> None:
        self.annotators = tuple(one.annotator for one in simulated)
        self._workers = {one.annotator.id: one.workers for one in simulated}
        self._truth, self._texts, self._seed = truth, texts, seed
        self._ids = [info.id for info in classes]
        self._blocked: set[tuple[int, str | None]] = set()
        self._answered: set[tuple[int, str, int]] = set()

    def watch(self, run: Run) -> None:
        """Like the store, keep tasks from workers who are blocked or have answered the item."""
        self._blocked = {(w.annotator, w.worker) for w in run.plan.findings.workers if w.blocked}
        self._answered = set(run.snapshot.answers.select("annotator", "worker", "item").rows())

    def answer(self, task: PlannedTask) -> tuple[str, str, int | None]:
        workers = self._workers[task.annotator]
        again = task.purpose == "review"
        free = [
            worker
            for worker in workers
            if (task.annotator, worker.name) not in self._blocked
            and (again or (task.annotator, worker.name, task.item) not in self._answered)
        ]
        if not free:
            return workers[0].name, "skip", None
        worker = min(free, key=lambda w: self._draw(task.item, f"turn {task.annotator} {w.name}"))
        self._answered.add((task.annotator, worker.name, task.item))
        said = self._say(worker, task.item, f"{task.annotator} {worker.name}" + " again" * again)
        return worker.name, "cannot_tell" if said is None else "class", said

    def _say(self, worker: SimulatedWorker, item: int, who: str) -> int | None:
        truth: int | None = self._truth[item]
        if worker.errors == "constant":
            return self._ids[0]
        weights = np.ones(len(self._ids))
        if worker.errors != "random":
            if truth is None or len(self._ids) < 2:
                return truth
            if self._draw(item, f"errs {who}") < worker.accuracy:
                return truth
            place = self._ids.index(truth)
            if worker.errors == "similar":
                weights = self._nearness[place].copy()
            weights[place] = 0
        point = self._draw(item, f"says {who}") * weights.sum()
        return self._ids[int(np.searchsorted(weights.cumsum(), point, side="right"))]

    def _draw(self, item: int, use: str) -> float:
        return (int(hash_items([item], self._seed, use)[0]) >> 11) / 2**53

    @cached_property
    def _nearness(self) -> NDArray[np.float64]:
        """Classes x classes: 1 for the class whose texts are most alike, then 1/4, 1/9..."""
        rows = pl.DataFrame({"class_id": self._truth, "word": self._texts})
        words = (
            rows.gather_every(len(rows) // _ROWS_FOR_SIMILARITY + 1)
            .with_columns(pl.col("word").str.to_lowercase().str.extract_all(r"\p{L}+"))
            .explode("word")
            .drop_nulls()
        )
        place = words["class_id"].replace_strict(self._ids, range(len(self._ids))).to_numpy()
        word = words["word"].rank("dense").to_numpy()
        shape = len(self._ids), len(words) + 1
        counts = sparse.csr_array((np.ones(len(words)), (place, word)), shape=shape).log1p()
        weighted = counts * np.log((1 + len(self._ids)) / (1 + (counts > 0).sum(0)))
        overlap = (weighted @ weighted.T).toarray()
        cosine = overlap / np.sqrt(overlap.diagonal() + 1e-9)
        np.fill_diagonal(cosine, -1)
        return 1 / (np.argsort(np.argsort(-cosine, kind="stable")) + 1.0) ** 2


def _parse(spec: str, id_: int) -> SimulatedAnnotator:
    parts = [part.strip() for part in spec.split(":")]
    if len(parts) not in (2, 3) or not parts[0]:
        raise InvalidInputError(f"Cannot read the annotator {spec!r}. {SPEC_HELP}")
    name, price = parts[0], to_millionths(parts[1], f"price of the annotator {parts[0]!r}")
    kinds = [kind.strip() for kind in (parts[2] if len(parts) == 3 else "1").lower().split(",")]
    if kinds == ["expert"]:
        return SimulatedAnnotator(Annotator(id_, name, price, expert=True))
    vendor = len(kinds) > 1
    workers = tuple(
        _parse_worker(kind, f"worker-{number}" if vendor else "")
        for number, kind in enumerate(kinds, 1)
    )
    return SimulatedAnnotator(Annotator(id_, name, price, external=vendor), workers)


def _parse_worker(kind: str, name: str) -> SimulatedWorker:
    if kind == "random":
        return SimulatedWorker(name, errors="random")
    if kind == "constant":
        return SimulatedWorker(name, errors="constant")
    try:
        accuracy = float(kind.removesuffix("/similar"))
    except ValueError:
        raise InvalidInputError(f"Cannot read the worker {kind!r}. {SPEC_HELP}") from None
    if not 0 <= accuracy <= 1:
        raise InvalidInputError(f"A worker's accuracy must be from 0 to 1, not {kind}.")
    return SimulatedWorker(name, accuracy, "similar" if kind.endswith("/similar") else "uniform")
