"""A model with the rule systems that it learned to weigh: what labels rows outside the pool.

rows     what rule systems and model read of some items
consult  asks the rule systems, and gives the evidence
decide   `labels.decide` on that evidence, and experts' corrections on top
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from askless.api.predictions import Prediction
from askless.domain.classes import UNCLASSIFIABLE, ClassNames
from askless.domain.groups import LONG_NUMBER
from askless.files.options import Layout
from askless.files.transactions import Transactions
from askless.learning import labels
from askless.learning.columns import kinds_of, with_fields
from askless.learning.conduct import Doubt
from askless.learning.consulting import Consulted, Rules, consult
from askless.learning.corrections import Corrections
from askless.learning.explaining import explain
from askless.learning.method import Model
from askless.learning.snapshot import RuleSystem
from askless.sources.rows import rule_rows
from askless.sources.specs import ColumnRules


@dataclass(frozen=True, eq=False)
class Labeller:
    model: Model
    names: ClassNames
    rules: Sequence[Rules] = ()
    left_behind: Sequence[str] = ()  # remote rule systems, which a saved model does not call
    layouts: Sequence[Layout] = ()  # a file is read as the project's own were
    unasked: Sequence[RuleSystem] = ()  # the others that the model learned from
    corrections: Corrections = field(default_factory=Corrections)

    def alone(self) -> Self:
        """The model without the rule systems and the corrections."""
        unasked = [*self.unasked, *(rules.system for rules in self.rules)]
        return replace(self, rules=(), left_behind=(), unasked=unasked, corrections=Corrections())

    def doubting(self, doubts: Mapping[int, Doubt]) -> Self:
        """Go on from the doubts with which a `consult` ended."""
        return replace(self, rules=[replace(r, doubt=doubts[r.system.id]) for r in self.rules])

    @cached_property
    def class_ids(self) -> list[int]:
        """What each of the model's classes is now."""
        return labels.current_ids((info.id for info in self.model.classes), self.names)

    def rows(self, items: pl.DataFrame, original: pl.DataFrame, layout: Layout) -> pl.DataFrame:
        """What the rule systems and the model read of some items, and of their file's columns."""
        columns = dict.fromkeys(column for rules in self.rules for column in rules.spec.columns)
        whole = any(rules.spec.reads_whole_row for rules in self.rules)
        rows = rule_rows(items, original, original.columns if whole else columns)
        if not self.model.fields:
            return rows
        return with_fields(rows, original.lazy(), layout, kinds_of(self.model.fields))

    def consult(self, rows: pl.DataFrame, layout: Layout | None = None) -> Consulted:
        """`layout` is that of the rows' file, if they come from one."""
        return consult(self.model, self.names, self.rules, rows, layout)

    def decide(
        self, evidence: pl.DataFrame, alternatives: int = 0, *, with_chances: bool = False
    ) -> pl.DataFrame:
        """`labels.decide`'s columns, with the label as `class_id`, and `corrected_item`."""
        parents = [self.names.parents[one] for one in self.class_ids if self.names.parents]
        decided = labels.decide(
            self.model,
            evidence,
            self.class_ids,
            alternatives=alternatives,
            parents=parents,
            with_chances=with_chances,
        ).rename({"label": "class_id"})
        return self.corrections.applied(evidence, decided)

    def label_rows(self, evidence: pl.DataFrame) -> pl.DataFrame:
        """The export's columns, for the evidence from `consult`."""
        return self.as_exported(self.decide(evidence))

    def as_exported(self, decided: pl.DataFrame) -> pl.DataFrame:
        return labels.delivered(decided, self.names).with_columns(pl.col("source").cast(pl.String))

    def label_read(self, read: Transactions) -> tuple[pl.DataFrame, pl.DataFrame, list[str]]:
        """The evidence, the labels, and notes on what was not used."""
        rows = self.rows(read.items, read.original, read.layout)
        evidence, notes, _ = self.consult(rows, read.layout)
        notes += self.unused(read.original.columns, evidence.columns)
        return evidence, self.label_rows(evidence), notes

    def unused(self, columns: Collection[str], fields: Collection[str]) -> list[str]:
        """Notes on what cannot help with a file of these columns, which give these fields."""
        causes = [
            f"{name!r} is remote, and a saved model works offline" for name in self.left_behind
        ]
        causes += [
            f"the file has no column {rules.spec.column!r}"
            for rules in self.rules
            if isinstance(rules.spec, ColumnRules) and rules.spec.column not in columns
        ]
        notes = [f"A rule system was not used: {cause}." for cause in causes]
        if lacking := kinds_of(name for name in self.model.fields if name not in fields):
            notes.append(f"The file has no {', '.join(lacking)}: the model went by the rest.")
        return notes

    def predict_rows(
        self, evidence: pl.DataFrame, alternatives: int, *, explained: bool = False
    ) -> list[Prediction]:
        """For the evidence from `consult`, or rows with `text` and `amount` alone."""
        if evidence.is_empty():
            return []
        decided = self.decide(evidence, alternatives)
        described = self.describe(evidence, decided, alternatives, explained=explained)
        return list(map(Prediction.model_validate, described))

    def describe(
        self, evidence: pl.DataFrame, decided: pl.DataFrame, alternatives: int, *, explained: bool
    ) -> list[dict[str, Any]]:
        """The fields of a `Prediction` for each row, but for its id."""
        ranks = [(f"label_{rank}", f"confidence_{rank}") for rank in range(1, alternatives + 1)]
        predictions = [self._described(row, ranks) for row in decided.iter_rows(named=True)]
        if explained:
            about = (self.model, self.names, self.rules, self.unasked)
            reasons = explain(*about, evidence, decided["class_id"])
            for prediction, explanation in zip(predictions, reasons, strict=True):
                prediction["explanation"] = explanation
        return predictions

    def ignores_numbers(self, evidence: pl.DataFrame) -> pl.Series:
        """Which rows would get the same label with other digits in their long numbers.

        A remote rule system, where one is asked, may answer by anything.
        """
        if any(rules.reads_numbers for rules in self.rules):
            return pl.repeat(False, len(evidence), eager=True)
        reads = self.model.familiarity(evidence["group"])["by_wording"]
        reads |= evidence["name"].str.contains(LONG_NUMBER.pattern)
        return ~(reads | self.corrections.near(evidence["group"]))

    def chances(self, evidence: pl.DataFrame, class_ids: Sequence[int]) -> np.ndarray:
        """Rows x `class_ids`, each row adding up to 1."""
        decided = self.decide(evidence, with_chances=True)
        fitted = np.equal.outer(list(dict.fromkeys(self.class_ids)), class_ids)
        chances = decided["chances"].to_numpy().astype(np.float64) @ fitted
        chances[chances.sum(1) == 0] = fitted.any(0)  # The model has nothing to go by.
        corrected = (decided["source"] == "person").to_numpy()
        chances[corrected] = np.equal.outer(decided["class_id"].to_numpy()[corrected], class_ids)
        return chances / chances.sum(1, keepdims=True)

    def _described(self, row: dict[str, Any], ranks: list[tuple[str, str]]) -> dict[str, Any]:
        names, parents, class_id = self.names.by_id, self.names.parents, row["class_id"]
        rest = () if row["source"] == "person" else ranks
        return {
            "label": names.get(class_id, UNCLASSIFIABLE),
            "confidence": row["confidence"],
            "source": row["source"],
            "alternatives": [
                {"label": names[row[label]], "confidence": row[confidence]}
                for label, confidence in rest
                if row[label] is not None
            ],
            "parent": parents.get(class_id, UNCLASSIFIABLE) if parents else None,
            "parent_confidence": row.get("parent_confidence"),
            "corrected_item": row.get("corrected_item"),
            "explanation": None,
        }
