"""What each kind of job's output changes, in the transaction that ends the job."""

from collections.abc import Callable

from askless.v1 import store_pb2 as pb
from askless_store import erasure
from askless_store.database import Db
from askless_store.messages import model_message
from askless_store.records import (
    delete_of,
    find_rule_system,
    note_change,
    rule_systems_of,
)
from askless_store.specs import count_codes
from askless_store.tables import Artifact, Job, Model, Project
from askless_store.work import imports, measuring
from askless_store.work.notices import announce
from askless_store.work.queue import cancel, cancel_round, continue_as, enqueue, params_of
from askless_store.work.rounds import accept_round
from askless_store.work.schedule import send_lookups

# Rounds start after the first block, which holds the heaviest groups.
_BLOCK_GROUPS = 5_000
_MODELS_KEPT = 10


def _prepared(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    params = params_of(job)
    if not params.space_folder:
        cancel(db, project, Job.kind == "encode")
        cancel_round(db, project)
        delete_of(db, Artifact, project, Artifact.rule_system_id.is_(None))
        project.space_folder, project.space_items = job.folder, params.stop
        project.groups = project.encoded_groups = 0
    project.featured_items = params.stop
    project.groups += output.count
    # A small pool is one block, so that its first round sees all of it.
    size = output.count if output.count <= 2 * _BLOCK_GROUPS else _BLOCK_GROUPS
    for start in range(0, output.count, size or 1):
        block = pb.JobParams(
            space_folder=params.space_folder or job.folder,
            input_folder=job.folder,
            start=start,
            stop=min(start + size, output.count),
        )
        enqueue(db, project, "encode", block)


def _encoded(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    params = params_of(job)
    db.add(Artifact(project_id=project.id, folder=job.folder))
    project.encoded_groups += params.stop - params.start
    note_change(project)


def _covered(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    params = params_of(job)
    rules = find_rule_system(db, project, params.rule_system)
    db.add(Artifact(project_id=project.id, rule_system_id=rules.id, folder=job.folder))
    rules.covered_items = params.stop
    count_codes(rules, dict(output.code_counts))


def _shared(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    cancel_round(db, project)
    project.sharing_folder, project.sharing_items = job.folder, params_of(job).stop
    project.sharing_fields, project.shareable_items = list(params_of(job).fields), output.count


def _looked_up(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    if project.state == "running":  # More may have been reserved since the job last asked.
        send_lookups(db, project)


def _fitted(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    rule_systems = rule_systems_of(db, project)
    learned = output.model
    project.last_version += 1
    model = Model(
        project_id=project.id,
        version=project.last_version,
        method=learned.method,
        sequence=learned.sequence,
        answers=learned.answers,
        lookups=learned.lookups,
        folder=job.folder,
        space_folder=learned.space_folder,
        rule_epochs={
            str(row.number): row.epoch for row in rule_systems if row.number in learned.rule_systems
        },
    )
    db.add(model)
    old = Model.version <= model.version - _MODELS_KEPT
    delete_of(db, Model, project, old, ~Model.final, Model.version != (project.pinned_version or 0))
    announce(db, project, "model.published", version=model.version)
    continue_as(db, job, "rank", pb.JobParams(model=model_message(model, project, rule_systems)))


def _ranked(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    params = pb.JobParams(model=params_of(job).model, input_folder=job.folder)
    continue_as(db, job, "route", params)


def _routed(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    accept_round(db, project, output.proposal, params_of(job).model.version)


APPLY: dict[str, Callable[[Db, Project, Job, pb.JobOutput], None]] = {
    "import": imports.imported,
    "remove": imports.removed,
    "reread": imports.read_again,
    "prepare": _prepared,
    "encode": _encoded,
    "cover": _covered,
    "share": _shared,
    "lookup": _looked_up,
    "fit": _fitted,
    "rank": _ranked,
    "route": _routed,
    "erase": erasure.erased,
    "measure": measuring.measured,
}
