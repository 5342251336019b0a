"""A model with the rule systems that it learned to weigh: what labels new transactions."""

import json
import secrets
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from askless.api.predictions import Alternative, Prediction
from askless.classes import ClassNames
from askless.errors import InvalidInputError
from askless.files.options import ReadOptions, ReadSummary
from askless.files.transactions import read_transactions
from askless.files.writing import with_labels, write_table
from askless.frames import named
from askless.learning.bundle import load_bundle, save_bundle
from askless.learning.groups import with_groups
from askless.learning.method import FeatureSpace, Model
from askless.learning.snapshot import RuleSystem
from askless.outputs import check_output
from askless.rules.codes import to_class_ids
from askless.rules.specs import ColumnRules, RuleSpec, load_rule_spec
from askless.rules.systems import open_rule_system
from askless.stored.rows import rule_rows

ROUNDED_CONFIDENCE = pl.col("confidence").cast(pl.Float64).round(4)

_PROJECT_FILE = "project.json"
_ROWS_AT_ONCE = 200_000


@dataclass(frozen=True)
class Rules:
    """A rule system, and the way to get its codes for some `rule_rows`."""

    system: RuleSystem
    spec: RuleSpec
    codes: Callable[[pl.DataFrame], pl.Series]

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

    @classmethod
    def load(cls, folder: str | Path) -> "Classifier":
        """Open a model folder. It needs no network."""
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
        return cls(model, names, rules, saved["left_behind"])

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
        alternatives: int = 2,
    ) -> list[Prediction]:
        """Label some texts. Amounts, signed as in the imported files, tell credits from debits."""
        if isinstance(texts, str) or (amounts is not None and len(amounts) != len(texts)):
            raise InvalidInputError("Give a list of texts and, if any, as many amounts.")
        given = {"text": texts, "amount": [None] * len(texts) if amounts is None else amounts}
        items = pl.DataFrame(given, {"text": pl.String, "amount": pl.Float64}, strict=False)
        items = items.with_columns(id=pl.lit(None, pl.String), date=pl.lit(None, pl.Date))
        return self.predict_rows(rule_rows(items, pl.DataFrame(), ()), alternatives)

    def predict_rows(self, rows: pl.DataFrame, alternatives: int) -> list[Prediction]:
        if rows.is_empty():
            return []
        evidence = self._with_rule_labels(rows)
        labels, probabilities = self._probabilities(evidence)
        ranked = np.argsort(-probabilities, axis=1, kind="stable")[:, : alternatives + 1]
        sources = self._sources(evidence, labels.gather(ranked[:, 0]))
        names = labels.to_list()
        predictions = []
        for order, row, source in zip(ranked, probabilities, sources, strict=True):
            best, *rest = (Alternative(label=names[i], confidence=row[i]) for i in order)
            predictions.append(Prediction(**dict(best), source=source, alternatives=rest))
        return predictions

    def label_file(
        self, path: Path, options: ReadOptions, out: Path, *, name: str | None = None
    ) -> ReadSummary:
        """Write the file's rows with their labels. The summary's notes say what was not used."""
        check_output(out)
        read = read_transactions(path, options, name=name)
        columns = [column for rules in self.rules for column in rules.spec.columns]
        labels = self.label_rows(rule_rows(read.items, read.original, dict.fromkeys(columns)))
        write_table(with_labels(read.original.lazy(), labels.lazy()), out)
        unused = [
            f"{name!r} is remote, and a saved model works offline" for name in self.left_behind
        ]
        unused += [
            f"the file has no column {rules.spec.column!r}"
            for rules in self.rules
            if isinstance(rules.spec, ColumnRules) and rules.spec.column not in read.original
        ]
        notes = [f"A rule system was not used: {cause}." for cause in unused]
        return read.summary.model_copy(update={"notes": read.summary.notes + notes})

    def label_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        """`predicted_label`, `confidence` and `source` for any number of `rule_rows`."""
        evidence = self._with_rule_labels(rows).with_row_index("row")
        if len(evidence) > _ROWS_AT_ONCE:  # Keep each group in one part, to be encoded once.
            evidence = with_groups(evidence).sort("group")
        parts = []
        for part in evidence.iter_slices(_ROWS_AT_ONCE):
            labels, probabilities = self._probabilities(part)
            best = labels.gather(probabilities.argmax(axis=1))
            parts.append(
                part.select(
                    "row",
                    predicted_label=best,
                    confidence=probabilities.max(axis=1),
                    source=self._sources(part, best),
                )
            )
        return pl.concat(parts).sort("row").drop("row").with_columns(ROUNDED_CONFIDENCE)

    def _with_rule_labels(self, rows: pl.DataFrame) -> pl.DataFrame:
        labels = [rules.class_ids(rows, self.names) for rules in self.rules]
        return rows.select("text", "amount").with_columns(labels)

    def _probabilities(self, evidence: pl.DataFrame) -> tuple[pl.Series, NDArray[np.float32]]:
        """Classes that were merged since the fit share one column."""
        fitted = [self.names.by_id[info.id] for info in self.model.classes]
        labels = list(dict.fromkeys(fitted))
        probabilities = self.model.predict(evidence)
        if len(labels) < len(fitted):
            probabilities = probabilities @ np.equal.outer(fitted, labels).astype(np.float32)
        return pl.Series(labels), probabilities

    def _sources(self, evidence: pl.DataFrame, best: pl.Series) -> pl.Series:
        """A label is the rule's where a rule system gave it, and otherwise the model's."""
        agrees = np.zeros(len(best), dtype=bool)
        for rules in self.rules:
            said = evidence.select(named(rules.system.column, self.names.by_id)).to_series()
            agrees |= said.eq_missing(best).to_numpy()
        return pl.Series(["model", "rule"]).gather(agrees.astype(np.uint32))
