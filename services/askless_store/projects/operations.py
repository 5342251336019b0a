"""Creating, changing, starting and pausing projects."""

import secrets

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from askless.api import projects as api
from askless.domain.money import format_money, to_millionths, to_units
from askless.domain.project_settings import ProjectSettings
from askless.domain.states import JobState, ProjectState
from askless.errors import ConflictError
from askless.learning.audit.sizing import AuditOutlook, describe_audit
from askless.v1 import store_pb2 as pb
from askless_store.access.log import log_event
from askless_store.database import Db
from askless_store.jobs.queue import SIDE_KINDS, cancel_round, requeue
from askless_store.jobs.tables import Job
from askless_store.ledger.allowance import allowance_of, set_monthly, set_total
from askless_store.lookups.operations import send_lookups
from askless_store.lookups.queries import rule_systems_of, shown_rule_system
from askless_store.lookups.rule_systems import insert_rule_system
from askless_store.models.operations import serving_model, shown_model
from askless_store.projects.class_list import class_list
from askless_store.projects.classes import insert_classes
from askless_store.projects.queries import has_items
from askless_store.projects.tables import Project
from askless_store.queries import shown
from askless_store.registry import reads, writes
from askless_store.rounds.pacing import audit_price
from askless_store.rounds.phases import Change, note
from askless_store.rounds.preparing import drop_features
from askless_store.rounds.sharing import share_when_changed
from askless_store.rounds.tables import Planning, Preparation


@writes
def create_project(db: Db, call: pb.Call, new: api.NewProject) -> api.CreatedProject:
    return shown_created(db, insert_project(db, new))


def insert_project(db: Db, new: api.NewProject) -> Project:
    project = Project(
        name=new.name,
        folder=f"projects/{secrets.token_hex(8)}",
        budget=to_millionths(new.budget),
        settings=shown(ProjectSettings, new),
        planning=Planning(batch_size=new.options.batch_size),
        preparation=Preparation(),
    )
    db.add(project)
    try:
        db.flush()
    except IntegrityError:
        raise ConflictError(f"There is already a project {new.name!r}.") from None
    insert_classes(db, project, new.classes)
    for rules in new.rule_systems:
        insert_rule_system(db, project, rules)
    log_event(db, project, "project.created", budget=format_money(project.budget))
    return project


def shown_created(db: Db, project: Project) -> api.CreatedProject:
    audit = _check_audit(db, project)
    outlook = shown(api.AuditOutlook, audit, cost=to_units(audit.cost)) if audit.rows else None
    return api.CreatedProject(**dict(_shown(db, project)), audit=outlook)


@reads
def get_project(db: Db, project: Project) -> api.Project:
    return _shown(db, project)


@reads
def list_projects(db: Db, call: pb.Call) -> api.Projects:
    query = select(Project).order_by(Project.name)
    if call.caller.HasField("project"):
        query = query.filter_by(name=call.caller.project)
    return api.Projects(projects=[_shown(db, row) for row in db.scalars(query).all()])


@writes
def change_project(db: Db, project: Project, change: api.ProjectChange) -> api.Project:
    old, changes = project.settings.options, change.model_dump(exclude_none=True)
    declared, project.settings = project.settings.share_when, project.settings.changed(changes)
    share_when_changed(db, project, declared)
    options = project.settings.options
    if change.budget is not None:
        amount = to_millionths(change.budget)
        (set_monthly if change.per else set_total)(db, project, amount)
        changes["budget"] = format_money(amount)
    if options != old:
        project.planning.batch_size = options.batch_size
        cancel_round(db, project)
        note(project, Change.MODEL_OUTDATED)
    if options.encoder != old.encoder:
        drop_features(db, project)
    if changes.keys() & {"budget", "audit", "target_accuracy"} and not allowance_of(db, project):
        _check_audit(db, project)
    log_event(db, project, "project.changed", **changes)
    return _shown(db, project)


@writes
def start_project(db: Db, project: Project) -> api.Project:
    """Also resumes a paused project, and gives the jobs that gave up another try."""
    if not has_items(db, project):
        raise ConflictError(f"The project has no items yet: `askless import {project.name} FILE`.")
    failed = select(Job).filter_by(project_id=project.id, state=JobState.FAILED)
    for job in db.scalars(failed.where(Job.kind.not_in(SIDE_KINDS))).all():
        job.crashes, job.error = 0, None
        requeue(db, job)
    if project.state in (ProjectState.DRAFT, ProjectState.PAUSED):
        project.state = ProjectState.RUNNING
        note(project, Change.PLAN_OUTDATED)
        send_lookups(db, project)
        log_event(db, project, "project.started")
    return _shown(db, project)


@writes
def pause_project(db: Db, project: Project) -> api.Project:
    if project.state == ProjectState.DRAFT:
        raise ConflictError("The project has not been started.")
    if project.state != ProjectState.PAUSED:
        project.state = ProjectState.PAUSED
        log_event(db, project, "project.paused")
    return _shown(db, project)


def _check_audit(db: Db, project: Project) -> AuditOutlook:
    price = audit_price(db, project)
    return describe_audit(project.settings.options, project.budget, price)


def _shown(db: Db, project: Project) -> api.Project:
    model = serving_model(db, project)
    return shown(
        api.Project,
        project,
        **dict(project.settings),
        budget=to_units(project.budget),
        classes=class_list(db, project).live,
        rule_systems=[shown_rule_system(row) for row in rule_systems_of(db, project)],
        model=model and shown_model(model, project),
    )
