"""The jobs that write a project's answered rows: to a file, or as another project's imports."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from askless.api.carrying import Carried
from askless.api.files import AnswersResult
from askless.domain.classes import UNCLASSIFIABLE, ClassNames, class_key
from askless.domain.frames import named
from askless.domain.states import ProjectState
from askless.errors import ConflictError, UnavailableError
from askless.files.answer_files import answers_table
from askless.files.imports import CARRIED, StoredImport
from askless.files.row_files import ANSWERED_ITEMS, STORED_ITEMS
from askless.files.tables import ITEM_COLUMN
from askless.files.writing import write_table
from askless.learning.audit.state import MEMO_KEY, AuditState
from askless.learning.snapshot import IMPORTED
from askless.learning.verdicts import verdicts
from askless.loading.catalog import class_names, current_ids, live_classes
from askless.loading.rows import open_import
from askless.runtime.jobs.runner import Work
from askless.runtime.storage import Storage
from askless.v1 import store_pb2 as pb
from askless_store.carrying.operations import origin_of
from askless_store.database import Database, Db
from askless_store.imports.jobs import staged_import
from askless_store.projects.catalog import manifest_of
from askless_store.projects.queries import find_project
from askless_store.projects.tables import Project
from askless_store.queries import rows_of
from askless_store.rounds.phases import Phase
from askless_store.rounds.snapshots import answers_in_force
from askless_store.tasks.annotators import ADMIN
from askless_store.tasks.tables import Annotator


@dataclass(frozen=True)
class _Answered:
    """A project's `verdicts`, with their annotators by name, and where their rows are."""

    verdicts: pl.DataFrame
    manifest: pb.Manifest

    @classmethod
    def of(cls, db: Db, project: Project) -> Self:
        if project.state == ProjectState.ERASED:
            raise ConflictError("The project that held the answers was erased.")
        if project.planning.phase == Phase.ERASING:
            raise UnavailableError(f"An erasure in {project.name!r} has yet to end.")
        manifest, people = manifest_of(db, project), rows_of(db, Annotator, project)
        answers = answers_in_force(db, project)
        answers = answers.with_columns(pl.col("class_id").replace(current_ids(manifest.project)))
        state = AuditState.model_validate(json.loads(project.planning.memo).get(MEMO_KEY, {}))
        found = verdicts(answers, [one.number for one in people if one.expert], state)
        name = named("annotator", {one.number: one.name for one in people})
        is_imported = (name == ADMIN) & (pl.col("worker") == IMPORTED)
        name = pl.when(is_imported).then(pl.lit(f"({IMPORTED})")).otherwise(name)
        return cls(found.with_columns(annotator=name), manifest)

    def rows(self, storage: Storage, items: pl.Series) -> Iterator[tuple[pb.Import, StoredImport]]:
        """Each import's own rows among these items, with any account that a later file gave."""
        imports = [(row, open_import(storage, row)) for row in self.manifest.imports]
        if not imports:
            return
        wanted = pl.col("item").is_in(items.implode())
        given = pl.concat(old.known.select("item", "account") for _, old in imports)
        accounts = given.filter(wanted).drop_nulls().unique("item").collect()
        for row, old in imports:
            own = old.items.filter(wanted).collect()
            if own.height:
                original = old.original.filter(pl.col(ITEM_COLUMN).is_in(own["item"].implode()))
                own = own.update(accounts, "item").update(own.select("item", "account"), "item")
                yield row, StoredImport(own.lazy(), original, layout=old.layout)


def export_answers(database: Database, work: Work) -> pb.JobOutput:
    with database.reading() as db:
        answered = _Answered.of(db, find_project(db, work.job.project))
    parts = [rows for _, rows in answered.rows(work.storage, answered.verdicts["item"])]
    name = named("class_id", class_names(answered.manifest.project).by_id, otherwise=UNCLASSIFIABLE)
    said = answered.verdicts.with_columns(
        label=pl.when("decided").then(name), votes=pl.format("{} of {}", "votes", "voters")
    )
    table, file = answers_table(parts, said), f"answers.{work.params.format}"
    write_table(table, work.out / file)
    result = AnswersResult(rows=table.height, undecided=table["label"].null_count())
    return pb.JobOutput(file=file, result=result.model_dump_json())


def carry_answers(database: Database, work: Work) -> pb.JobOutput:
    """Each copy keeps its file's columns, so that the file's rows are known when they come."""
    with database.reading() as db:
        answered = _Answered.of(db, origin := origin_of(db, work.params))
    manifest = work.manifest()
    names = class_names(manifest.project)
    kept = _in_new_classes(answered, names).filter("decided")
    kept = kept.filter(pl.col("believed") | pl.col("class_id").is_not_null())
    kept = kept.with_columns(
        label=pl.when(~pl.col("believed")).then(named("class_id", names.by_id))
    )
    output, next_item = pb.JobOutput(), manifest.next_item
    for row, old in answered.rows(work.storage, kept["item"]):
        new, folder = _renumbered(old, kept, next_item), work.out / str(row.id)
        new.write(folder)
        staged = staged_import(StoredImport.open(folder, new.layout, CARRIED), folder)
        staged.name, staged.first_item = f"answers from {origin.name}", next_item
        staged.replaces = row.id
        output.imports.append(staged)
        next_item += staged.items
    trusted = int(kept["believed"].sum())
    output.result = Carried(
        trusted=trusted,
        doubted=kept.height - trusted,
        left_behind=answered.verdicts.height - kept.height,
        erased_accounts=len(answered.manifest.erased_accounts),
    ).model_dump_json()
    return output


def _in_new_classes(answered: _Answered, names: ClassNames) -> pl.DataFrame:
    """Without the verdicts whose class the new project lacks."""
    ids = {
        old.id: names.ids[key]
        for old in live_classes(answered.manifest.project)
        for key in map(class_key, (old.name, old.path))
        if key in names.ids
    }
    old_id = pl.col("class_id")
    known = answered.verdicts.filter(old_id.is_null() | old_id.is_in(list(ids)))
    return known.with_columns(old_id.replace(ids))


def _renumbered(old: StoredImport, kept: pl.DataFrame, first_item: int) -> StoredImport:
    number = pl.int_range(pl.len()) + first_item
    said = kept.select("item", "class_id", "label", "believed")
    rows = old.items.drop("label").collect().join(said, "item", maintain_order="left")
    rows = rows.with_columns(item=number)
    return replace(
        old,
        items=rows.select(STORED_ITEMS.names()).lazy(),
        original=old.original.with_columns(number.alias(ITEM_COLUMN)),
        answers=rows.filter("believed").select(ANSWERED_ITEMS.names()).lazy(),
    )
