"""Reading an import's stored rows again, with other options."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from askless.files.columns import assign_roles
from askless.files.imports import StoredImport
from askless.files.layouts import layout_of, on_top, stated
from askless.files.options import (
    FIELD_OPTIONS,
    NO_COLUMN,
    OPENING_OPTIONS,
    Layout,
    ReadOptions,
    ReadSummary,
)
from askless.files.recovery import likely_layout
from askless.files.roles import SINGLE_ROLES, Roles
from askless.files.row_files import ITEMS_FILE, scan_item_files, writing_behind
from askless.files.screening import check_cells
from askless.files.sources import Source
from askless.files.staging import grouped
from askless.files.tables import BATCH_CELLS, ITEM_COLUMN, Batch, Header, Table
from askless.files.values import Values
from askless.files.vocabulary import PAYER, named


def reread(
    old: StoredImport, given: ReadOptions, source: Source, scratch: Path
) -> tuple[StoredImport, ReadSummary]:
    """Only the fields that `given` speaks of change. The result's items lie in `scratch`."""
    if fixed := [name for name in OPENING_OPTIONS if name in stated(given)]:
        raise source.error(
            f"its rows are stored as cells, which --{fixed[0]} cannot change; "
            "remove the import, and import the file again"
        )
    if given.trusted:
        raise source.error("to trust its labels, import the file again with --label and --trusted")
    before = likely_layout(old)
    fields = _fields_to_read(given, before)
    options = on_top(given, before.options)
    table = _table(old, source)
    roles = _roles(table, options, fields)
    values = Values(table, roles, options, before)

    with writing_behind(scratch / ITEMS_FILE, None, grouped) as write:
        start = 0
        for batch in table.batches():
            read = values.read(batch)
            check_cells(table, roles, read)
            stored = old.items.slice(start, len(batch.lines)).collect()
            write(stored.drop("group").with_columns(read.items.select(fields).get_columns()))
            start += len(batch.lines)

    layout = _changed(old, values.settled(layout_of(table.columns, roles, options)), fields)
    # Of the rows that it found known, the cells were not kept.
    stale = [pl.lit(None, pl.String).alias(name) for name in ("account", "label") if name in fields]
    items_read = scan_item_files([scratch / ITEMS_FILE])
    new = replace(old, items=items_read, known=old.known.with_columns(stale), layout=layout)
    notes = [*roles.notes, *values.notes()]
    if "label" in roles.single and old.known.head(1).collect().height:
        notes.append("To label the rows that other files brought, import this one with --label.")
    used = layout.used | {role: [name] for role, name in roles.single.items() if role == "label"}
    used["feature"] = list(layout.features)
    summary = ReadSummary(
        format=table.format,
        used={field: names for field, names in used.items() if names},
        columns=table.columns,
        taken=start,
        notes=notes,
    )
    return new.withdrawn() if old.removed else new, summary


def _fields_to_read(given: ReadOptions, before: Layout) -> list[str]:
    said = stated(given).keys()
    fields = [field for field, names in FIELD_OPTIONS.items() if not said.isdisjoint(names)]
    # Whether the payer or the payee is the counterparty depends on the amount's sign.
    by_sign = before.payer_payee or named(before.used.get("text", []), PAYER)
    if "amount" in fields and "text" not in fields and by_sign and not before.options.text:
        fields.append("text")
    return fields


def _roles(table: Table, options: ReadOptions, fields: list[str]) -> Roles:
    """No column is sought for a field that stays, so none can be found unclear."""
    idle = {name for field, names in FIELD_OPTIONS.items() if field not in fields for name in names}
    said = {name: value for name, value in stated(options).items() if name not in idle}
    absent = dict.fromkeys(idle.intersection(SINGLE_ROLES), NO_COLUMN)
    return assign_roles(table, ReadOptions(**said | absent), with_text="text" in fields)


def _table(old: StoredImport, source: Source) -> Table:
    columns = old.columns
    height, step = old.items.select(pl.len()).collect().item(), BATCH_CELLS // max(len(columns), 4)

    def batches() -> Iterator[Batch]:
        for first in range(0, max(height, 1), step):
            cells = old.original.slice(first, step).drop(ITEM_COLUMN).collect()
            yield Batch.even(
                cells, old.items.slice(first, step).select("line").collect().to_series()
            )

    numbered = all(name.isdecimal() for name in columns)
    return Table(source, "stored rows", columns, batches, Header() if numbered else None)


def _changed(old: StoredImport, read: Layout, fields: list[str]) -> Layout:
    """The recorded layout, with these fields as they were read now."""
    layout = old.layout or Layout(columns=read.columns)
    names = {name for field in fields for name in FIELD_OPTIONS[field]} | {"feature"}
    kept = {name: value for name, value in stated(layout.options).items() if name not in names}
    new = {name: value for name, value in stated(read.options).items() if name in names}
    amount = read if "amount" in fields else layout
    return Layout(
        columns=layout.columns,
        **amount.model_dump(include={"money", "marks", "flipped", "decimal"}),
        options=ReadOptions(**kept | new),
        used=layout.used | {field: read.used[field] for field in fields if field in read.used},
        payer_payee=(read if "text" in fields else layout).payer_payee,
        features=read.features,
        date_order=(read if "date" in fields else layout).date_order,
    )
