"""The table of where the rules are wrong, with names in place of ids."""

import polars as pl

from askless.api.files import RuleError, RuleErrors
from askless.classes import ClassNames
from askless.frames import named
from askless.learning.method import Model, Pool
from askless.learning.rule_errors import find_rule_errors
from askless.learning.snapshot import Snapshot

_SHOWN = 50


def rule_error_table(
    model: Model, pool: Pool, snapshot: Snapshot, names: ClassNames
) -> pl.DataFrame:
    systems = {rules.id: rules.name for rules in snapshot.rule_systems}
    table = find_rule_errors(model, pool, snapshot).with_columns(
        rule_system=named("rule_system", systems),
        example="text",
        rule_label=named("rule_class_id", names.by_id),
        label=named("class_id", names.by_id),
        probability=pl.col("probability").round(3),
    )
    # Two classes that were merged since the fit no longer disagree.
    return table.filter(pl.col("rule_label") != pl.col("label")).select(*RuleError.model_fields)


def first_rule_errors(table: pl.DataFrame) -> RuleErrors:
    return RuleErrors.model_validate({"total": len(table), "errors": table.head(_SHOWN).to_dicts()})
