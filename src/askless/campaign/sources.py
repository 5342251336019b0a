"""A campaign's sources of cheap labels: columns, rule systems and Python functions."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from askless.api.projects import NewRuleSystem
from askless.campaign.arguments import hint
from askless.campaign.frames import rows_as_dicts
from askless.domain.user_frames import Frame, cell_text
from askless.errors import InvalidInputError
from askless.sources.spec_files import parse_rule_spec
from askless.sources.specs import ColumnRules, RuleSpec, load_rule_spec


@dataclass(frozen=True)
class Source:
    """A source with its settings. `origin` is a column's name, a rule spec or a function.

    A function takes one row as a dict, and returns a class, or None to abstain. With `batch` it
    takes a frame of rows, and returns a class for each. A free one is called for every row at
    the start; one with a `price` only for the rows on which it is worth that price.
    """

    origin: str | os.PathLike[str] | dict[str, Any] | RuleSpec | Callable[[Any], Any]
    price: float | None = None
    name: str | None = None
    batch: bool = False


@dataclass(frozen=True)
class Function:
    name: str
    call: Callable[[Any], Any]
    batch: bool

    def codes(self, rows: Frame) -> pl.Series:
        said = self.call(rows) if self.batch else [self.call(row) for row in rows_as_dicts(rows)]
        several = isinstance(said, Iterable) and not isinstance(said, str)
        if not several or hasattr(said, "columns") or len(said := list(said)) != len(rows):
            raise InvalidInputError(
                f"The source {self.name!r} must return one class for each of the {len(rows):,} "
                "rows that it is given."
            )
        return pl.Series(self.name, [cell_text(value) for value in said], pl.String)


def open_sources(
    given: Iterable[Any], columns: Sequence[str]
) -> tuple[list[NewRuleSystem], dict[str, Function]]:
    """The rule systems, and the functions by name. A function stands for a column of its name."""
    systems: list[NewRuleSystem] = []
    functions: dict[str, Function] = {}
    for one in given:
        source = one if isinstance(one, Source) else Source(one)
        spec: RuleSpec
        if callable(source.origin):
            own = getattr(source.origin, "__name__", "")
            name = source.name or (own if own.isidentifier() else f"function {len(functions) + 1}")
            if name in columns:
                raise InvalidInputError(
                    f"The function {name!r} has the name of a column. Give it another, as in "
                    'Source(function, name="mine").'
                )
            functions[name] = Function(name, source.origin, source.batch)
            spec = ColumnRules(column=name)
        else:
            name, spec = _spec_of(source.origin, columns)
        name = source.name or name
        if any(name == earlier.name for earlier in systems):
            raise InvalidInputError(f"Two sources are named {name!r}. Give one another name.")
        systems.append(NewRuleSystem(name=name, spec=spec, price=source.price))
    return systems, functions


def _spec_of(origin: Any, columns: Sequence[str]) -> tuple[str, RuleSpec]:
    if isinstance(origin, dict) or hasattr(origin, "kind"):
        spec = load_rule_spec(origin)
        return spec.column if isinstance(spec, ColumnRules) else spec.kind, spec
    if not isinstance(origin, str | os.PathLike):
        raise InvalidInputError(
            "A source is a column's name, a function, or a rule system's file or URL, not a "
            f"{type(origin).__name__}."
        )
    text = os.fspath(origin)
    if text in columns:
        return text, ColumnRules(column=text)
    if ":" not in text and not Path(text).suffix:
        raise InvalidInputError(f"The frame has no column {text!r}.{hint(text, columns)}")
    return parse_rule_spec(text)
