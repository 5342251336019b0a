"""A file's fields as the learner takes them: a column for each, named by its kind and its name."""

from collections.abc import Iterable, Mapping

import polars as pl

from askless.domain.frames import by_distinct
from askless.domain.groups import normalise
from askless.files.fields import fields_of, read_fields
from askless.files.options import FieldKind, Layout


def with_fields(
    rows: pl.DataFrame,
    original: pl.LazyFrame,
    layout: Layout,
    features: Mapping[str, FieldKind] | None = None,
) -> pl.DataFrame:
    """Add columns such as `code:mcc` and `text:purpose` to rows that have an `amount`.

    `features` are those that a project or a model has from other files. Texts are normalised.
    """
    label = set(layout.used.get("label", ()))
    fields = [field for field in fields_of(layout, features) if label.isdisjoint(field.columns)]
    if not fields:
        return rows
    values = read_fields(fields, original, rows.lazy()).collect()
    return rows.with_columns(
        (by_distinct(cells, normalise) if field.kind == "text" else cells).alias(
            f"{field.kind}:{field.name}"
        )
        for field, cells in zip(fields, values, strict=True)
    )


def kinds_of(columns: Iterable[str]) -> dict[str, FieldKind]:
    """From the names that `with_fields` gives to the `features` that it takes."""
    parts = (column.partition(":") for column in columns)
    return {name: "text" if kind == "text" else "code" for kind, _, name in parts}
