"""A project's imported rows."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any

import polars as pl

from askless.files.cells import stacked
from askless.files.currencies import amount_columns, currencies
from askless.files.imports import StoredImport
from askless.files.options import Layout
from askless.files.recovery import likely_layout
from askless.files.row_files import ITEMS_FILE, ORIGINAL_FILE, scan_item_files, scan_rows
from askless.files.tables import ITEM_COLUMN
from askless.learning.columns import with_fields
from askless.runtime.storage import Storage
from askless.sources.replies import ANSWERS
from askless.sources.rows import rule_rows
from askless.v1 import store_pb2 as pb

SHARING_FILE = "sharing.parquet"
COMMON_TEXTS_FILE = "common_texts.parquet"
SHARED_FIELD = "field: "  # Starts the name of a further column's flags in that file.
CODES_FILE = "codes.parquet"


def imports_between(manifest: pb.Manifest, start: int, stop: int) -> list[pb.Import]:
    return [row for row in manifest.imports if start <= row.first_item < stop]


def open_import(storage: Storage, row: pb.Import) -> StoredImport:
    layout = Layout.model_validate_json(row.layout) if row.layout else None
    return StoredImport.open(storage.read(row.folder), layout, row.digest, removed=row.removed)


def layouts_of(imports: Iterable[pb.Import]) -> list[Layout]:
    """How a project's files were read, for reading the next."""
    recorded = (row.layout for row in imports if row.layout and not row.removed)
    return [Layout.model_validate_json(layout) for layout in recorded]


def scan_items(storage: Storage, imports: Iterable[pb.Import]) -> pl.LazyFrame:
    return scan_item_files([storage.read(row.folder) / ITEMS_FILE for row in imports])


def scan_original(storage: Storage, imports: Iterable[pb.Import]) -> pl.LazyFrame:
    """The files' own columns, row for row beside `scan_items`, and `ITEM_COLUMN`."""
    paths = [storage.read(row.folder) / ORIGINAL_FILE for row in imports]
    return stacked([scan_rows(path) for path in paths])


def scan_currencies(storage: Storage, imports: Iterable[pb.Import]) -> pl.LazyFrame:
    """The `currency` of each amount, or null, row for row beside `scan_items`."""
    none = pl.LazyFrame(schema={"currency": pl.String})
    opened = (open_import(storage, row) for row in imports)
    return pl.concat([none, *(currencies(one.original, amount_columns(one)) for one in opened)])


def with_stored_fields(
    storage: Storage, imports: Sequence[pb.Import], columns: Sequence[str]
) -> pl.DataFrame:
    """These columns of all items, and their fields. One import's `--feature` holds for them all."""
    features = {
        name: kind for layout in layouts_of(imports[::-1]) for name, kind in layout.features.items()
    }
    parts = [scan_item_files([]).select(columns).collect()]
    for row in imports:
        stored = open_import(storage, row)
        items = scan_items(storage, [row]).select(columns).collect()
        parts.append(with_fields(items, stored.original, likely_layout(stored), features))
    return pl.concat(parts, how="diagonal")


def amounts_of(storage: Storage, imports: Iterable[pb.Import]) -> set[str]:
    """The files' columns that hold the amounts, in every file that has them."""
    amounts: set[str] = set()
    others: set[str] = set()
    for row in imports:
        amounts.update(own := amount_columns(open_import(storage, row)))
        others.update(set(row.columns).difference(own))
    return amounts - others


def find_items(storage: Storage, manifest: pb.Manifest, numbers: Sequence[int]) -> pl.LazyFrame:
    """A few items, in order of number. Only the parts of the files that hold them are read."""
    return scan_items(storage, holders_of(manifest, numbers)).filter(_is_among("item", numbers))


def find_original(storage: Storage, manifest: pb.Manifest, numbers: Sequence[int]) -> pl.LazyFrame:
    """The files' own columns, row for row beside `find_items`."""
    rows = scan_original(storage, holders_of(manifest, numbers))
    return rows.filter(_is_among(ITEM_COLUMN, numbers)).drop(ITEM_COLUMN)


def only_columns(original: pl.LazyFrame, columns: Sequence[str]) -> pl.LazyFrame:
    return original.select(pl.selectors.by_name(columns, require_all=False))


def holders_of(manifest: pb.Manifest, numbers: Sequence[int]) -> list[pb.Import]:
    firsts = [row.first_item for row in manifest.imports]
    places = {bisect_right(firsts, number) - 1 for number in numbers}
    return [manifest.imports[place] for place in sorted(places) or [0]]


def _is_among(column: str, numbers: Sequence[int]) -> pl.Expr:
    return pl.col(column).is_in(pl.Series(numbers, dtype=pl.Int64).implode())


def rows_from_messages(rows: Sequence[pb.Row], columns: Sequence[str] = ()) -> pl.DataFrame:
    """Like `rule_rows`, for rows that came in a request."""

    def field(name: str) -> list[Any]:
        return [getattr(row, name) if row.HasField(name) else None for row in rows]  # type: ignore[arg-type]

    items = pl.DataFrame(
        [
            pl.Series("id", field("id"), pl.String),
            pl.Series("text", [row.text for row in rows], pl.String),
            pl.Series("amount", field("amount"), pl.Float64),
            pl.Series("date", [day and date.fromisoformat(day) for day in field("date")], pl.Date),
        ]
    )
    return rule_rows(items, columns_from_messages(rows, columns), columns)


def columns_from_messages(rows: Sequence[pb.Row], columns: Sequence[str]) -> pl.DataFrame:
    original = {name: [row.columns.get(name) for row in rows] for name in columns}
    return pl.DataFrame(original, dict.fromkeys(columns, pl.String))


def rows_to_messages(rows: pl.DataFrame) -> list[pb.Row]:
    """The reverse of `rows_from_messages`."""
    return [
        pb.Row(
            id=row["id"],
            text=row["text"],
            amount=row["amount"],
            date=row["date"] and row["date"].isoformat(),
            columns={name: str(v) for name, v in row["original"].items() if v is not None},
        )
        for row in rows.iter_rows(named=True)
    ]


def codes_to_messages(codes: Iterable[str | None]) -> list[pb.Code]:
    return [pb.Code(code=code) for code in codes]


def codes_from_messages(codes: Iterable[pb.Code]) -> pl.Series:
    return pl.Series("code", [code.code or None for code in codes], pl.String)


def answers_to_messages(answers: pl.DataFrame) -> list[pb.Code]:
    return [pb.Code(code=code, unanswered=reason) for code, reason in answers.iter_rows()]


def answers_from_messages(codes: Iterable[pb.Code]) -> pl.DataFrame:
    rows = [(code.code or None, code.unanswered or None) for code in codes]
    return pl.DataFrame(rows, ANSWERS, orient="row")
