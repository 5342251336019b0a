"""Labels for millions of rows: rows that the model cannot tell apart are worked out once."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from askless.frames import places_of
from askless.learning import people
from askless.learning.default.evidence import position_of, with_lookups
from askless.learning.default.repeats import sizes, variants
from askless.learning.default.tensors import array
from askless.learning.item_index import ItemIndex
from askless.learning.labels import SOURCE, overwritten
from askless.learning.method import Pool
from askless.learning.snapshot import Snapshot

if TYPE_CHECKING:
    from askless.learning.default.model import Fitted


@dataclass(frozen=True)
class Cells:
    """Kinds of row, by group: `group`, rule labels, and `variant` and `size` if they matter."""

    table: pl.DataFrame
    of_rows: NDArray[np.uint32]


def cells_of(model: "Fitted", rows: pl.DataFrame, texts: pl.Series) -> Cells:
    """`texts` are distinct, and include every text of the rows that has been answered."""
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


def label_items(model: "Fitted", pool: Pool, snapshot: Snapshot) -> pl.LazyFrame:
    rows = with_lookups(pool.index.rows, snapshot)
    cells = cells_of(model, rows, _answered_texts(model, pool.index))
    parts = [(*beliefs.max(1), unclear) for beliefs, unclear in model.beliefs(cells, rows, pool)]
    confidence, best, unclear = (array(torch.cat(column)) for column in zip(*parts, strict=True))
    ids = pl.Series([info.id for info in model.classes], dtype=pl.Int64)
    hopeless = unclear > np.maximum(confidence, 0.5)
    labels = pl.DataFrame(
        {
            "class_id": ids.gather(best).set(pl.Series(hopeless), None),
            "confidence": np.where(hopeless, unclear, confidence).astype(float),
        }
    )[cells.of_rows]
    said = (pl.lit(rows[system.column]) == pl.col("class_id") for system in snapshot.rule_systems)
    rule, own = (pl.lit(source, SOURCE) for source in ("rule", "model"))
    source = pl.when(pl.any_horizontal(False, *said)).then(rule).otherwise(own)
    labels = labels.select(rows["item"], pl.all(), source=source)
    return overwritten(labels, _given(model.crowd(snapshot))).lazy()


def texts_beside_answers(model: "Fitted", rows: pl.DataFrame) -> pl.Series:
    return rows.filter(_beside_answer(model))["text"].drop_nulls().unique()


def _beside_answer(model: "Fitted") -> pl.Expr:
    return pl.col("group").is_in(model.answers["group"].implode())


def _answered_texts(model: "Fitted", index: ItemIndex) -> pl.Series:
    """A part of the pool may have an answered item's text, and not that item."""
    answered = index.named(model.answers["item"], "text")
    return texts_beside_answers(
        model, answered if len(answered) == len(model.answers) else index.rows
    )


def _given(crowd: people.Crowd) -> pl.DataFrame:
    given = crowd.labels.filter("by_person").select("item", "class_id", "confidence")
    unclassifiable = crowd.passed.filter("unclassifiable").select("item", confidence=1.0)
    return pl.concat([given, unclassifiable], how="diagonal")
