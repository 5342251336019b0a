"""Turns what a rule system said into classes. `class_ids` is keyed by `class_key(name)`."""

from collections.abc import Mapping

import polars as pl

from askless.domain.classes import class_key
from askless.sources.specs import RuleSpec


def to_class_ids(codes: pl.Expr, spec: RuleSpec, class_ids: Mapping[str, int]) -> pl.Expr:
    """Each code's class id; null where the rule system abstains or the code is unknown."""
    meanings = _meanings(spec, class_ids)

    def translate(batch: pl.Series) -> pl.Series:
        distinct = batch.drop_nulls().unique()
        ids = pl.Series([meanings.get(class_key(code)) for code in distinct], dtype=pl.Int64)
        return batch.replace_strict(distinct, ids, default=None, return_dtype=pl.Int64)

    return codes.cast(pl.String).map_batches(translate, pl.Int64, is_elementwise=True)


def unknown_codes(codes: pl.Series, spec: RuleSpec, class_ids: Mapping[str, int]) -> dict[str, int]:
    """How often each code occurs that is neither a class nor an abstention, commonest first."""
    meanings = _meanings(spec, class_ids)
    counts = codes.cast(pl.String).drop_nulls().alias("code").value_counts()
    counts = counts.sort("count", "code", descending=[True, False])
    return {code: count for code, count in counts.iter_rows() if class_key(code) not in meanings}


def _meanings(spec: RuleSpec, class_ids: Mapping[str, int]) -> dict[str, int | None]:
    """The known codes' class ids, None for abstaining. A mapped code outranks a class's name."""
    classes: dict[str, int | None] = {**class_ids, "": None}
    targets = {key: key for key in classes} | {
        class_key(code): class_key(name) for code, name in spec.codes.items()
    }
    return {code: classes[target] for code, target in targets.items() if target in classes}
