"""Opens a rule system of any kind."""

import json
from hashlib import blake2b

import polars as pl

from askless.sources.caller import RuleCaller, original_column
from askless.sources.fields import extra_fields, http_fields, item_fields
from askless.sources.local import ColumnCaller, KeywordCaller
from askless.sources.prompts import Briefing, Prompt
from askless.sources.replies import RuleSystemDownError
from askless.sources.specs import ColumnRules, HttpRules, KeywordRules, LanguageModel, RuleSpec

__all__ = ["RuleCaller", "RuleSystemDownError", "cache_keys", "open_rule_system"]

# Credentials, pace and the mapping of codes do not change what a rule system says.
_SHAPES_THE_ANSWER = {"url", "labels_path", "label_path"}


def open_rule_system(spec: RuleSpec, briefing: Briefing | None = None) -> RuleCaller:
    """The remote kinds' clients load slowly, and so only when they are needed."""
    if isinstance(spec, ColumnRules):
        return ColumnCaller(spec)
    if isinstance(spec, KeywordRules):
        return KeywordCaller(spec)
    if isinstance(spec, LanguageModel):
        from askless.sources.language_model import LanguageModelCaller

        return LanguageModelCaller(spec, briefing or Briefing())
    if isinstance(spec, HttpRules):
        from askless.sources.over_http import HttpCaller

        return HttpCaller(spec)
    from askless.sources.over_grpc import GrpcCaller

    return GrpcCaller(spec)


def cache_keys(spec: RuleSpec, rows: pl.DataFrame, briefing: Briefing | None = None) -> pl.Series:
    """For each row, 32 hex digits that change with the version and with any field that is sent.

    Meant for batches: a local rule system is quicker to ask than to cache.
    """
    settings = spec.model_dump_json(include=spec.decides_answers | _SHAPES_THE_ANSWER)
    system = blake2b(settings.encode(), digest_size=16)
    if isinstance(spec, LanguageModel):
        system.update(Prompt(spec, briefing or Briefing()).system.encode())
    keys = []
    for fields in _fields_sent(spec, rows).iter_rows(named=True):
        digest = system.copy()
        digest.update(json.dumps(fields, sort_keys=True).encode())
        keys.append(digest.hexdigest())
    return pl.Series("cache_key", keys, dtype=pl.String)


def _fields_sent(spec: RuleSpec, rows: pl.DataFrame) -> pl.DataFrame:
    if isinstance(spec, ColumnRules):
        return original_column(rows, spec.column).to_frame("code")
    if isinstance(spec, KeywordRules):
        return rows.select("text")
    if isinstance(spec, LanguageModel):
        return rows.select("message")
    if isinstance(spec, HttpRules):
        return http_fields(spec, rows)
    extra = {f"extra.{field}": values for field, values in extra_fields(spec, rows).items()}
    return pl.DataFrame(item_fields(rows) | extra)
