"""Which rows come next, and whether the rule system may label them."""

from typing import cast

import numpy as np
import polars as pl
from scipy.special import entr

from askless.learning.hashing import hash_items
from askless.learning.method import Model, Pool
from askless.learning.paper.model import ACCEPT_FROM, ROWS_AT_ONCE, PaperModel
from askless.learning.paper.progress import (
    Progress,
    chosen_items,
    follow_ups,
    is_under_way,
    needs_first_rows,
    needs_people,
    next_batch_size,
    with_evidence,
)
from askless.learning.paper.words import words_of
from askless.learning.plan import Ranking
from askless.learning.snapshot import Snapshot


def rank(model: Model, pool: Pool, snapshot: Snapshot) -> Ranking:
    """Nothing while a batch is under way; then its `follow_ups`; then the next `batch`."""
    if is_under_way(snapshot):
        return {}
    if len(owed := follow_ups(pool, snapshot)):
        return {"follow_ups": owed.select("item", "shareable")}
    items = _select(cast(PaperModel, model), pool, snapshot)
    rows = with_evidence(pool.items.filter(pl.col("item").is_in(items.to_list())), snapshot)
    rows = items.to_frame().join(rows, on="item", maintain_order="left")
    if needs_first_rows(snapshot) or not needs_people(snapshot):
        accept = np.full(len(rows), not needs_people(snapshot))
    else:
        accept = cast(PaperModel, model).trust(rows["text"]) >= ACCEPT_FROM
    return {"batch": rows.select("item", "shareable", "looked_up", accept=pl.Series(accept))}


def _select(model: PaperModel, pool: Pool, snapshot: Snapshot) -> pl.Series:
    free = pool.items.filter(~chosen_items(snapshot))
    in_house = any(person.available and not person.external for person in snapshot.annotators)
    if needs_people(snapshot) and not in_house:
        free = free.filter("shareable")
    rows = free.select("item", "text").collect()
    draw = hash_items(rows["item"], snapshot.options.seed, f"paper {Progress.of(snapshot).chosen}")
    at_random = needs_first_rows(snapshot) or snapshot.options.strategy == "random"
    rows = rows.select(
        "item",
        entropy=pl.lit(0) if at_random else _entropy(model, rows["text"]),
        draw=draw,  # also breaks the ties between rows of the same words
    )
    order = ["entropy", "draw"]
    return rows.top_k(next_batch_size(snapshot), by=order).sort(order, descending=True)["item"]


def _entropy(model: PaperModel, texts: pl.Series) -> pl.Series:
    lines = words_of(texts)
    distinct = lines.unique().sort()
    entropy = np.zeros(len(distinct))
    for start in range(0, len(distinct), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        entropy[part] = entr(model.classify(distinct[part])).sum(axis=1)
    return lines.replace_strict(distinct, pl.Series(entropy), return_dtype=pl.Float64)
