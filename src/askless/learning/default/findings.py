"""What a round can say about the classes and the imports, from the rows in view."""

import polars as pl
import torch

from askless.domain.findings import CONFUSED_FROM
from askless.learning import people
from askless.learning.default.model import Fitted
from askless.learning.default.outlook import Outlook
from askless.learning.default.tensors import array, one_hot
from askless.learning.item_index import ItemIndex
from askless.learning.method import Pool
from askless.learning.snapshot import Snapshot

FAMILIAR = 0.5  # the confidence from which a group counts as like something labelled


def class_findings(model: Fitted, outlook: Outlook, crowd: people.Crowd) -> pl.DataFrame:
    """In a pool too large to be all in view, `rows` is an estimate."""
    classes, beliefs = len(model.classes), outlook.beliefs
    rows = outlook.column(pl.col("rows") * pl.col("stands_for") / pl.col("parts"))
    labelled = one_hot(beliefs.argmax(1), classes).T * rows
    rival_rows, rival = (labelled @ beliefs).fill_diagonal_(0).max(1)
    confused = rival_rows > CONFUSED_FROM * labelled.sum(1).clamp(min=1)
    ids = pl.Series([info.id for info in model.classes], dtype=pl.Int64)
    answers = crowd.labels.group_by("class_id").agg(answers=pl.len())
    table = pl.select(
        class_id=ids,
        rows=pl.Series(array(labelled.sum(1).round().to(torch.int64))),
        confused_with=pl.when(pl.Series(array(confused))).then(ids.gather(array(rival))),
    )
    table = table.join(answers, on="class_id", how="left", maintain_order="left")
    return table.with_columns(pl.col("answers").fill_null(0))


def import_findings(pool: Pool, snapshot: Snapshot, outlook: Outlook) -> pl.DataFrame:
    view, beliefs = outlook.rows, outlook.beliefs
    unfamiliar = pl.Series(array(beliefs.amax(1) < FAMILIAR)) & (view["answered"] == 0)
    groups = view.select("group", pl.col("stands_for") / pl.col("parts"), unfamiliar=unfamiliar)
    weight = pl.col("stands_for") * pl.col("len")
    rows = pool.index.once(_rows_by_import, snapshot.imports).join(groups, on="group")
    shares = rows.group_by("first_item").agg(unfamiliar=weight.dot("unfamiliar") / weight.sum())
    return shares.sort("first_item").with_columns(pl.col("unfamiliar").round(6))


def _rows_by_import(index: ItemIndex, imports: tuple[int, ...]) -> pl.DataFrame:
    first = index.first_items(imports)
    return index.rows.lazy().select("group", first).group_by(pl.all()).len().collect()
