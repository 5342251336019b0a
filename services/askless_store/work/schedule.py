"""What a project needs next, worked out from its rows after every change."""

from sqlalchemy import select

from askless.domain.money import UNIT
from askless.domain.project_settings import LearningOptions
from askless.learning.audit.sizing import audit_rows
from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.messages import model_message
from askless_store.records import count_of, row_of, rows_of, rule_systems_of
from askless_store.tables import (
    LOOKUP_IS_OPEN,
    Annotator,
    Import,
    Job,
    Lookup,
    Model,
    Project,
    RuleSystem,
    Task,
)
from askless_store.tasks import IS_OPEN, OWN_FIELDS, PROJECT, has_free
from askless_store.work.measuring import model_to_measure
from askless_store.work.notices import announce
from askless_store.work.queue import enqueue, pending_job

# A feature space describes the texts that it was built on. Past this growth it is built again.
_SPACE_OUTGROWN = 10
_SPACE_ENOUGH_ITEMS = 5_000
_MAX_BATCH = 4_000
_FEWEST_ROUNDS = 30

_ROUND = select(Job.id).where(Job.project_id == PROJECT, Job.lane == "round", Job.state != "done")


def advance(db: Db, project: Project) -> None:
    if project.state == "erased" or project.erasing or project.next_item == 0:
        return
    if not project.prepared:
        project.prepared = has_items(db, project) and _prepare(db, project)
    if not project.prepared:
        return
    if _round_is_due(db, project):
        project.refit_now = False
        _resize_batch(project)
        enqueue(db, project, "fit", pb.JobParams(), lane="round")
    if model := model_to_measure(db, project):
        version = model_message(model, project, rule_systems_of(db, project))
        params = pb.JobParams(model=version, stop=project.findings_version or 0)
        _ensure(db, project, "measure", params, "measure")
    elif project.state == "running" and project.stop_reason:
        _finish(db, project)


def has_items(db: Db, project: Project) -> bool:
    return row_of(db, Import, project, Import.items > 0) is not None


def has_room(db: Db, project: Project) -> bool:
    """Whether a round may buy more now."""
    if project.state != "running":
        return False
    if project.buffer == 0:
        room = count_of(db, Task, project, IS_OPEN) == 0
    else:
        wanted = max(project.buffer or project.batch_size, project.demand)
        room = not has_free(db, project, wanted)
    # Waiting for lookups keeps people from being paid for what the rules are about to say.
    return room and not has_open_lookups(db, project) and has_annotator(db, project)


def spares_audit(db: Db, project: Project, cost: int = 0) -> bool:
    """Whether a whole new audit could still be paid after this cost.

    When the pool changes, its audit comes before whatever was planned for the old one.
    """
    options, price = LearningOptions.model_validate_json(project.options), audit_price(db, project)
    left = project.budget - project.spent - project.reserved - cost
    return audit_rows(options, project.budget, price) * price <= left


def audit_price(db: Db, project: Project) -> int:
    """An audited row costs an answer from the dearest annotator, and its lookups."""
    prices = [row.price for row in rows_of(db, Annotator, project, Annotator.active.expression)]
    return max(prices, default=UNIT) + sum(row.price for row in rule_systems_of(db, project))


def has_open_lookups(db: Db, project: Project) -> bool:
    return row_of(db, Lookup, project, LOOKUP_IS_OPEN) is not None


def has_annotator(db: Db, project: Project) -> bool:
    return row_of(db, Annotator, project, Annotator.active.expression) is not None


def send_lookups(db: Db, project: Project) -> None:
    """One job for each rule system, so that its rate limit holds across replicas."""
    waiting = select(Lookup.rule_system_id).where(Lookup.project_id == project.id, LOOKUP_IS_OPEN)
    for number in db.scalars(select(RuleSystem.number).where(RuleSystem.id.in_(waiting))).all():
        _ensure(db, project, "lookup", pb.JobParams(rule_system=number), f"lookup:{number}")


def _finish(db: Db, project: Project) -> None:
    project.state, project.demand = "finished", 0
    if model := row_of(db, Model, project, Model.version == project.last_version):
        model.final = True
    announce(db, project, "project.stopped", reason=project.stop_reason)


def _round_is_due(db: Db, project: Project) -> bool:
    unplanned = project.changes - project.planned_changes
    if not (project.refit_now or unplanned) or db.scalar(_ROUND, {"project": project.id}):
        return False
    if project.refit_now:
        return True
    # With nothing left to buy, refit for each batch of answers rather than for each answer.
    if project.awaits_answers and unplanned < project.batch_size:
        return count_of(db, Task, project, IS_OPEN) == 0 and has_room(db, project)
    return has_room(db, project)


def _resize_batch(project: Project) -> None:
    """Small rounds choose best, so they grow only while people wait, and stay a small share."""
    options = LearningOptions.model_validate_json(project.options)
    if project.buffer == 0 or options.method == "paper":
        return
    committed = project.spent + project.reserved
    affordable = project.planned_tasks * project.budget // committed if committed else _MAX_BATCH
    most = min(_MAX_BATCH, project.planned_tasks // 2, affordable // _FEWEST_ROUNDS)
    wanted = project.batch_size * 2 if project.starved else project.batch_size * 3 // 4
    project.batch_size, project.starved = max(options.batch_size, min(wanted, most)), False


def _prepare(db: Db, project: Project) -> bool:
    """Start what is missing of the files that a round reads; true once they are there."""
    shared = _share(db, project)
    if project.state == "draft":
        return False
    featured = _prepare_features(db, project)
    covered = [_cover(db, project, rules) for rules in rule_systems_of(db, project)]
    return shared and featured and all(covered)


def _share(db: Db, project: Project) -> bool:
    vendors = [row for row in rows_of(db, Annotator, project) if row.active and row.restricted]
    fields = {name for vendor in vendors for name in vendor.fields} - set(OWN_FIELDS)
    known = project.sharing_items == project.next_item and fields <= set(project.sharing_fields)
    if known or not vendors:
        return True
    params = pb.JobParams(stop=project.next_item, fields=sorted(fields))
    _ensure(db, project, "share", params, "share")
    return False


def _prepare_features(db: Db, project: Project) -> bool:
    if project.featured_items == project.next_item:
        return project.encoded_groups > 0
    params = pb.JobParams(stop=project.next_item)
    outgrown = project.next_item > _SPACE_OUTGROWN * project.space_items
    stale = not project.groups or (outgrown and project.space_items < _SPACE_ENOUGH_ITEMS)
    if project.space_folder and not stale:
        params.space_folder, params.start = project.space_folder, project.featured_items
    _ensure(db, project, "prepare", params, "prepare")
    return False


def _cover(db: Db, project: Project, rules: RuleSystem) -> bool:
    if not rules.covers_pool or rules.covered_items == project.next_item:
        return True
    params = pb.JobParams(
        rule_system=rules.number, start=rules.covered_items, stop=project.next_item
    )
    _ensure(db, project, "cover", params, f"cover:{rules.number}")
    return False


def _ensure(db: Db, project: Project, kind: str, params: pb.JobParams, lane: str) -> None:
    if pending_job(db, project, Job.lane == lane) is None:
        enqueue(db, project, kind, params, lane=lane)
