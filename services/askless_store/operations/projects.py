"""Creating, changing, starting and pausing projects."""

import secrets

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from askless.domain.money import format_money
from askless.domain.project_settings import LearningOptions
from askless.errors import ConflictError, InvalidInputError
from askless.learning.audit.sizing import AuditOutlook, describe_audit
from askless.v1 import store_pb2 as pb
from askless_store import tasks
from askless_store.database import Db
from askless_store.messages import project_message
from askless_store.operations.classes import insert_class
from askless_store.operations.rule_systems import insert_rule_system
from askless_store.records import (
    find_project,
    given,
    lock_project,
    log_event,
    note_change,
    to_message,
)
from askless_store.registry import reads, writes
from askless_store.tables import Job, Project
from askless_store.work.queue import SIDE_KINDS, cancel, cancel_round, requeue
from askless_store.work.schedule import audit_price, has_items, send_lookups


@writes
def create_project(db: Db, request: pb.CreateProjectRequest) -> pb.CreatedProject:
    options = LearningOptions.model_validate_json(request.options)
    project = Project(
        name=request.name,
        folder=f"projects/{secrets.token_hex(8)}",
        budget=request.budget,
        options=options.model_dump_json(),
        guidelines=request.guidelines,
        fields=list(request.fields),
        batch_size=options.batch_size,
        lease_seconds=request.lease_seconds,
        **given(request, "buffer"),
    )
    db.add(project)
    try:
        db.flush()
    except IntegrityError:
        raise ConflictError(f"There is already a project {request.name!r}.") from None
    for new in request.classes:
        insert_class(db, project, new.name, new.description)
    for rules in request.rule_systems:
        insert_rule_system(db, project, rules)
    log_event(db, project, "project.created", budget=format_money(request.budget))
    audit = to_message(pb.AuditOutlook, _check_audit(db, project))
    return pb.CreatedProject(project=project_message(db, project), audit=audit)


@reads
def get_project(db: Db, request: pb.ProjectRef) -> pb.Project:
    return project_message(db, find_project(db, request.project))


@reads
def list_projects(db: Db, request: pb.KeyScope) -> pb.Projects:
    query = select(Project).order_by(Project.name)
    if request.HasField("project"):
        query = query.where(Project.name == request.project)
    return pb.Projects(projects=[project_message(db, row) for row in db.scalars(query).all()])


@writes
def update_project(db: Db, request: pb.UpdateProjectRequest) -> pb.Project:
    project = lock_project(db, request.project)
    settings = given(request, "guidelines", "fields", "buffer", "lease_seconds")
    for name, value in settings.items():
        setattr(project, name, value)
    if request.HasField("budget"):
        _set_budget(db, project, request.budget)
        settings["budget"] = format_money(request.budget)
    if options := given(request, "encoder", "target_accuracy"):
        _set_options(db, project, options)
    if "budget" in settings or "target_accuracy" in options:
        _check_audit(db, project)
    log_event(db, project, "project.changed", **settings, **options)
    return project_message(db, project)


def _check_audit(db: Db, project: Project) -> AuditOutlook:
    price = audit_price(db, project)
    return describe_audit(
        LearningOptions.model_validate_json(project.options), project.budget, price
    )


def _set_budget(db: Db, project: Project, budget: int) -> None:
    if budget < project.spent + project.reserved:
        tasks.withdraw_free(db, project)
    if budget < project.spent + project.reserved:
        least = format_money(project.spent + project.reserved)
        raise InvalidInputError(f"The budget cannot be under {least}, which is spent or promised.")
    project.budget = budget
    note_change(project)


def _set_options(db: Db, project: Project, changes: dict[str, object]) -> None:
    old = LearningOptions.model_validate_json(project.options)
    options = old.model_copy(update=changes)
    project.options = options.model_dump_json()
    if options.encoder != old.encoder:
        cancel(db, project, Job.kind.in_(("prepare", "encode")))
        project.space_folder, project.featured_items, project.prepared = None, 0, False
    cancel_round(db, project)
    note_change(project)


@writes
def start_project(db: Db, request: pb.ProjectRef) -> pb.Project:
    """Also resumes a paused project, and gives the jobs that gave up another try."""
    project = lock_project(db, request.project)
    if not has_items(db, project):
        raise ConflictError(f"The project has no items yet: `askless import {project.name} FILE`.")
    failed = select(Job).filter_by(project_id=project.id, state="failed")
    for job in db.scalars(failed.where(Job.kind.not_in(SIDE_KINDS))).all():
        job.crashes, job.error = 0, None
        requeue(db, job)
    if project.state in ("draft", "paused"):
        project.state, project.stop_reason = "running", None
        note_change(project)
        send_lookups(db, project)
        log_event(db, project, "project.started")
    return project_message(db, project)


@writes
def pause_project(db: Db, request: pb.ProjectRef) -> pb.Project:
    project = lock_project(db, request.project)
    if project.state == "draft":
        raise ConflictError("The project has not been started.")
    if project.state != "paused":
        project.state = "paused"
        log_event(db, project, "project.paused")
    return project_message(db, project)
