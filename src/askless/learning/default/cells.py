"""Kinds of row: rows that the model cannot tell apart are worked out once."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from askless.domain.frames import places_of
from askless.learning.default.evidence import position_of
from askless.learning.default.repeats import sizes, variants
from askless.learning.method import Pool

if TYPE_CHECKING:
    from askless.learning.default.model import Fitted


@dataclass(frozen=True)
class Cells:
    """Kinds of row, by group: `group`, rule labels, and `variant` and `size` if they matter."""

    table: pl.DataFrame
    of_rows: NDArray[np.uint32]


def cells_of(model: "Fitted", rows: pl.DataFrame, pool: Pool | None) -> Cells:
    texts = _answered_texts(model, rows, pool)
    rules = [column for column in model.rule_columns if column in rows]
    keys = [pl.col("group", *rules)]
    # Text and amount matter only beside an answer, and only if the answers say that they do.
    if len(texts) and (model.repeats.other_text < 1 or model.repeats.own_text):
        answered = pl.DataFrame({"text": texts, "variant": variants(texts)})
        answered = answered.filter(pl.col("variant").is_in(model.answers["variant"].implode()))
        keys.append(pl.lit(answered["variant"].gather(places_of(rows["text"], answered["text"]))))
    if model.repeats.other_size < 1:
        keys.append(pl.when(_beside_answer(model)).then(sizes(rows["amount"])).alias("size"))
    kinds = rows.select(keys)
    hashes = kinds.hash_rows().alias("hash")
    firsts = hashes.arg_unique()
    table = kinds[firsts].with_columns(hashes[firsts]).sort(kinds.columns)
    votes = (position_of(pl.col(column), model.classes) for column in rules)
    return Cells(
        table.drop("hash").with_columns(votes), places_of(hashes, table["hash"]).to_numpy()
    )


def _beside_answer(model: "Fitted") -> pl.Expr:
    return pl.col("group").is_in(model.answers["group"].implode())


def _answered_texts(model: "Fitted", rows: pl.DataFrame, pool: Pool | None) -> pl.Series:
    """Distinct texts that include each answered one of the rows. A pool names them at once."""
    if pool is not None:
        answered = pool.index.named(model.answers["item"], "text")
        rows = answered if len(answered) == len(model.answers) else rows
    return rows.filter(_beside_answer(model))["text"].drop_nulls().unique()
