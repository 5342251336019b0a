"""Rule systems that need no call: a column and a keyword table."""

import polars as pl

from askless.sources.caller import RuleCaller, original_column
from askless.sources.matching import match_keywords
from askless.sources.specs import ColumnRules, KeywordRules


class ColumnCaller(RuleCaller):
    def __init__(self, spec: ColumnRules) -> None:
        self._column = spec.column

    def _ask(self, rows: pl.DataFrame, key: str) -> pl.Series:
        return original_column(rows, self._column)


class KeywordCaller(RuleCaller):
    def __init__(self, spec: KeywordRules) -> None:
        self._table = pl.DataFrame([k.model_dump(exclude={"line"}) for k in spec.keywords])

    def _ask(self, rows: pl.DataFrame, key: str) -> pl.Series:
        return match_keywords(rows["text"].cast(pl.String), self._table)
