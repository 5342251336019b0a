"""Keeping a project's lists short, however often rows are pushed.

Each push is an import, and leaves small files of features and rule labels. Every so many pushes,
one job packs the imports into one, and another joins those files. Two jobs, because a job's folder
goes only as a whole, and an erasure that drops the features may leave the pack as it is.
"""

import json
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import takewhile
from pathlib import Path

import polars as pl
from sqlalchemy import delete, select, update

from askless.api import files as api
from askless.api.access import Page
from askless.domain.states import JobState
from askless.errors import NotFoundError
from askless.files.imports import StoredImport
from askless.files.options import Layout
from askless.files.packs import Part, joint_layout, pack, pushes_in
from askless.loading.rows import open_import
from askless.runtime.jobs.runner import Work
from askless.v1 import store_pb2 as pb
from askless_store.database import Database, Db
from askless_store.imports.jobs import staged_import
from askless_store.imports.queries import imports_of
from askless_store.imports.tables import Import
from askless_store.jobs.queue import IS_LIVE, PREPARING_KINDS, enqueue, params_of
from askless_store.jobs.tables import Job
from askless_store.ledger.allowance import first_new_item
from askless_store.lookups.queries import rule_systems_of
from askless_store.projects.catalog import manifest_of
from askless_store.projects.tables import Project
from askless_store.queries import row_of, rows_of
from askless_store.registry import applies, reads
from askless_store.rounds.tables import Artifact

LOOSE_PUSHES = 16
_FULL_PACK = 50_000  # items or pushes; a pack is written anew each time that it grows
_SMALL_FILE = 4 << 20


@reads
def list_pushes(db: Db, project: Project, call: pb.Call, page: Page) -> api.Pushes:
    if (row := row_of(db, Import, project, Import.id == call.id)) is None:
        raise NotFoundError(f"The project has no import {call.id}.")
    later = _pushes(db, row).filter(pl.col("id") > page.after)
    return api.Pushes(pushes=later.head(page.limit).to_dicts())


def is_packed(db: Db, project: Project, push: int) -> bool:
    packs = rows_of(db, Import, project, Import.pushes > 0, Import.place <= push, Import.id != push)
    return any(push in _pushes(db, row)["id"] for row in reversed(packs))


def _pushes(db: Db, row: Import) -> pl.DataFrame:
    return pushes_in(StoredImport.open(db.storage.read(row.folder)))


def pack_if_due(db: Db, project: Project) -> None:
    if db.scalar(select(Job.id).filter_by(project_id=project.id, kind="compact").where(IS_LIVE)):
        return
    for run in _runs(imports_of(db, project), _boundaries(db, project)):
        if len(run) >= LOOSE_PUSHES:
            params = pb.JobParams(imports=[row.id for row in run])
            enqueue(db, project, "compact", params, lane="files")
            manifest = manifest_of(db, project)
            blocks = [pb.Coverage(folders=manifest.feature_folders), *manifest.coverage]
            if blocks := [block for block in blocks if len(block.folders) > 1]:
                enqueue(db, project, "compact", pb.JobParams(blocks=blocks))
            return


def _boundaries(db: Db, project: Project) -> set[int]:
    """The items at which preparation takes up its work. It takes whole imports, so no pack may
    span one. Those that arise later are at the start, or after all of today's items.

    A pack has one date, so it also ends where a monthly budget's new items begin.
    """
    pending = select(Job).filter_by(project_id=project.id).where(Job.kind.in_(PREPARING_KINDS))
    unfinished = Job.state.in_((JobState.QUEUED, JobState.RUNNING, JobState.FAILED))
    return {
        project.preparation.featured_items,
        first_new_item(db, project),
        *(rules.covered_items for rules in rule_systems_of(db, project)),
        *(
            params_of(job).stop
            for job in db.scalars(pending.where(unfinished, Job.kind != "encode"))
        ),
    }


def _runs(imports: Sequence[Import], boundaries: set[int]) -> Iterator[list[Import]]:
    """Pushes and packs that follow each other, and that one layout reads."""
    run: list[Import] = []
    layout = None
    for row in imports:
        is_full = row.place is not None and max(row.items, row.pushes) >= _FULL_PACK
        is_loose = row.name == api.PUSHED and row.layout and not (row.removed or is_full)
        own = Layout.model_validate_json(row.layout) if is_loose else None
        parted = run and any(run[-1].first_item < b <= row.first_item for b in boundaries)
        if layout := (None if parted else own and layout and joint_layout(layout, own)):
            run.append(row)
        else:
            yield run
            run, layout = [row] if own else [], own
    yield run


def compact(database: Database, work: Work) -> pb.JobOutput:
    return _join_blocks(work) if work.params.blocks else _pack_imports(database, work)


def _pack_imports(database: Database, work: Work) -> pb.JobOutput:
    """Imports change only in this job's lane, but may have done so while it waited."""
    wanted = list(work.params.imports)
    with database.reading() as db:
        rows = [row for number in wanted if (row := db.get(Import, number))]
    if [row.id for row in max(_runs(rows, set()), key=len)] != wanted:
        return pb.JobOutput()
    stored = {row.id: row for row in work.manifest().imports}
    parts = [
        Part(row.id, row.created_at, open_import(work.storage, stored[row.id])) for row in rows
    ]
    layouts = [Layout.model_validate_json(row.layout) for row in rows]
    layout = reduce(lambda joint, own: joint_layout(joint, own) or joint, layouts)
    pack(parts, layout).write(folder := work.out / "pack")
    return pb.JobOutput(imports=[staged_import(StoredImport.open(folder, layout), folder)])


def _join_blocks(work: Work) -> pb.JobOutput:
    """The result has, for each new folder, those that it stands for."""
    manifest, joined = work.manifest(), {}
    in_use = {*manifest.feature_folders, *(f for one in manifest.coverage for f in one.folders)}

    def is_small(folder: str) -> bool:
        files = _files(work, folder) if folder in in_use else []
        return len(files) == 1 and files[0].stat().st_size < _SMALL_FILE

    for block in work.params.blocks:
        if len(last := list(takewhile(is_small, reversed(block.folders)))[::-1]) > 1:
            files = [_files(work, folder)[0] for folder in last]
            (out := work.out / str(block.rule_system)).mkdir()
            parts = [pl.read_parquet(file, glob=False) for file in files]
            pl.concat(parts).write_parquet(out / files[0].name, compression="lz4")
            joined[out.name] = last
    return pb.JobOutput(result=json.dumps(joined))


def _files(work: Work, folder: str) -> list[Path]:
    return list(work.storage.read(folder).glob("*.parquet"))


@applies("compact")
def _compacted(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    for staged in output.imports:
        _replace_by_pack(db, project, job, staged)
    for subfolder, folders in json.loads(output.result or "{}").items():
        old = rows_of(db, Artifact, project, Artifact.folder.in_(folders))
        if len(old) == len(folders):  # Or else they were dropped meanwhile.
            db.execute(delete(Artifact).where(Artifact.id.in_([row.id for row in old[1:]])))
            first = update(Artifact).filter_by(id=old[0].id)
            db.execute(first.values(folder=f"{job.folder}/{subfolder}"))


def _replace_by_pack(db: Db, project: Project, job: Job, staged: pb.StagedImport) -> None:
    """A new pack gets an id of its own, so that a push's id goes on meaning that push alone."""
    first, *rest = (db.get_one(Import, number) for number in params_of(job).imports)
    packed, latest = first, rest[-1].created_at
    if first.place is None:
        packed = Import(project_id=project.id, name=api.PUSHED, digest="")
        packed.place, packed.first_item = first.id, first.first_item
        db.add(packed)
        rest.append(first)
    packed.folder, packed.columns = f"{job.folder}/{staged.subfolder}", list(staged.columns)
    packed.items, packed.pushes, packed.created_at = staged.items, staged.pushes, latest
    packed.layout, packed.has_accounts = staged.layout, staged.has_accounts
    for row in rest:
        db.delete(row)
