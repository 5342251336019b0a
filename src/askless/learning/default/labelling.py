"""Labels for millions of rows: rows that the model cannot tell apart are worked out once."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from askless.learning import people
from askless.learning.default.evidence import with_lookups
from askless.learning.default.repeats import Repeats, sizes, variants
from askless.learning.default.tensors import array
from askless.learning.method import Pool
from askless.learning.snapshot import Snapshot

if TYPE_CHECKING:
    from askless.learning.default.model import Fitted

SOURCES = pl.Series("source", ["model", "rule", "person"])


@dataclass(frozen=True)
class Cells:
    """Kinds of row, by group: `group`, rule labels, and `variant` and `size` if they matter."""

    table: pl.DataFrame
    of_rows: NDArray[np.uint32]


def cells_of(
    rows: pl.DataFrame, votes: list[pl.Expr], answered: pl.Series, repeats: Repeats
) -> Cells:
    keys = rows.select("group", *votes)
    # Text and amount matter only beside an answer, and only if the answers say that they do.
    beside_answer = pl.when(pl.col("group").is_in(answered.unique().implode()))
    if repeats.other_text < 1 or repeats.own_text:
        keys = keys.with_columns(
            variant=variants(rows.select(beside_answer.then("text")).to_series())
        )
    if repeats.other_size < 1:
        keys = keys.with_columns(size=beside_answer.then(sizes(rows["amount"])))
    hashes = keys.hash_rows().alias("hash").to_frame()
    firsts = hashes["hash"].arg_unique()
    table = keys[firsts].hstack(hashes[firsts]).sort(keys.columns).with_row_index()
    found = hashes.join(table.select("hash", "index"), on="hash", how="left", maintain_order="left")
    return Cells(table.select(keys.columns), found["index"].to_numpy())


def label_items(model: "Fitted", pool: Pool, snapshot: Snapshot) -> pl.LazyFrame:
    rows = with_lookups(pool.items.collect(), snapshot)
    cells = model.cells(rows)
    parts = [(*beliefs.max(1), unclear) for beliefs, unclear in model.beliefs(cells, rows, pool)]
    confidence, best, unclear = (array(torch.cat(column)) for column in zip(*parts, strict=True))
    ids = pl.Series([info.id for info in model.classes], dtype=pl.Int64)
    labels = pl.DataFrame({"class_id": ids.gather(best), "confidence": confidence})
    hopeless = pl.Series(unclear > np.maximum(confidence, 0.5))
    labels = labels.select(
        class_id=pl.when(~hopeless).then("class_id"),
        confidence=pl.when(hopeless).then(pl.Series(unclear)).otherwise("confidence").cast(float),
    )[cells.of_rows]

    follows_rule = np.zeros(rows.height, np.uint8)
    for system in snapshot.rule_systems:
        follows_rule |= (rows[system.column] == labels["class_id"]).fill_null(False).to_numpy()
    labels = labels.select(rows["item"], pl.all(), SOURCES.gather(follows_rule))
    return _with_answers(labels, model.crowd(snapshot)).lazy()


def _with_answers(labels: pl.DataFrame, crowd: people.Crowd) -> pl.DataFrame:
    given = crowd.labels.filter("by_person").select("item", "class_id", "confidence")
    unclassifiable = crowd.passed.filter("unclassifiable").select("item", confidence=1.0)
    answered = pl.concat([given, unclassifiable], how="diagonal")
    answered = answered.with_columns(source=pl.lit("person"))
    places = labels.select("item").with_row_index().join(answered, on="item")
    return labels.with_columns(
        labels[name].scatter(places["index"], places[name])
        for name in ("class_id", "confidence", "source")
    )
