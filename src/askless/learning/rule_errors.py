"""Where the rules are wrong: text patterns for which the delivered label is another class."""

import numpy as np
import polars as pl

from askless.domain.groups import normalise
from askless.learning import cycle
from askless.learning.method import FIELD_COLUMNS, Model, Pool
from askless.learning.snapshot import IS_ANSWER, RuleSystem, Snapshot

RULE_ERRORS = pl.Schema(
    {
        "rule_system": pl.Int64,
        "pattern": pl.String,
        "item": pl.Int64,  # an example; where confirmed, one that a person answered
        "text": pl.String,  # the example's
        "rows": pl.Int64,
        "money": pl.Float64,  # the sum of the amounts' sizes; null where there are no amounts
        "currency": pl.String,  # a pattern has a line for each
        "rule_class_id": pl.Int64,
        "class_id": pl.Int64,
        "probability": pl.Float64,  # that the rule system is wrong about a row of the pattern
        "confirmed": pl.Boolean,
    }
)
LIKELY = 0.5
VERY_LIKELY = 0.8
_PATTERNS_AT_ONCE = 50_000


def find_rule_errors(
    model: Model, pool: Pool, snapshot: Snapshot, currencies: pl.Series | None = None
) -> pl.DataFrame:
    """Very likely errors first, then the likely; each by the expected share of rows and money.

    An abstention is no error. A lookup stands for its whole group, unless the group's lookups
    disagree. `currencies` has a value for each of the pool's items.
    """
    if not snapshot.rule_systems:
        return RULE_ERRORS.to_frame()
    labels = cycle.label(model, pool, snapshot).lazy()
    currency = pl.lit(currencies).cast(pl.String)
    rows = pool.items.drop("text").with_columns(currency=currency).join(labels, on="item")
    answered = snapshot.answers.filter(IS_ANSWER)["item"].implode()
    rows = rows.with_columns(
        by_person=pl.col("item").is_in(answered) & (pl.col("source") == "person")
    )
    for system in snapshot.rule_systems:
        rows = _with_rule_labels(rows, system, snapshot)
    found = pl.concat(
        _with_probability(_disputed(rows, system), model, pool, snapshot)
        for system in snapshot.rule_systems
    ).filter(pl.col("probability") >= LIKELY)
    money = (pl.col("money") / pl.col("money").sum().over("currency")).fill_nan(0).fill_null(0)
    # Currencies cannot be compared, so each one's money counts as much as its rows.
    rows_at_stake = pl.col("rows") + money * pl.col("rows").sum().over("currency")
    at_stake = pl.col("probability") * rows_at_stake
    return found.sort("rule_system", "item").sort(
        pl.col("probability") >= VERY_LIKELY, at_stake, descending=True, maintain_order=True
    )


def _with_rule_labels(rows: pl.LazyFrame, system: RuleSystem, snapshot: Snapshot) -> pl.LazyFrame:
    if system.covers_pool:
        return rows
    made = snapshot.lookups.filter(pl.col("rule_system") == system.id).sort("sequence")
    own = made.unique("item", keep="last").lazy().select("item", own="class_id")
    by_group = (
        rows.join(own, on="item")
        .group_by("group")
        .agg(shared=pl.when(pl.col("own").n_unique() == 1).then(pl.col("own").first()))
    )
    rows = rows.join(own, on="item", how="left").join(by_group, on="group", how="left")
    return rows.with_columns(pl.coalesce("own", "shared").alias(system.column)).drop(
        "own", "shared"
    )


def _disputed(rows: pl.LazyFrame, system: RuleSystem) -> pl.DataFrame:
    """Groups where most rows with one rule label carry one other label."""
    by_person = pl.col("by_person")
    pattern = ["group", "class_id", "rule_class_id"]
    size = pl.col("amount").abs().fill_nan(None)
    return (
        rows.drop_nulls(system.column)
        .group_by(
            "group", "class_id", "currency", rule_class_id=pl.col(system.column).cast(pl.Int64)
        )
        .agg(
            rows=pl.len(),
            money=pl.when(size.count() > 0).then(size.sum().round(2)),
            answered=by_person.sum(),
            answers_worth=(pl.col("confidence") * by_person).sum(),
            confirmed=(by_person & (pl.col("confidence") >= VERY_LIKELY)).any(),
            answered_item=pl.when(by_person).then("item").min(),
            other_item=pl.when(~by_person).then("item").min(),
        )
        .filter(
            2 * pl.col("rows").sum().over(pattern)
            > pl.col("rows").sum().over("group", "rule_class_id"),
            pl.col("class_id") != pl.col("rule_class_id"),
        )
        .with_columns(rule_system=system.id, item=pl.coalesce("answered_item", "other_item"))
        .collect()
    )


def _with_probability(
    disputed: pl.DataFrame, model: Model, pool: Pool, snapshot: Snapshot
) -> pl.DataFrame:
    """Answered rows count as their answers say, and the others as the model says of one."""
    if disputed.is_empty():
        return RULE_ERRORS.to_frame()
    system = next(s for s in snapshot.rule_systems if s.id == disputed["rule_system"][0])
    named = pl.concat([disputed["item"], disputed["other_item"].drop_nulls()])
    columns = [rules.column for rules in snapshot.rule_systems if rules.covers_pool]
    items = pool.index.named(named, "text", "amount", FIELD_COLUMNS, *columns)
    probes = (
        disputed.select("rule_class_id", item=pl.coalesce("other_item", "item"))
        .join(items, on="item", maintain_order="left")
        .with_columns(pl.col("rule_class_id").alias(system.column))
        .drop("group")
    )
    place = {info.id: index for index, info in enumerate(model.classes)}
    rule_is_right = []
    for part in probes.iter_slices(_PATTERNS_AT_ONCE):
        places = part["rule_class_id"].replace_strict(place, default=-1).to_numpy()
        # A class that is newer than the model cannot be judged by it.
        rule_is_right.append(np.where(places < 0, 1, model.predict(part)[range(len(part)), places]))
    wrong = 1 - pl.lit(pl.Series(np.concatenate(rule_is_right)))
    expected = pl.col("answers_worth") + (pl.col("rows") - pl.col("answered")) * wrong
    return (
        disputed.with_columns(probability=expected / pl.col("rows"))
        .join(items.select("item", "text"), on="item")
        .with_columns(pattern=pl.col("text").map_batches(normalise, pl.String))
        .select(RULE_ERRORS.names())
        .cast(RULE_ERRORS)
    )
