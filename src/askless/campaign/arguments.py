"""From what a Python caller gives `Campaign` to a project's settings, with errors to match."""

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from difflib import get_close_matches
from numbers import Integral
from pathlib import Path
from typing import Any

from askless.domain.classes import class_key
from askless.domain.project_settings import LearningOptions, ProjectSettings, flat_fields, nested
from askless.domain.user_frames import Frame, is_missing, is_pandas
from askless.errors import InvalidInputError
from askless.files.lists import read_classes
from askless.files.options import ReadOptions
from askless.learning.labels import UNCLASSIFIABLE

Class = str | int
Classes = Iterable[Class] | Mapping[Any, str] | str | os.PathLike[str]

# The others are about opening a file, or about importing it into a project.
_READING = {
    *("text", "amount", "debit", "credit", "direction", "debit_mark", "fee", "flip_signs"),
    *("date", "id", "account", "feature", "decimal", "date_order"),
}


def class_list(given: Classes) -> tuple[list[Class], list[dict[str, Any]]]:
    """The classes as the caller writes them, and the fields of their `NewClass`."""
    if isinstance(given, str | os.PathLike):
        read = read_classes(Path(given))
        fields = [{"name": c.name, "description": c.description, "parent": c.parent} for c in read]
        return [c.name for c in read], fields
    if not isinstance(given, Iterable) or hasattr(given, "columns"):
        raise InvalidInputError(
            "`classes` takes a list of names, a dict of names and descriptions, or a file's path."
        )
    values: list[Any] = sorted(given, key=str) if isinstance(given, Set) else list(given)
    descriptions = list(given.values()) if isinstance(given, Mapping) else [""] * len(values)
    if all(isinstance(value, Integral) and not isinstance(value, bool) for value in values):
        values = [int(value) for value in values]
    elif odd := [value for value in values if not isinstance(value, str) or not value.strip()]:
        raise InvalidInputError(
            f"The classes must all be names or all be whole numbers, and {odd[0]!r} does not fit."
        )
    else:
        values = [str(value) for value in values]
    seen = {UNCLASSIFIABLE: "is the label of rows that nobody can tell; rename it"}
    for value in values:
        if cause := seen.get(key := class_key(str(value))):
            raise InvalidInputError(f"The class {value!r} {cause}.")
        seen[key] = "is given twice (case and spacing do not count)"
    if len(values) < 2:
        raise InvalidInputError(f"At least two classes are needed, not {len(values)}.")
    pairs = zip(values, descriptions, strict=True)
    return values, [{"name": str(value), "description": text} for value, text in pairs]


def row_ids(frame: Frame, column: str | None) -> list[Hashable]:
    """Each row's id, as the frame has it: from the column, or else from the pandas index."""
    columns = [str(name) for name in frame.columns]
    if column in columns:
        cells = frame[frame.columns[columns.index(column)]]
    elif column is not None:
        raise InvalidInputError(f"The frame has no id column {column!r}.{hint(column, columns)}")
    elif is_pandas(frame) and "id" not in columns:
        cells = frame.index
    else:
        raise InvalidInputError('Name the column that identifies a row, as in id="id".')
    ids, what = cells.to_list(), "The index" if column is None else f"The id column {column!r}"
    first: dict[Hashable, int] = {}
    for place, value in enumerate(ids):
        if is_missing(value) or not isinstance(value, Hashable):
            raise InvalidInputError(f"{what} has no usable value in row {place}.")
        if first.setdefault(value, place) != place:
            raise InvalidInputError(
                f"{what} has {value!r} twice, in rows {first[value]} and {place}. "
                "Each row needs an id of its own."
            )
    return list(ids)


def split_options(given: Mapping[str, Any]) -> tuple[ReadOptions, dict[str, Any]]:
    """How to read the frame, and the fields of `ProjectSettings`."""
    known = _READING | flat_fields(LearningOptions).keys() | {"guidelines", "share_when"}
    if unknown := sorted(given.keys() - known):
        names = [*(known - {"feature"}), "features", "sources", "budget"]
        raise InvalidInputError(f"There is no option {unknown[0]!r}.{hint(unknown[0], names)}")
    values = {name: value for name, value in given.items() if value is not None}
    values.setdefault("encoder", os.environ.get("ASKLESS_ENCODER") or "auto")
    reading = {name: value for name, value in values.items() if name in _READING}
    for name in reading.keys() & {"text", "feature", "debit_mark"}:
        reading[name] = [str(one) for one in listed(reading[name])]
    values["share_when"] = listed(values.get("share_when", ()))
    return ReadOptions(**reading), nested(ProjectSettings, values)


def listed(given: Any) -> list[Any]:
    """One thing, or several."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def hint(given: object, choices: Sequence[str]) -> str:
    near = get_close_matches(str(given), choices, n=1)
    return f" Did you mean {near[0]!r}?" if near else ""
