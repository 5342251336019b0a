"""The audit's rows in the order of their hashes, and what is known of each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from askless.domain.money import UNIT
from askless.learning.audit.blinding import IS_AUDIT, LOOKUP, marked
from askless.learning.audit.reference import last_words
from askless.learning.audit.sizing import audit_rows
from askless.learning.audit.state import AuditState
from askless.learning.hashing import hash_items
from askless.learning.item_index import ItemIndex
from askless.learning.method import Pool
from askless.learning.plan import Ranking
from askless.learning.snapshot import Annotator, RuleSystem, Snapshot

# With its tests of a target, an audit may grow to this many times its size.
GROWTH_FOR_TESTS = 2


@dataclass(frozen=True)
class Sample:
    """`rows` has `item`, `shareable`, `label` (as it would be without the audit), `truth`, `kind`
    and `annotator` (of the answer that stands), `settled` (nothing more will be learned of the
    row), `open` (a task asks about it), `awaited` (that task's answer will settle it), and for
    each rule system its column and `known(system)`.
    """

    rows: pl.DataFrame
    auditors: list[Annotator]
    size: int  # what the audit is to reach
    price: int  # of a row, with its lookups
    pool_rows: int
    mended: int  # wrong labels in the whole pool that audit answers replace


def known(system: RuleSystem) -> str:
    return f"{system.column}_known"


def draw(
    label: Callable[[pl.Series], pl.DataFrame],
    pool: Pool,
    snapshot: Snapshot,
    auditors: Sequence[Annotator],
) -> Ranking:
    """The tables that routing needs, which has neither the pool nor the model.

    `label` gives the labels that some items would have without the audit.
    """
    state = AuditState.of(snapshot)
    price = row_price(auditors, snapshot)
    size = audit_rows(snapshot.options, snapshot.budget, price)
    growth = GROWTH_FOR_TESTS if snapshot.options.target_accuracy else 1
    drawn = pool.index.once(_first_by_hash, max(size * growth, state.asked), snapshot.options.seed)

    audited = snapshot.answers.filter(IS_AUDIT)["item"]
    rows = pool.index.named(pl.concat([drawn["item"], audited]), pl.exclude("item", "group"))
    # Open tasks may have been answered by the time that routing reads these tables.
    asked = pl.concat([snapshot.answers["item"], snapshot.open_tasks["item"]])
    answered = rows.filter(pl.col("item").is_in(asked.implode()))
    labels = answered.select("item", label=pl.lit(None, pl.Int64))
    if not answered.is_empty():
        labels = label(answered["item"]).select("item", label="class_id")
    columns = [system.column for system in snapshot.rule_systems if system.covers_pool]
    rows = rows.select("item", "shareable", *columns).join(drawn, on="item", how="left")
    return {
        "audit": rows.join(labels, on="item", how="left").sort("item"),
        "audit_pool": pl.DataFrame({"rows": [pool.index.rows.height]}),
    }


def read_sample(
    ranking: Ranking, snapshot: Snapshot, state: AuditState, auditors: list[Annotator]
) -> Sample:
    counts = IS_AUDIT | pl.col("annotator").is_in([auditor.id for auditor in auditors])
    words = last_words(snapshot.answers, counts, snapshot, state)
    unseen = pl.lit(bool(auditors) and all(auditor.external for auditor in auditors))
    rows = (
        ranking["audit"]
        .join(words.select("item", "annotator", "kind", truth="class_id"), on="item", how="left")
        .with_columns(
            settled=pl.col("annotator").is_not_null() | (unseen & ~pl.col("shareable")),
            open=pl.col("item").is_in(snapshot.open_tasks["item"].implode()),
            awaited=pl.col("item").is_in(snapshot.open_tasks.filter(counts)["item"].implode()),
        )
    )
    overruling = marked(words, state).filter(IS_AUDIT | pl.col("expert"))
    audited = rows.join(overruling, on="item", how="semi")
    mended = audited.drop_nulls("truth").filter(pl.col("truth").ne_missing(pl.col("label")))
    for system in snapshot.rule_systems:
        rows = _with_rule(rows, system, snapshot)
    pool_rows, price = ranking["audit_pool"]["rows"][0], row_price(auditors, snapshot)
    rows = rows.drop_nulls("position").sort("position")
    size = min(audit_rows(snapshot.options, snapshot.budget, price), len(rows))
    return Sample(rows, auditors, size, price, pool_rows, len(mended))


def row_price(auditors: Sequence[Annotator], snapshot: Snapshot) -> int:
    present = [auditor for auditor in auditors if auditor.available] or auditors
    lookups = sum(system.price for system in snapshot.rule_systems if not system.covers_pool)
    return min((auditor.price for auditor in present), default=UNIT) + lookups


def _first_by_hash(index: ItemIndex, count: int, seed: int) -> pl.DataFrame:
    items = index.rows["item"]
    hashes = hash_items(items, seed, "audit")
    first = np.argpartition(hashes, count)[:count] if count < len(items) else np.arange(len(items))
    return items.gather(first[np.argsort(hashes[first])]).to_frame().with_row_index("position")


def _with_rule(rows: pl.DataFrame, system: RuleSystem, snapshot: Snapshot) -> pl.DataFrame:
    if system.covers_pool:
        return rows.with_columns(pl.lit(True).alias(known(system)))
    made = snapshot.lookups.filter(pl.col("rule_system") == system.id).sort("sequence")
    made = made.unique(LOOKUP, keep="last").select(
        "item", pl.col("class_id").alias(system.column), pl.lit(True).alias(known(system))
    )
    return rows.join(made, on="item", how="left").with_columns(
        pl.col(known(system)).fill_null(False)
    )
