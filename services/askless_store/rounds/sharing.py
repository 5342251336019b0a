"""Working out which items vendors and outside models may see, and keeping that up to date."""

import json
from collections.abc import Sequence

import polars as pl

from askless.files.cells import with_text
from askless.files.recovery import likely_layout
from askless.loading.rows import (
    COMMON_TEXTS_FILE,
    SHARED_FIELD,
    SHARING_FILE,
    imports_between,
    only_columns,
    open_import,
    scan_items,
    scan_original,
)
from askless.loading.sources import policy_of
from askless.privacy.forecast import share_of_tasks
from askless.privacy.policy import check_share_when
from askless.privacy.sharing import as_shown, held_by_many
from askless.runtime.jobs.runner import Work
from askless.sources.replies import Unanswered
from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.imports.tables import Import
from askless_store.jobs.queue import cancel, cancel_round, ensure, params_of
from askless_store.jobs.tables import Job
from askless_store.lookups.queries import is_restricted, rule_systems_of
from askless_store.lookups.tables import Lookup
from askless_store.projects.tables import Project
from askless_store.queries import delete_of, rows_of
from askless_store.registry import applies
from askless_store.rounds.phases import Change, note
from askless_store.tasks import queries as tasks
from askless_store.tasks.tables import Annotator


def prepare_sharing(db: Db, project: Project) -> bool:
    """Start the job if someone outside needs it; true once nobody does."""
    files = project.preparation
    vendors = _vendors(db, project)
    fields = {name for vendor in vendors for name in vendor.fields} - set(tasks.OWN_FIELDS)
    known = files.sharing_items == project.next_item and fields <= set(files.sharing_fields)
    if known or not (vendors or any(map(is_restricted, rule_systems_of(db, project)))):
        return True
    params = pb.JobParams(stop=project.next_item, fields=sorted(fields))
    ensure(db, project, "share", params, "share")
    return False


def share_when_changed(db: Db, project: Project, before: Sequence[str] = ()) -> None:
    """What is no longer declared stops leaving at once, also in tasks that a vendor holds."""
    declared = project.settings.share_when
    if list(before) == declared:
        return
    columns = {column for row in rows_of(db, Import, project) for column in row.columns}
    check_share_when([rule for rule in declared if rule not in before], columns)
    if not set(before) <= set(declared):
        tasks.stop_sharing(db, project)
    if _vendors(db, project):
        tasks.withdraw_free(db, project)  # The queue was planned around what they could not see.
    share_again(db, project)


def share_again(db: Db, project: Project) -> None:
    cancel(db, project, Job.lane == "share")
    cancel_round(db, project)
    project.preparation.sharing_items = 0
    note(project, Change.FILES_OUTDATED)


def find_shareable(work: Work) -> pb.JobOutput:
    """A further column's value goes out only if enough holders have it with that text."""
    manifest = work.manifest()
    imports = imports_between(manifest, 0, work.params.stop)
    items = scan_items(work.storage, imports).select("text", "account", "group").collect()
    texts, accounts = as_shown(items["text"]), items["account"]
    is_common = held_by_many([texts], accounts)
    flags = {"shareable": is_common}
    if manifest.project.share_when:
        flags |= _businesses(work, manifest, imports).to_dict()
        flags["shareable"] = is_common | flags["payee"].is_not_null()
    for field in work.params.fields if imports else ():
        column = with_text(only_columns(scan_original(work.storage, imports), [field]), [field])
        for values in column.collect():  # None, if no file has such a column.
            flags[SHARED_FIELD + field] = held_by_many([texts, as_shown(values)], accounts)
    pl.DataFrame(flags).write_parquet(work.out / SHARING_FILE)
    texts.filter(is_common).unique().to_frame().write_parquet(work.out / COMMON_TEXTS_FILE)
    forecast = share_of_tasks(items["group"], flags["shareable"])
    return pb.JobOutput(count=int(flags["shareable"].sum()), result=json.dumps(forecast))


@applies("share")
def _shared(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    cancel_round(db, project)
    files = project.preparation
    files.sharing_folder, files.sharing_items = job.folder, params_of(job).stop
    files.sharing_fields, files.shareable_items = list(params_of(job).fields), output.count
    files.shareable_tasks = json.loads(output.result or "null")
    delete_of(db, Lookup, project, Lookup.unanswered == Unanswered.PRIVATE)  # They may go now.


def _businesses(work: Work, manifest: pb.Manifest, imports: Sequence[pb.Import]) -> pl.DataFrame:
    policy = policy_of(manifest)
    parts = [pl.DataFrame(schema={"payee": pl.String, "mcc": pl.String})]
    for row in imports:
        stored = open_import(work.storage, row)
        amounts = scan_items(work.storage, [row]).select("amount").collect()
        parts.append(policy.businesses(amounts, stored.original, likely_layout(stored)))
    return pl.concat(parts)


def _vendors(db: Db, project: Project) -> list[Annotator]:
    return [row for row in rows_of(db, Annotator, project) if row.active and row.restricted]
