"""The fields of a row that a remote source is sent."""

import math
from typing import Any

import polars as pl

from askless.sources.caller import original_column
from askless.sources.specs import HttpRules, RemoteRules


def item_fields(rows: pl.DataFrame) -> dict[str, pl.Series]:
    return {
        "id": rows["id"].cast(pl.String),
        "text": rows["text"].cast(pl.String),
        "amount": rows["amount"].cast(pl.Float64).replace([math.nan, math.inf, -math.inf], None),
        "date": rows["date"].cast(pl.String),
    }


def extra_fields(spec: RemoteRules, rows: pl.DataFrame) -> dict[str, pl.Series]:
    return {field: original_column(rows, column) for column, field in spec.extra_columns.items()}


def http_fields(spec: HttpRules, rows: pl.DataFrame) -> pl.DataFrame:
    """The fields that are sent, under the rule system's names."""
    names: dict[Any, str] = spec.field_names
    renamed = {names.get(field, field): values for field, values in item_fields(rows).items()}
    renamed.pop("", None)
    return pl.DataFrame(renamed | extra_fields(spec, rows))
