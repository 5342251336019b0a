"""A simulation's files: transactions whose `label` column stands for a person's answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from askless.api.projects import NewRuleSystem
from askless.domain.classes import ClassNames, class_key
from askless.domain.money import to_millionths
from askless.errors import InvalidInputError
from askless.files.currencies import currencies
from askless.files.options import ReadOptions
from askless.files.transactions import read_transactions
from askless.learning.classifier import Rules
from askless.learning.columns import kinds_of, with_fields
from askless.learning.snapshot import RuleSystem
from askless.loading.catalog import require_columns
from askless.sources.rows import rule_rows
from askless.sources.specs import check_rule_spec


@dataclass(frozen=True)
class Labelled:
    """The truth is kept apart from the rows, which are all that rules and learner are shown."""

    rows: pl.DataFrame
    truth: pl.Series  # class ids; null where the label is blank
    columns: list[str]
    particulars: pl.DataFrame  # `account` and `currency`, for the report


def read_labelled(
    path: Path,
    options: ReadOptions,
    names: ClassNames,
    rules: Sequence[Rules],
    fields: Sequence[str] = (),
) -> Labelled:
    """`fields` are the pool's. A test file may lack some."""
    own = {"label": options.label or "label", "feature": [] if fields else options.feature}
    read = read_transactions(path, options.model_copy(update=own))
    labels = read.items["label"]
    ids = {label: names.ids.get(class_key(label)) for label in labels.drop_nulls().unique()}
    if unknown := [label for label, class_id in ids.items() if class_id is None]:
        first = read.items.filter(pl.col("label").is_in(unknown)).row(0, named=True)
        raise InvalidInputError(
            f"{path.name}, line {first['line']}: the label {first['label']!r} is not a class."
        )
    if not ids:
        raise InvalidInputError(f"{path.name} has no label in any row.")
    columns = dict.fromkeys(column for one in rules for column in one.spec.columns)
    rows = rule_rows(read.items.drop("label"), read.original, columns)
    rows = with_fields(rows, read.original.lazy(), read.layout, kinds_of(fields))
    truth = labels.replace_strict(ids, return_dtype=pl.Int64)
    currency = currencies(read.original.lazy(), read.summary.amount_columns()).collect()
    return Labelled(rows, truth, read.summary.columns, currency.hstack(read.items[["account"]]))


def read_pool(
    path: Path, options: ReadOptions, names: ClassNames, rules: Sequence[Rules]
) -> Labelled:
    pool = read_labelled(path, options, names, rules)
    require_columns((column for one in rules for column in one.spec.columns), pool.columns)
    return pool


def open_rules(wanted: Sequence[NewRuleSystem], names: ClassNames) -> list[Rules]:
    """Numbered and priced as the store would."""
    rules = []
    for number, new in enumerate(wanted, start=1):
        check_rule_spec(new.spec, names.ids)
        price = to_millionths(new.spec.default_price if new.price is None else new.price)
        covers_pool = price == 0 and not new.spec.is_remote
        rules.append(
            Rules.called_directly(RuleSystem(number, new.name, price, covers_pool), new.spec)
        )
    return rules
