"""A model with the rule systems that it learned to weigh: what labels new transactions."""

import json
import secrets
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from decimal import Decimal
from numbers import Real
from pathlib import Path
from types import UnionType
from typing import Any

import numpy as np
import polars as pl

from askless.api.predictions import Alternative, Prediction
from askless.domain.classes import ClassNames
from askless.domain.groups import with_groups
from askless.errors import InvalidInputError
from askless.files.fields import pushed_layout
from askless.files.options import Layout, ReadOptions, ReadSummary
from askless.files.outputs import check_output
from askless.files.transactions import read_transactions
from askless.files.writing import with_labels, write_table
from askless.learning.bundle import load_bundle, save_bundle, unpacked
from askless.learning.columns import kinds_of, with_fields
from askless.learning.conduct import Doubt, observe
from askless.learning.labels import UNCLASSIFIABLE, decide
from askless.learning.method import FIELD_COLUMNS, FeatureSpace, Model
from askless.learning.snapshot import RuleSystem
from askless.sources.codes import to_class_ids
from askless.sources.rows import rule_rows
from askless.sources.specs import ColumnRules, RuleSpec, load_rule_spec
from askless.sources.systems import open_rule_system

ROUNDED_CONFIDENCE = pl.col("confidence").cast(pl.Float64).round(4)

_PROJECT_FILE = "project.json"
_ROWS_AT_ONCE = 200_000
_AMOUNT = Real | Decimal | None


def _judge_afresh(evidence: pl.DataFrame) -> Doubt:
    return Doubt().after(float(evidence["change"].sum()))


@dataclass(frozen=True)
class Rules:
    """A rule system, the way to get its codes for some `rule_rows`, and the way to judge them."""

    system: RuleSystem
    spec: RuleSpec
    codes: Callable[[pl.DataFrame], pl.Series]
    judge: Callable[[pl.DataFrame], Doubt] = _judge_afresh  # given `conduct.observe`'s table

    @classmethod
    def called_directly(cls, system: RuleSystem, spec: RuleSpec) -> "Rules":
        caller = open_rule_system(spec)

        def codes(rows: pl.DataFrame) -> pl.Series:
            batches = list(rows.iter_slices(caller.batch_size)) or [rows]
            return pl.concat(caller.look_up(batch, secrets.token_hex(16)) for batch in batches)

        return cls(system, spec, codes)

    def class_ids(self, rows: pl.DataFrame, names: ClassNames) -> pl.Series:
        ids = to_class_ids(pl.col("code"), self.spec, names.ids).alias(self.system.column)
        return self.codes(rows).to_frame("code").select(ids).to_series()


@dataclass(frozen=True)
class Classifier:
    model: Model
    names: ClassNames
    rules: Sequence[Rules] = ()
    left_behind: Sequence[str] = ()  # remote rule systems, which a saved model does not call
    layouts: Sequence[Layout] = ()  # a file is read as the project's own were

    @classmethod
    def load(cls, folder: str | Path) -> "Classifier":
        """Open a model folder, or the archive of one. It needs no network."""
        if Path(folder).is_file():
            folder = unpacked(Path(folder))
        model = load_bundle(Path(folder))
        try:
            saved = json.loads((Path(folder) / _PROJECT_FILE).read_bytes())
        except (OSError, ValueError):
            raise InvalidInputError(f"{folder} has no readable {_PROJECT_FILE}.") from None
        rules = [
            Rules.called_directly(RuleSystem(**entry["system"]), load_rule_spec(entry["spec"]))
            for entry in saved["rules"]
        ]
        names = ClassNames({int(i): name for i, name in saved["names"].items()}, saved["ids"])
        layouts = [Layout.model_validate(layout) for layout in saved.get("layouts", ())]
        return cls(model, names, rules, saved["left_behind"], layouts)

    def save(self, folder: Path, method: str, space: FeatureSpace) -> None:
        """A remote rule system stays behind: its address and secrets are not the model's."""
        save_bundle(folder, method, space, self.model)
        saved = {
            "names": self.names.by_id,
            "ids": self.names.ids,
            "rules": [
                {"system": asdict(rules.system), "spec": rules.spec.model_dump(mode="json")}
                for rules in self.rules
                if not rules.spec.is_remote
            ],
            "left_behind": [rules.system.name for rules in self.rules if rules.spec.is_remote],
            "layouts": [layout.model_dump(mode="json") for layout in self.layouts],
        }
        (folder / _PROJECT_FILE).write_text(json.dumps(saved), encoding="utf-8")

    def alone(self) -> "Classifier":
        """The model without the rule systems."""
        return replace(self, rules=(), left_behind=())

    def predict(
        self,
        texts: Sequence[str],
        amounts: Sequence[float | None] | None = None,
        *,
        columns: Mapping[str, Sequence[str | int | None]] | None = None,
        alternatives: int = 2,
    ) -> list[Prediction]:
        """Label some texts. Amounts are signed as in the imported files.

        `columns` are further ones by name, such as `mcc`, with a value for each text.
        """
        texts = _listed(texts, str, "text")
        numbers = [None] * len(texts) if amounts is None else _listed(amounts, _AMOUNT, "amount")
        if len(numbers) != len(texts):
            raise InvalidInputError("Give as many amounts as texts, or none.")
        given = {"text": texts, "amount": [None if n is None else float(n) for n in numbers]}
        items = pl.DataFrame(given, {"text": pl.String, "amount": pl.Float64}).fill_nan(None)
        items = items.with_columns(id=pl.lit(None, pl.String), date=pl.lit(None, pl.Date))
        original = pl.DataFrame([items["text"], *_columns(columns or {}, len(texts))])
        evidence, notes = self.consult(self.rows(items, original, pushed_layout(original.columns)))
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return self.predict_rows(evidence, alternatives)

    def rows(self, items: pl.DataFrame, original: pl.DataFrame, layout: Layout) -> pl.DataFrame:
        """What the rule systems and the model read of some items, and of their file's columns."""
        columns = dict.fromkeys(column for rules in self.rules for column in rules.spec.columns)
        rows = rule_rows(items, original, columns)
        if not self.model.fields:
            return rows
        return with_fields(rows, original.lazy(), layout, kinds_of(self.model.fields))

    def consult(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
        """Some `rows` with their groups and rule labels, and a note on each system left out."""
        evidence, notes = with_groups(rows.select("text", "amount", FIELD_COLUMNS), named=True), []
        for rules in self.rules:
            told = evidence.with_columns(rules.class_ids(rows, self.names))
            if rules.judge(
                observe(self.model, told, rules.system.column, self.names.by_id)
            ).suspended:
                notes.append(
                    f"{rules.system.name!r} was left out: its labels no longer fit the merchants "
                    "that the model knows."
                )
            else:
                evidence = told
        return evidence, notes

    def predict_rows(self, evidence: pl.DataFrame, alternatives: int) -> list[Prediction]:
        """For rows from `consult`, or with `text` and `amount` alone."""
        if evidence.is_empty():
            return []
        predictions = []
        for row in self._decide(evidence, alternatives).iter_rows(named=True):
            rest = [
                Alternative(label=label, confidence=row[f"confidence_{rank}"])
                for rank in range(1, alternatives + 1)
                if (label := row[f"label_{rank}"])
            ]
            predictions.append(
                Prediction(
                    label=row["label"],
                    confidence=row["confidence"],
                    source=row["source"],
                    alternatives=rest,
                )
            )
        return predictions

    def label_file(
        self, path: Path, options: ReadOptions, out: Path, *, name: str | None = None
    ) -> ReadSummary:
        """Write the file's rows with their labels. The summary's notes say what was not used."""
        check_output(out)
        read = read_transactions(path, options, name=name, layouts=self.layouts)
        evidence, notes = self.consult(self.rows(read.items, read.original, read.layout))
        labels = self.label_rows(evidence)
        write_table(
            with_labels(read.original.lazy(), labels.lazy()),
            out,
            amounts=read.summary.amount_columns(),
        )
        unused = [
            f"{name!r} is remote, and a saved model works offline" for name in self.left_behind
        ]
        unused += [
            f"the file has no column {rules.spec.column!r}"
            for rules in self.rules
            if isinstance(rules.spec, ColumnRules) and rules.spec.column not in read.original
        ]
        notes += [f"A rule system was not used: {cause}." for cause in unused]
        if lacking := kinds_of(name for name in self.model.fields if name not in evidence):
            notes.append(f"The file has no {', '.join(lacking)}: the model went by the rest.")
        return read.summary.model_copy(update={"notes": read.summary.notes + notes})

    def label_rows(self, evidence: pl.DataFrame) -> pl.DataFrame:
        """`predicted_label`, `confidence` and `source` for any number of rows from `consult`."""
        evidence = evidence.with_row_index("row")
        if len(evidence) > _ROWS_AT_ONCE:  # Keep each group in one part, to be encoded once.
            evidence = evidence.sort("group")
        parts = [
            self._decide(part).with_columns(part["row"])
            for part in evidence.iter_slices(_ROWS_AT_ONCE)
        ]
        labels = pl.concat(parts).sort("row")
        return labels.select(
            pl.col("label").alias("predicted_label"),
            ROUNDED_CONFIDENCE,
            pl.col("source").cast(pl.String),
        )

    def _decide(self, evidence: pl.DataFrame, alternatives: int = 0) -> pl.DataFrame:
        names = [self.names.by_id[info.id] for info in self.model.classes]
        labels = decide(self.model, evidence, names, alternatives=alternatives)
        return labels.with_columns(pl.col("label").fill_null(UNCLASSIFIABLE))


def _columns(columns: Mapping[str, object], count: int) -> Iterator[pl.Series]:
    for name, given in columns.items():
        values = _listed(given, str | _AMOUNT, f"{name} value")
        if len(values) != count or name == "text":
            raise InvalidInputError(
                f"{name!r} must be a further column, with a value for each text."
            )
        # NaN is how a table of numbers says that a value is missing.
        yield pl.Series(name, [None if v is None or v != v else str(v) for v in values], pl.String)


def _listed(given: object, kind: type | UnionType, noun: str) -> list[Any]:
    """The entries of a list, an array or a column. A table is refused: its rows hold the label."""
    entries = np.asarray(given).tolist() if hasattr(given, "__array__") else given
    if not isinstance(entries, Sequence) or isinstance(entries, str | bytes):
        raise InvalidInputError(f"Give a list of {noun}s, not a {type(given).__name__}.")
    for place, entry in enumerate(entries):
        if not isinstance(entry, kind) or isinstance(entry, bool):
            raise InvalidInputError(
                f"Give a list or one column of {noun}s: entry {place} of this "
                f"{type(given).__name__} is of type {type(entry).__name__}."
            )
    return list(entries)
