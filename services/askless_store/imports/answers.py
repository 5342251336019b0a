"""Trusted labels lie in their import's files, and join the answers when a snapshot is taken."""

from threading import Lock

import polars as pl
from cachetools import TTLCache, cached

from askless.files.row_files import ANSWERS_FILE
from askless.learning.snapshot import ANSWERS, IMPORTED
from askless.runtime.storage import Storage
from askless_store.database import Db
from askless_store.imports.tables import Import
from askless_store.projects.tables import Project
from askless_store.queries import rows_of
from askless_store.tasks.annotators import ADMIN, ever_named


def imported_answers(db: Db, project: Project) -> pl.DataFrame:
    """One for each item that a trusted file labels, as the snapshot has answers."""
    rows = rows_of(db, Import, project, Import.answers > 0)
    if not rows or (admin := ever_named(db, project, ADMIN)) is None:
        return ANSWERS.to_frame()
    standing = _standing(db.storage, tuple((row.folder, row.sequence) for row in rows))
    told = pl.col("class_id").is_not_null()
    answers = standing.with_columns(
        annotator=admin.number,
        worker=pl.lit(IMPORTED),
        kind=pl.when(told).then(pl.lit("class")).otherwise(pl.lit("cannot_tell")),
        purpose=pl.lit("correction"),
        price=0,
    )
    return answers.select(ANSWERS.names()).cast(ANSWERS)


@cached(TTLCache(8, 600), key=lambda _, files: files, lock=Lock())
def _standing(storage: Storage, files: tuple[tuple[str, int], ...]) -> pl.DataFrame:
    """A file that repeats a label does not make it newer than a correction in between."""
    given = pl.concat(
        pl.read_parquet(storage.read(folder) / ANSWERS_FILE, glob=False).with_columns(
            sequence=pl.int_range(1, pl.len() + 1) + first
        )
        for folder, first in files
    ).sort("item", "sequence")
    is_news = pl.any_horizontal(
        pl.col(name).ne_missing(pl.col(name).shift()) for name in ("item", "class_id")
    )
    return given.filter(is_news).unique("item", keep="last").sort("sequence")
