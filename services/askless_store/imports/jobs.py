"""The jobs that read files into imports, and rewrite them."""

import json
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from askless.domain.accounts import ErasedAccounts
from askless.errors import NotFoundError
from askless.files.importing import stage_import
from askless.files.imports import StoredImport, unheld_items
from askless.files.inspection import inspect_file
from askless.files.options import ImportSummary, ReadOptions
from askless.files.packs import pushes_in, without_push
from askless.files.rereading import reread
from askless.files.row_files import ORIGINAL_FILE
from askless.files.sources import Source
from askless.loading.catalog import class_names, needed_columns, require_columns
from askless.loading.rows import layouts_of, open_import
from askless.runtime.jobs.runner import Work
from askless.v1 import store_pb2 as pb
from askless_store.jobs.cleanup import top_folder

_PREVIEW_ROWS = 20


def inspect_upload(work: Work) -> pb.JobOutput:
    (upload,) = work.params.uploads
    layouts = layouts_of(work.manifest().imports) if work.job.project else ()
    seen = inspect_file(
        work.upload(upload), _options(work), name=upload.name, rows=_PREVIEW_ROWS, layouts=layouts
    )
    return pb.JobOutput(result=seen.model_dump_json())


def import_files(work: Work) -> pb.JobOutput:
    """All of the files are staged before any becomes visible."""
    manifest = work.manifest()
    earlier = list(open_imports(work, manifest).values())
    columns = {column for row in manifest.imports for column in row.columns}
    output, summaries, next_item = pb.JobOutput(), [], manifest.next_item
    for position, upload in enumerate(work.params.uploads):
        folder = work.out / str(position)
        new = stage_import(
            work.upload(upload),
            _options(work),
            name=upload.name,
            earlier=earlier,
            first_item=next_item,
            folder=folder,
            erased=_erased_accounts(manifest),
            classes=class_names(manifest.project),
        )
        summaries.append(_result(new.summary, upload.name))
        columns.update(new.summary.columns)
        if new.stored:
            staged = staged_import(new.stored, folder)
            staged.name, staged.first_item = upload.name, next_item
            staged.held_erased = new.summary.erased > 0
            output.imports.append(staged)
            earlier.append(new.stored)
            next_item += staged.items
    require_columns(needed_columns(manifest.project), columns)
    output.result = json.dumps({"files": summaries})
    return output


def remove_rows(work: Work) -> pb.JobOutput:
    manifest = work.manifest()
    imports, wanted = open_imports(work, manifest), work.params.import_id
    if changed := next((n for n, old in imports.items() if wanted in pushes_in(old)["id"]), None):
        imports[changed] = without_push(imports[changed], wanted)
    else:
        changed = _named_import(work, manifest).id
        imports[changed] = imports[changed].withdrawn()
    output = rewrite_imports(work, manifest, imports, unheld_items(list(imports.values())), changed)
    output.result = json.dumps({"erased": len(output.erased_items)})
    return output


def reread_rows(work: Work) -> pb.JobOutput:
    manifest = work.manifest()
    imports, row = open_imports(work, manifest), _named_import(work, manifest)
    source = Source(work.storage.read(row.folder) / ORIGINAL_FILE, row.name)
    with TemporaryDirectory(dir=work.out) as scratch:
        new, read = reread(imports[row.id], _options(work), source, Path(scratch))
        imports[row.id] = new
        # With another account column, rows may turn out to be an erased account's.
        accounts = new.items.select("item", "account").collect()
        erased = _erased_accounts(manifest).among(accounts["account"])
        gone = accounts.filter(pl.col("account").is_in(erased.implode()))["item"]
        output = rewrite_imports(work, manifest, imports, gone, row.id, erasing=True)
    summary = ImportSummary(
        **read.model_dump(),
        added=0,
        known=read.taken - len(gone),
        erased=len(gone),
        digest=row.digest,
    )
    output.result = json.dumps({"files": [_result(summary, row.name)]})
    return output


def rewrite_imports(
    work: Work,
    manifest: pb.Manifest,
    imports: Mapping[int, StoredImport],
    gone: pl.Series,
    changed: int | None = None,
    *,
    erasing: bool = False,
) -> pb.JobOutput:
    """Write anew the import that has changed, and those that hold an item that is gone."""
    holders = {number for number, old in imports.items() if len(gone) and old.holds_any(gone)}
    # Files that were imported together share a folder, which can only go as a whole.
    doomed = {top_folder(row.folder) for row in manifest.imports if row.id in {*holders, changed}}
    output = pb.JobOutput(erased_items=gone)
    for row in manifest.imports:
        if top_folder(row.folder) in doomed:
            old, folder = imports[row.id], work.out / str(row.id)
            old.without(gone).write(folder)
            staged = staged_import(StoredImport.open(folder, old.layout), folder)
            staged.replaces, staged.held_erased = row.id, erasing and row.id in holders
            if row.id != changed:  # It brings no label that the project does not know of.
                staged.has_labels = False
            output.imports.append(staged)
    return output


def staged_import(stored: StoredImport, folder: Path) -> pb.StagedImport:
    own = stored.items.select(items=pl.len(), has_accounts=pl.col("account").count() > 0)
    return pb.StagedImport(
        **own.collect().row(0, named=True),
        has_labels=stored.held().select(pl.col("label").count() > 0).collect().item(),
        answers=stored.answers.collect().height,
        pushes=0 if stored.pushes is None else pushes_in(stored).height,
        subfolder=folder.name,
        digest=stored.digest,
        columns=stored.columns,
        layout=stored.layout.model_dump_json() if stored.layout else "",
    )


def open_imports(work: Work, manifest: pb.Manifest) -> dict[int, StoredImport]:
    return {row.id: open_import(work.storage, row) for row in manifest.imports}


def _named_import(work: Work, manifest: pb.Manifest) -> pb.Import:
    for row in manifest.imports:
        if row.id == work.params.import_id:
            return row
    raise NotFoundError(f"The project has no import {work.params.import_id}.")


def _options(work: Work) -> ReadOptions:
    return ReadOptions.model_validate_json(work.params.read_options)


def _erased_accounts(manifest: pb.Manifest) -> ErasedAccounts:
    return ErasedAccounts(frozenset(manifest.erased_accounts), manifest.account_salt)


def _result(summary: ImportSummary, name: str) -> dict[str, object]:
    return summary.model_dump(mode="json") | {"name": name}
