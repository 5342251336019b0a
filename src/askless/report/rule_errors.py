"""The table of where the rules are wrong, with names in place of ids."""

import polars as pl

from askless.api.files import RuleError, RuleErrors
from askless.domain.classes import ClassNames
from askless.domain.frames import named
from askless.learning.method import Model, Pool
from askless.learning.rule_errors import find_rule_errors
from askless.learning.snapshot import Snapshot
from askless.privacy.sharing import held_by_many

_SHOWN = 50


def rule_errors_of(
    model: Model, pool: Pool, snapshot: Snapshot, names: ClassNames, particulars: pl.DataFrame
) -> tuple[pl.DataFrame, RuleErrors]:
    """The whole table, and its summary. `particulars` has each item's `account` and `currency`."""
    systems = {rules.id: rules.name for rules in snapshot.rule_systems}
    found = find_rule_errors(model, pool, snapshot, particulars["currency"]).with_columns(
        rule_system=named("rule_system", systems),
        example="text",
        rule_label=named("rule_class_id", names.by_id),
        label=named("class_id", names.by_id),
        probability=pl.col("probability").round(3),
    )
    # Two classes that were merged since the fit no longer disagree.
    found = found.filter(pl.col("rule_label") != pl.col("label"))
    table = found.select(*RuleError.model_fields)
    mix_up = ["rule_system", "rule_label", "label"]
    by_class = table.group_by(mix_up).agg(pl.sum("rows"), patterns=pl.n_unique("pattern"))
    lists = {
        "errors": table,
        "shared": table.filter(_is_shared(found["item"], pool, particulars["account"])),
        "by_class": by_class.sort(-pl.col("rows").cast(pl.Int64), *mix_up),
    }
    firsts = {name: rows.head(_SHOWN).to_dicts() for name, rows in lists.items()}
    return table, RuleErrors.model_validate({"total": len(table), **firsts})


def _is_shared(examples: pl.Series, pool: Pool, accounts: pl.Series) -> pl.Series:
    """Whether each example's pattern may leave the bank, as a text may for a vendor."""
    groups = pool.index.named(examples)["group"].implode()
    rows = pool.index.rows.select("item", "group", account=accounts)
    rows = rows.filter(pl.col("group").is_in(groups))
    shared = rows["item"].filter(held_by_many([rows["group"]], rows["account"]))
    return examples.is_in(shared.implode())
