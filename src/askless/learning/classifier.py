"""A model as its users hold it: saved, loaded, and asked about lists, frames and files."""

import json
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from askless.api.predictions import Prediction
from askless.domain.classes import ClassInfo, ClassNames, class_key
from askless.domain.user_frames import Frame, is_frame, to_polars
from askless.errors import InvalidInputError
from askless.files.fields import pushed_layout
from askless.files.options import NO_COLUMN, Layout, ReadOptions, ReadSummary
from askless.learning.bundle import load_bundle, save_bundle, unpacked
from askless.learning.consulting import Rules
from askless.learning.corrections import Corrections
from askless.learning.file_labelling import label_file
from askless.learning.labeller import Labeller
from askless.learning.method import FeatureSpace
from askless.learning.snapshot import RuleSystem
from askless.learning.user_input import like_earlier, read_frame, read_lists, with_label_columns
from askless.privacy.policy import Policy
from askless.sources.direct import DirectSource
from askless.sources.prompts import Briefing
from askless.sources.spec_files import parse_rule_spec
from askless.sources.specs import RemoteRules, RuleSpec, check_rule_spec, load_rule_spec

__all__ = ["Classifier", "Label", "Rules"]

_PROJECT_FILE = "project.json"
_CORRECTIONS_FILE = "corrections.parquet"

Disclose = Callable[[pl.DataFrame], None]
Columns = Mapping[str, Sequence[str | int | None]]


class Label(str):
    """A class's name, which also has the attributes of its `Prediction`, such as `confidence`."""

    prediction: Prediction

    @classmethod
    def of(cls, prediction: Prediction) -> Self:
        label = cls(prediction.label)
        label.prediction = prediction
        return label

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "prediction":
            raise AttributeError(name)
        return getattr(self.prediction, name)


@dataclass(frozen=True, repr=False, eq=False)
class Classifier(Labeller):
    # For a language model that is given to a saved model: what it is told, and what it may see.
    briefing: Briefing | None = None
    policy: Policy = field(default_factory=Policy)
    kinds: Mapping[int, str] = field(default_factory=dict)  # of the rule systems left behind

    def __repr__(self) -> str:
        asked = [rules.system.name for rules in self.rules]
        return f"<askless model: {len(self.classes_)} classes, rule systems {asked}>"

    @classmethod
    def load(cls, folder: str | Path) -> "Classifier":
        """Open a model folder, or the archive of one. It needs no network."""
        folder = unpacked(Path(folder)) if Path(folder).is_file() else Path(folder)
        model = load_bundle(folder)
        try:
            saved = json.loads((folder / _PROJECT_FILE).read_bytes())
            corrections = pl.DataFrame()
            if saved.get("corrections"):
                corrections = pl.read_parquet(folder / _CORRECTIONS_FILE, glob=False)
        except (OSError, ValueError, pl.exceptions.PolarsError):
            raise InvalidInputError(
                f"{folder} has no readable {_PROJECT_FILE}, or lacks a file that it names."
            ) from None
        names, parents, kinds = (
            {int(number): name for number, name in saved.get(key, {}).items()}
            for key in ("names", "parents", "kinds")
        )
        classes = tuple(ClassInfo(**info) for info in saved.get("classes", ()))
        return cls(
            model,
            ClassNames(names, saved["ids"], parents),
            [
                Rules.called_directly(RuleSystem(**entry["system"]), load_rule_spec(entry["spec"]))
                for entry in saved["rules"]
            ],
            saved["left_behind"],
            [Layout.model_validate(layout) for layout in saved.get("layouts", ())],
            [RuleSystem(**system) for system in saved.get("unasked", ())],
            Corrections(corrections),
            Briefing(classes or model.classes, saved.get("guidelines", "")),
            Policy(
                saved.get("share_when", ()),
                [Layout.model_validate(layout) for layout in saved.get("policy_layouts", ())],
            ),
            kinds,
        )

    def save(self, folder: Path, method: str, space: FeatureSpace) -> None:
        """A remote rule system stays behind: its address and secrets are not the model's."""
        save_bundle(folder, method, space, self.model)
        remote = [rules for rules in self.rules if rules.spec.is_remote]
        briefing = self.briefing or Briefing(self.model.classes)
        if not self.corrections.table.is_empty():
            self.corrections.table.write_parquet(folder / _CORRECTIONS_FILE)
        saved = {
            "names": self.names.by_id,
            "ids": self.names.ids,
            "parents": self.names.parents,
            "rules": [
                {"system": asdict(rules.system), "spec": rules.spec.model_dump(mode="json")}
                for rules in self.rules
                if not rules.spec.is_remote
            ],
            "left_behind": [*self.left_behind, *(rules.system.name for rules in remote)],
            "unasked": [asdict(one) for one in (*self.unasked, *(r.system for r in remote))],
            "kinds": {**self.kinds, **{rules.system.id: rules.spec.kind for rules in remote}},
            "layouts": [layout.model_dump(mode="json") for layout in self.layouts],
            "corrections": len(self.corrections.table),
            "classes": [asdict(info) for info in briefing.classes],
            "guidelines": briefing.guidelines,
            "share_when": list(self.policy.share_when),
            "policy_layouts": [layout.model_dump(mode="json") for layout in self.policy.layouts],
        }
        (folder / _PROJECT_FILE).write_text(json.dumps(saved), encoding="utf-8")

    def with_rules(
        self, *sources: str | PathLike[str] | Mapping[str, Any], disclose: Disclose | None = None
    ) -> "Classifier":
        """The model with rule systems that it learned to weigh, given as for `--rules`.

        A mapping holds what a settings file would. A priced one keeps to its `monthly_cap`.
        `disclose` gets the `id` and the `fields` of rows before they go to an outside model.
        """
        classifier = self
        for source in sources:
            if isinstance(source, Mapping):
                settings = dict(source)
                name, spec = str(settings.pop("name", "")), load_rule_spec(settings)
            else:
                name, spec = parse_rule_spec(str(source))
            classifier = classifier._with_source(self._learned_as(name, spec), spec, disclose)
        return classifier

    @property
    def classes_(self) -> NDArray[np.object_]:
        """The classes' names in sorted order, which is that of `predict_proba`'s columns."""
        return np.array([self.names.by_id[one] for one in self._sorted_ids()], dtype=object)

    def predict(
        self,
        texts: Sequence[str] | Frame,
        amounts: Sequence[float | None] | None = None,
        *,
        columns: Columns | None = None,
        alternatives: int = 2,
        explain: bool = False,
    ) -> Any:
        """A `Label` for each text; or, for a frame, an array of the classes' names.

        Amounts are signed as in the imported files. `columns` are further ones by name, such as
        `mcc`, with a value for each text.
        """
        evidence = self._evidence(texts, amounts, columns)
        if is_frame(texts) and not explain:
            return self.label_rows(evidence)["predicted_label"].to_numpy()
        return list(map(Label.of, self.predict_rows(evidence, alternatives, explained=explain)))

    def predict_proba(
        self,
        texts: Sequence[str] | Frame,
        amounts: Sequence[float | None] | None = None,
        *,
        columns: Columns | None = None,
    ) -> NDArray[np.float64]:
        """Rows x `classes_`, for what `predict` takes."""
        return self.chances(self._evidence(texts, amounts, columns), self._sorted_ids())

    def label(self, frame: Frame, **reading: Any) -> Frame:
        """A copy of a pandas or polars frame, with the columns of an export.

        It is read as the project's files were. `text="Details"` or another of the options of
        `askless import` says otherwise.
        """
        return with_label_columns(frame, self.label_rows(self._frame_evidence(frame, reading)))

    def label_file(
        self, path: Path, options: ReadOptions, out: Path, *, name: str | None = None
    ) -> ReadSummary:
        """Write the file's rows with their labels. The summary's notes say what was not used."""
        return label_file(self, path, options, out, name)

    def __sklearn_tags__(self) -> Any:
        """scikit-learn's scorers and displays ask for these."""
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=False), classifier_tags=ClassifierTags())

    def _sorted_ids(self) -> list[int]:
        known = {*self.class_ids, *self.corrections.table.get_column("class_id", default=())}
        return sorted(known, key=self.names.by_id.__getitem__)

    def _evidence(self, given: Any, amounts: Any, columns: Columns | None) -> pl.DataFrame:
        if not is_frame(given):
            return self._consulted(*read_lists(given, amounts, columns or {}))
        if amounts is not None or columns is not None:
            raise InvalidInputError("A frame brings its own amounts and columns.")
        return self._frame_evidence(given, {})

    def _frame_evidence(self, frame: Frame, reading: dict[str, Any]) -> pl.DataFrame:
        table = to_polars(frame)
        if table.is_empty():
            return self._consulted(*read_lists([], None, {}))
        if isinstance(text := reading.get("text"), str):
            reading = reading | {"text": [text]}
        if not any(rules.spec.is_remote for rules in self.rules):  # Nothing else reads these.
            reading = dict.fromkeys(("id", "date"), NO_COLUMN) | reading
        read = read_frame(table, like_earlier(ReadOptions(**reading), table, self.layouts))
        return self._consulted(read.items, read.original, read.layout)

    def _consulted(
        self, items: pl.DataFrame, original: pl.DataFrame, layout: Layout | None = None
    ) -> pl.DataFrame:
        rows = self.rows(items, original, layout or pushed_layout(original.columns))
        evidence, notes, _ = self.consult(rows, layout)
        for note in notes:
            warnings.warn(note, stacklevel=4)
        return evidence

    def _learned_as(self, name: str, spec: RuleSpec) -> RuleSystem:
        """The rule system of that name, or else the only one of that kind that was left behind."""
        asked = [rules.system for rules in self.rules]
        known = [one for one in (*self.unasked, *asked) if not one.imported_labels]
        found = [one for one in known if class_key(one.name) == class_key(name)]
        found = found or [one for one in known if self.kinds.get(one.id) == spec.kind]
        if len(found) == 1:
            return found[0]
        if self.left_behind and not self.kinds:
            raise InvalidInputError("To give this model a rule system, export it again first.")
        names = ", ".join(repr(one.name) for one in known) or "none"
        raise InvalidInputError(
            f"The model does not know how far to trust {name or spec.kind!r}. It learned to weigh: "
            f"{names}. If it is one of those, put that `name` in its settings."
        )

    def _with_source(
        self, system: RuleSystem, spec: RuleSpec, disclose: Disclose | None
    ) -> "Classifier":
        check_rule_spec(spec, self.names.ids)
        cap = spec.monthly_cap if isinstance(spec, RemoteRules) and system.price else None
        source = DirectSource(spec, self.briefing, self.policy, cap, disclose)
        others = [rules for rules in self.rules if rules.system != system]
        return replace(
            self,
            rules=[*others, Rules.called_directly(system, spec, source)],
            left_behind=[name for name in self.left_behind if name != system.name],
            unasked=[one for one in self.unasked if one != system],
        )
