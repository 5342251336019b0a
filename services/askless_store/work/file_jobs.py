"""The jobs of the `files` queue."""

import json

import polars as pl

from askless.accounts import account_key
from askless.files.importing import EarlierImport, stage_import
from askless.files.options import ReadOptions
from askless.files.row_files import ITEMS_FILE, NUMBER_COLUMN, write_rows
from askless.inspection import inspect_file
from askless.jobs.runner import Work
from askless.privacy.sharing import shareable_items
from askless.stored.catalog import needed_columns, require_columns
from askless.stored.rows import (
    SHARING_FILE,
    imports_between,
    scan_items,
)
from askless.v1 import store_pb2 as pb
from askless_store.work.cleanup import top_folder

_PREVIEW_ROWS = 20


def _inspect(work: Work) -> pb.JobOutput:
    (upload,) = work.params.uploads
    options = ReadOptions.model_validate_json(work.params.read_options)
    seen = inspect_file(work.upload(upload), options, name=upload.name, rows=_PREVIEW_ROWS)
    return pb.JobOutput(result=seen.model_dump_json())


def _import(work: Work) -> pb.JobOutput:
    """All of the files are staged before any becomes visible."""
    manifest = work.manifest()
    options = ReadOptions.model_validate_json(work.params.read_options)
    earlier = [
        EarlierImport(work.storage.read(row.folder) / ITEMS_FILE, row.digest)
        for row in manifest.imports
    ]
    columns = {column for row in manifest.imports for column in row.columns}
    output, summaries, next_item = pb.JobOutput(), [], manifest.next_item
    for position, upload in enumerate(work.params.uploads):
        folder = work.out / str(position)
        summary = stage_import(
            work.upload(upload),
            options,
            name=upload.name,
            earlier=earlier,
            first_item=next_item,
            folder=folder,
        )
        summaries.append(summary.model_dump(mode="json") | {"name": upload.name})
        columns.update(summary.columns)
        if summary.added:
            present = pl.col("account", "label").is_not_null().any()
            has = pl.scan_parquet(folder / ITEMS_FILE).select(present).collect()
            output.imports.add(
                name=upload.name,
                subfolder=folder.name,
                first_item=next_item,
                items=summary.added,
                digest=summary.digest,
                columns=summary.columns,
                has_accounts=has["account"].item(),
                has_labels=has["label"].item(),
            )
            earlier.append(EarlierImport(folder / ITEMS_FILE, summary.digest))
            next_item += summary.added
    require_columns(needed_columns(manifest.project), columns)
    output.result = json.dumps({"files": summaries})
    return output


def _share(work: Work) -> pb.JobOutput:
    items = scan_items(work.storage, imports_between(work.manifest(), 0, work.params.stop))
    shared = shareable_items(items)["item"].implode()
    flags = items.select(shareable=pl.col("item").is_in(shared)).collect()
    flags.write_parquet(work.out / SHARING_FILE)
    return pb.JobOutput(count=int(flags["shareable"].sum()))


def _erase(work: Work) -> pb.JobOutput:
    imports = work.manifest().imports
    theirs = account_key(pl.col("account")) == work.params.account
    erased = {
        row.id: scan_items(work.storage, [row]).filter(theirs).select("item").collect()["item"]
        for row in imports
    }
    # Files that were imported together share a folder, which can only go as a whole.
    doomed = {top_folder(row.folder) for row in imports if len(erased[row.id])}
    output = pb.JobOutput()
    for row in imports:
        if top_folder(row.folder) in doomed:
            items, folder = erased[row.id], work.out / str(row.id)
            folder.mkdir()
            for name, column in NUMBER_COLUMN.items():
                rows = pl.scan_parquet(work.storage.read(row.folder) / name)
                kept = rows.filter(~pl.col(column).is_in(items.implode()))
                write_rows(kept, folder / name)
            output.imports.add(replaces=row.id, subfolder=folder.name, items=row.items - len(items))
            output.erased_items.extend(items)
    output.result = json.dumps({"erased": len(output.erased_items)})
    return output


HANDLERS = {"inspect": _inspect, "import": _import, "share": _share, "erase": _erase}
