"""The files that a round reads: features, free rule systems' codes, and what vendors may see."""

from askless.domain.states import ProjectState
from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.jobs.queue import cancel, cancel_round, enqueue, ensure, params_of
from askless_store.jobs.tables import Job
from askless_store.lookups.queries import count_codes, find_rule_system, rule_systems_of
from askless_store.lookups.tables import RuleSystem
from askless_store.projects.queries import has_items
from askless_store.projects.tables import Project
from askless_store.queries import delete_of
from askless_store.registry import applies
from askless_store.rounds.phases import Change, note
from askless_store.rounds.sharing import prepare_sharing
from askless_store.rounds.tables import Artifact

# A feature space describes the texts that it was built on. Past this growth it is built again.
_SPACE_OUTGROWN = 10
_SPACE_ENOUGH_ITEMS = 5_000


# Rounds start after the first block, which holds the heaviest groups.
_BLOCK_GROUPS = 5_000


def prepare(db: Db, project: Project) -> bool:
    """Start what is missing of the files that a round reads; true once they are there."""
    if not has_items(db, project):
        return False
    shared = prepare_sharing(db, project)
    if project.state == ProjectState.DRAFT:
        return False
    featured = _prepare_features(db, project)
    covered = [_cover(db, project, rules) for rules in rule_systems_of(db, project)]
    return shared and featured and all(covered)


def _prepare_features(db: Db, project: Project) -> bool:
    files = project.preparation
    if files.featured_items == project.next_item:
        return files.encoded_groups > 0
    params = pb.JobParams(stop=project.next_item)
    outgrown = project.next_item > _SPACE_OUTGROWN * files.space_items
    stale = not files.groups or (outgrown and files.space_items < _SPACE_ENOUGH_ITEMS)
    if files.space_folder and not stale:
        params.space_folder, params.start = files.space_folder, files.featured_items
    ensure(db, project, "prepare", params, "prepare")
    return False


def _cover(db: Db, project: Project, rules: RuleSystem) -> bool:
    if not rules.covers_pool or rules.covered_items == project.next_item:
        return True
    params = pb.JobParams(
        rule_system=rules.number, start=rules.covered_items, stop=project.next_item
    )
    ensure(db, project, "cover", params, f"cover:{rules.number}")
    return False


def drop_features(db: Db, project: Project) -> None:
    cancel(db, project, Job.kind.in_(("prepare", "encode")))
    project.preparation.space_folder, project.preparation.featured_items = None, 0
    note(project, Change.FILES_OUTDATED)


@applies("prepare")
def _prepared(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    params, files = params_of(job), project.preparation
    if not params.space_folder:
        cancel(db, project, Job.kind == "encode")
        cancel_round(db, project)
        delete_of(db, Artifact, project, Artifact.rule_system_id.is_(None))
        files.space_folder, files.space_items = job.folder, params.stop
        files.groups = files.encoded_groups = 0
    files.featured_items = params.stop
    files.groups += output.count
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


@applies("encode")
def _encoded(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    params = params_of(job)
    db.add(Artifact(project_id=project.id, folder=job.folder))
    project.preparation.encoded_groups += params.stop - params.start
    note(project, Change.PLAN_OUTDATED)


@applies("cover")
def _covered(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    params = params_of(job)
    rules = find_rule_system(db, project, params.rule_system)
    db.add(Artifact(project_id=project.id, rule_system_id=rules.id, folder=job.folder))
    rules.covered_items = params.stop
    count_codes(rules, dict(output.code_counts))
