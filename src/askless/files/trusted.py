"""Labels that count as an expert's answers. They are kept by class id, apart from the items."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from askless.domain.classes import UNCLASSIFIABLE, ClassNames, class_key
from askless.files.imports import StoredImport
from askless.files.sources import Source, quoted
from askless.files.staging import Staged

_NAMED = 5


def class_ids(staged: Staged, names: ClassNames, source: Source) -> dict[str, int | None]:
    """For each label of the file; None stands for "cannot tell". A doubtful file is refused."""
    rows = staged.rows.items.select("item", "label", "line")
    firsts = rows.drop_nulls("label").group_by("label").agg(pl.min("line")).sort("line").collect()
    meanings: dict[str, int | None] = {**names.ids, UNCLASSIFIABLE: None}
    unknown = [row for row in firsts.iter_rows() if class_key(row[0]) not in meanings]
    if unknown:
        (label, line), others = unknown[0], [quoted(label) for label, _ in unknown[1:]]
        listed = ", ".join(others[:_NAMED]) + (" and more" if others[_NAMED:] else "")
        raise source.error(
            f"the label {quoted(label)} is not one of the project's classes"
            f"{f', nor is {listed}' if others else ''}; add the class, or leave out --trusted",
            line,
        )
    if firsts.is_empty() and staged.count:
        raise source.error("its --label column is empty")
    ids = {label: meanings[class_key(label)] for label in firsts["label"]}
    _refuse_two_labels(staged, rows.with_columns(_as_answer(ids)), source)
    return ids


def with_answers(stored: StoredImport, ids: dict[str, int | None]) -> StoredImport:
    """Its labels become answers, so that they do not count as a rule system's as well."""
    answers = stored.held().drop_nulls("label").select("item", _as_answer(ids)).collect()
    none = pl.lit(None, pl.String)
    return replace(
        stored,
        items=stored.items.with_columns(label=none),
        known=stored.known.with_columns(label=none),
        answers=answers.unique("item", keep="first", maintain_order=True).lazy(),
    )


def changes_answers(new: StoredImport, earlier: Sequence[StoredImport]) -> bool:
    now = pl.concat(old.answers for old in earlier).unique("item", keep="last")
    news = new.answers.join(now, ["item", "class_id"], "anti", nulls_equal=True)
    return news.head(1).collect().height > 0


def _as_answer(ids: dict[str, int | None]) -> pl.Expr:
    return (
        pl.col("label").replace_strict(ids, default=None, return_dtype=pl.Int64).alias("class_id")
    )


def _refuse_two_labels(staged: Staged, rows: pl.LazyFrame, source: Source) -> None:
    if staged.repeats.is_empty():
        return
    pairs = staged.repeats.lazy().join(rows, left_on="row", right_on="item")
    pairs = pairs.join(rows, left_on="first", right_on="item", suffix="_first")
    differ = pl.col("class_id").ne_missing(pl.col("class_id_first"))
    found = pairs.filter(pl.col("label").is_not_null(), differ).sort("line").head(1).collect()
    for line, first in found.select("line", "line_first").iter_rows():
        raise source.error(f"line {first} is the same transaction, with another label", line)
