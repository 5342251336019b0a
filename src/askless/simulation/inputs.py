"""A simulation's files: transactions whose `label` column stands for a person's answer."""

from pathlib import Path

import polars as pl

from askless.domain.classes import ClassNames, class_key
from askless.errors import InvalidInputError
from askless.files.options import ReadOptions
from askless.files.transactions import Transactions, read_transactions


def read_labelled(
    path: Path, options: ReadOptions, names: ClassNames, *, is_test: bool = False
) -> tuple[Transactions, pl.Series]:
    """The rows, and their class ids, null where the label is blank.

    A test file need not have the pool's `--feature` columns.
    """
    own = {"label": options.label or "label", "feature": [] if is_test else options.feature}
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
    return read, labels.replace_strict(ids, return_dtype=pl.Int64)
