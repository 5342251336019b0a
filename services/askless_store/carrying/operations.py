"""Creating a project from another's classes, rule systems and settings, and then its answers."""

from pydantic import ValidationError
from sqlalchemy import func, select

from askless.api import carrying as api
from askless.api.projects import NewClass, NewProject, NewRuleSystem
from askless.domain.classes import class_key
from askless.domain.money import to_units
from askless.domain.states import ProjectState
from askless.errors import ConflictError, InvalidInputError, describe_invalid
from askless.v1 import store_pb2 as pb
from askless_store.access.log import log_event
from askless_store.access.tables import Event
from askless_store.database import Db
from askless_store.imports.operations import add_imports
from askless_store.imports.tables import Import
from askless_store.jobs.operations import shown_job
from askless_store.jobs.queue import continue_as, enqueue, params_of
from askless_store.jobs.tables import Job
from askless_store.lookups.queries import rule_systems_of, spec_of
from askless_store.lookups.rule_systems import insert_rule_system
from askless_store.projects.class_list import class_list, classes_of, note_class_change
from askless_store.projects.operations import insert_project, shown_created
from askless_store.projects.queries import find_project
from askless_store.projects.tables import Project
from askless_store.registry import applies, writes


@writes
def copy_project(db: Db, call: pb.Call, copy: api.ProjectCopy) -> api.CopiedProject:
    origin = find_project(db, call.project)
    if origin.state == ProjectState.ERASED:
        raise ConflictError(f"The project {origin.name!r} was erased.")
    project = insert_project(db, _new_project(db, origin, copy))
    _keep_former_names(db, origin, project)
    given = {rules.name for rules in copy.rule_systems}
    for row in rule_systems_of(db, origin):
        if not row.imported_labels and row.name not in given:
            same = NewRuleSystem(name=row.name, spec=spec_of(row), price=to_units(row.price))
            insert_rule_system(db, project, same)
    for rules in copy.rule_systems:
        insert_rule_system(db, project, rules)
    job = enqueue(db, project, "carry", _params(db, origin), lane="files", owner=call.caller.key)
    log_event(db, origin, "project.copied", to=project.name)
    log_event(db, project, "carry.requested", job=job.token, origin=origin.name)
    return api.CopiedProject(**dict(shown_created(db, project)), job=shown_job(job, project))


@applies("carry")
def _carried(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    origin = origin_of(db, params_of(job))
    if (now := _params(db, origin)) != params_of(job):  # It may have copied rows since erased.
        continue_as(db, job, "carry", now)
        return
    for staged, row in zip(output.imports, add_imports(db, project, job, output), strict=True):
        # Once more rows are pushed there, the import that was copied may be part of a pack.
        copied = db.get(Import, staged.replaces)
        row.origin = (copied and copied.origin) or origin.id


def origin_of(db: Db, params: pb.JobParams) -> Project:
    """By its folder, since an erased project's name is free for another."""
    return db.scalars(select(Project).filter_by(folder=params.origin)).one()


def _params(db: Db, origin: Project) -> pb.JobParams:
    erasing = Event.action.in_(("erasure.requested", "project.erased"))
    erasures = db.execute(select(func.count()).where(Event.project_id == origin.id, erasing))
    return pb.JobParams(origin=origin.folder, start=erasures.scalar_one())


def _new_project(db: Db, origin: Project, copy: api.ProjectCopy) -> NewProject:
    try:
        settings = origin.settings.changed(copy.settings)
    except ValidationError as error:
        raise InvalidInputError(describe_invalid(error.errors())) from None
    classes = copy.classes or [
        NewClass(name=one.name, description=one.description, parent=one.parent or "")
        for one in class_list(db, origin).live
    ]
    return NewProject(**dict(settings), name=copy.name, budget=copy.budget, classes=classes)


def _keep_former_names(db: Db, origin: Project, project: Project) -> None:
    """Rule systems and files may still use the names of renamed and merged classes."""
    old, new = class_list(db, origin), class_list(db, project).names.ids
    rows = {row.id: row for row in classes_of(db, project)}
    for known in old.rows:
        if kept := new.get(class_key(old.names.by_id[known.id])):
            unused = [n for n in (known.name, *known.former_names) if class_key(n) not in new]
            rows[kept].former_names = sorted({*rows[kept].former_names, *unused})
    note_class_change(project)
