"""Asking rule systems about rows that are to be labelled, and watching how they answer.

A free rule system is asked about every row. A priced one is asked where its label could change the
model's, the most valuable rows first. Those are mostly new merchants, which say nothing about
whether it still works. So it is also asked about a few known merchants, as a check.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from askless.domain.classes import ClassNames
from askless.domain.groups import with_groups
from askless.errors import UnavailableError
from askless.files.options import Layout
from askless.learning.conduct import Doubt, observe
from askless.learning.method import FIELD_COLUMNS, Model
from askless.learning.snapshot import RuleSystem
from askless.sources.codes import to_class_ids
from askless.sources.direct import DirectSource
from askless.sources.replies import Unanswered
from askless.sources.specs import KeywordRules, RuleSpec

NOT_NEEDED = "not_needed"
LEFT_OUT = "left_out"

_CHECKS_IN_DOUBT = 20  # A call may ask about so many known merchants, to settle a doubt.
_CAUSES = {
    Unanswered.CAP: "its monthly cap on lookups is reached",
    Unanswered.PRIVATE: "they may not leave the bank",
    Unanswered.LATE: "it was too slow",
    Unanswered.FAILED: "it fails on them",
}

Places = NDArray[np.int64]


class Checks:
    """A call about k rows earns sqrt(k) / 4 checks: 4 for 256 rows, and 1 for 4 single ones."""

    def __init__(self) -> None:
        self._earned = 0.0
        self._lock = Lock()

    @property
    def is_due(self) -> bool:
        return self._earned >= 1

    def take(self, asked: int, known_merchants: int) -> int:
        with self._lock:
            self._earned = min(self._earned + math.sqrt(asked) / 4, _CHECKS_IN_DOUBT)
            taken = min(int(self._earned), known_merchants)
            self._earned -= taken
        return taken


def judge_alone(doubt: Doubt, evidence: pl.DataFrame) -> Doubt:
    return doubt.after(float(evidence["change"].sum()))


@dataclass(frozen=True)
class Rules:
    """A rule system, the way to ask it about some `rule_rows`, and the way to judge it."""

    system: RuleSystem
    spec: RuleSpec
    ask: Callable[[pl.DataFrame, Layout | None], pl.DataFrame]  # gives `replies.ANSWERS`
    judge: Callable[[Doubt, pl.DataFrame], Doubt] = judge_alone  # takes `conduct.observe`'s table
    doubt: Doubt = field(default_factory=Doubt)
    optional: bool = False  # While it is down, rows are labelled without it.
    checks: Checks = field(default_factory=Checks)
    reads_numbers: bool = False  # It is local, and a text's digits may change its label.

    @classmethod
    def called_directly(
        cls, system: RuleSystem, spec: RuleSpec, source: DirectSource | None = None
    ) -> "Rules":
        """A language model needs a `source` that knows the classes and what may leave."""
        keywords = spec.keywords if isinstance(spec, KeywordRules) else ()
        numbers = any(one.regex or any(map(str.isnumeric, one.pattern)) for one in keywords)
        return cls(system, spec, (source or DirectSource(spec)).ask, reads_numbers=numbers)

    @property
    def silence(self) -> str:
        """The column of the evidence that says why it gave no answer about a row."""
        return f"unanswered_{self.system.id}"

    def codes(self, rows: pl.DataFrame) -> pl.Series:
        return self.ask(rows, None)["code"]

    def class_ids(self, rows: pl.DataFrame, names: ClassNames) -> pl.Series:
        return self.votes(rows, None, names)[self.system.column]

    def votes(self, rows: pl.DataFrame, layout: Layout | None, names: ClassNames) -> pl.DataFrame:
        """Its column of class ids, and its `silence`."""
        ids = to_class_ids(pl.col("code"), self.spec, names.ids).alias(self.system.column)
        return self.ask(rows, layout).select(ids, pl.col("unanswered").alias(self.silence))


class Consulted(NamedTuple):
    evidence: pl.DataFrame  # the rows as a model takes them, with each rule system's `votes`
    notes: list[str]  # on what was left out
    doubts: dict[int, Doubt]  # by rule system, as they are now


def consult(
    model: Model,
    names: ClassNames,
    sources: Sequence[Rules],
    rows: pl.DataFrame,
    layout: Layout | None = None,
) -> Consulted:
    """The cheapest go first, since their labels may make the others' needless."""
    evidence = with_groups(rows.select("text", "amount", FIELD_COLUMNS), named=True)
    notes, doubts = [], {}
    for rules in sorted(sources, key=lambda one: one.system.price):
        call, name = _Call(model, names, rules, rows, layout, evidence), rules.system.name
        try:
            votes, doubt = call.ask_where_it_pays() if rules.system.price else call.ask_about_all()
        except UnavailableError as error:
            if not rules.optional:
                raise UnavailableError(f"{name!r} could not be asked: {error}") from None
            votes, doubt = None, rules.doubt
            notes.append(f"{name!r} was left out: {error}")
        doubts[rules.system.id] = doubt
        if votes is not None and doubt.suspended:
            notes.append(
                f"{name!r} was left out: its labels no longer fit the merchants that the model "
                "knows."
            )
        if votes is None or doubt.suspended:
            evidence = evidence.with_columns(pl.lit(LEFT_OUT).alias(rules.silence))
            continue
        evidence, reasons = evidence.hstack(votes), set(votes[rules.silence].unique())
        notes += [
            f"The model answered some items without {name!r}: {cause}."
            for reason, cause in _CAUSES.items()
            if reason in reasons
        ]
    return Consulted(evidence, notes, doubts)


@dataclass(frozen=True)
class _Call:
    model: Model
    names: ClassNames
    rules: Rules
    rows: pl.DataFrame
    layout: Layout | None
    evidence: pl.DataFrame

    def ask_about_all(self) -> tuple[pl.DataFrame, Doubt]:
        votes = self.rules.votes(self.rows, self.layout, self.names)
        return votes, self._judged(self.rules.doubt, self.evidence.hstack(votes))

    def ask_where_it_pays(self) -> tuple[pl.DataFrame, Doubt]:
        """A check's label is not used, so that no label depends on which rows were checked."""
        gain = self.model.gain_from(self.evidence, self.rules.system.column)
        wanted = np.argsort(-gain, kind="stable")[: np.count_nonzero(gain)]
        doubt = self.rules.doubt
        known = self._known_merchants((gain == 0) | doubt.suspended)
        if doubt.level:
            doubt, known = self._asked(known[:_CHECKS_IN_DOUBT], doubt)[1], known[:0]
        if doubt.suspended:
            wanted = wanted[:0]
        checks = self.rules.checks.take(len(wanted), len(known))
        votes, doubt = self._asked(np.append(wanted, known[:checks]), doubt)
        if doubt.level and not doubt.suspended:
            doubt = self._asked(known[checks:_CHECKS_IN_DOUBT], doubt)[1]
        places = pl.repeat(None, len(gain), dtype=pl.UInt32, eager=True)
        places = places.scatter(wanted, np.arange(len(wanted)))
        silence = pl.when(places.is_null()).then(pl.lit(NOT_NEEDED)).otherwise(self.rules.silence)
        votes = votes.select(pl.all().gather(places))
        return votes.with_columns(silence.alias(self.rules.silence)), doubt

    def _known_merchants(self, among: NDArray[np.bool_]) -> Places:
        groups = self.evidence["group"]
        firsts = np.flatnonzero(among & groups.is_first_distinct().to_numpy())
        return firsts[self.model.familiarity(groups.gather(firsts))["known"].to_numpy()]

    def _asked(self, places: Places, doubt: Doubt) -> tuple[pl.DataFrame, Doubt]:
        if not len(places):
            schema = {self.rules.system.column: pl.Int64, self.rules.silence: pl.String}
            return pl.DataFrame(schema=schema), doubt
        votes = self.rules.votes(self.rows[places], self.layout, self.names)
        return votes, self._judged(doubt, self.evidence[places].hstack(votes))

    def _judged(self, doubt: Doubt, told: pl.DataFrame) -> Doubt:
        seen = observe(self.model, told, self.rules.system.column, self.names.by_id)
        return self.rules.judge(doubt, seen)
