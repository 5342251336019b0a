"""Attaching, changing and removing rule systems."""

import json

from sqlalchemy import delete

from askless.domain.money import format_money, to_millionths
from askless.errors import ConflictError, InvalidInputError
from askless.loading.catalog import require_columns
from askless.sources.specs import RuleSpec, check_rule_spec, load_rule_spec
from askless.v1 import store_pb2 as pb
from askless_store import money
from askless_store.class_list import class_list
from askless_store.database import Db
from askless_store.messages import rule_system_message
from askless_store.records import (
    count_of,
    delete_of,
    find_project,
    find_rule_system,
    lock_project,
    log_event,
    note_change,
    rows_of,
    rule_systems_of,
)
from askless_store.registry import reads, writes
from askless_store.specs import set_spec, spec_of
from askless_store.tables import (
    LOOKUP_IS_OPEN,
    Artifact,
    CachedCode,
    Import,
    Job,
    Lookup,
    Project,
    RuleSystem,
)
from askless_store.work.queue import cancel, cancel_round
from askless_store.work.schedule import send_lookups

MAX_RULE_SYSTEMS = 10
# A change to any other setting, such as the address, leaves old lookups standing.
_DECIDES_ANSWERS = {"kind", "version", "column", "keywords"}


def insert_rule_system(db: Db, project: Project, request: pb.NewRuleSystem) -> RuleSystem:
    spec = _checked(db, project, load_rule_spec(json.loads(request.spec)))
    names = [row.name for row in rule_systems_of(db, project)]
    if request.name in names:
        raise ConflictError(f"The project already has a rule system {request.name!r}.")
    if len(names) >= MAX_RULE_SYSTEMS:
        raise InvalidInputError(f"A project can have {MAX_RULE_SYSTEMS} rule systems at most.")
    rules = RuleSystem(
        project_id=project.id,
        number=count_of(db, RuleSystem, project) + 1,
        name=request.name,
        price=request.price if request.HasField("price") else to_millionths(spec.default_price),
    )
    set_spec(rules, spec)
    db.add(rules)
    db.flush()
    return rules


@writes
def add_rule_system(db: Db, request: pb.NewRuleSystem) -> pb.RuleSystem:
    project = lock_project(db, request.project)
    rules = insert_rule_system(db, project, request)
    _replan(db, project, rules, "rule_system.added")
    return rule_system_message(rules)


@reads
def get_rule_system(db: Db, request: pb.RuleSystemRef) -> pb.RuleSystem:
    rules = find_rule_system(db, find_project(db, request.project), request.id)
    return rule_system_message(rules, with_secrets=True)


@writes
def update_rule_system(db: Db, request: pb.UpdateRuleSystemRequest) -> pb.RuleSystem:
    project = lock_project(db, request.project)
    rules = find_rule_system(db, project, request.id)
    if rules.imported_labels:
        raise InvalidInputError("Imported labels can be removed, but not changed.")
    old = spec = spec_of(rules)
    if request.HasField("spec"):
        spec = _checked(db, project, load_rule_spec(json.loads(request.spec)))
    if request.HasField("version"):
        spec = spec.model_copy(update={"version": request.version})
    if request.HasField("price"):
        rules.price = request.price
    set_spec(rules, spec)
    rules.revision += 1
    cancel(db, project, Job.lane == f"lookup:{rules.number}")
    if spec.model_dump(include=_DECIDES_ANSWERS) != old.model_dump(include=_DECIDES_ANSWERS):
        _forget_answers(db, project, rules)
    send_lookups(db, project)
    _replan(db, project, rules, "rule_system.changed")
    return rule_system_message(rules)


@writes
def remove_rule_system(db: Db, request: pb.RuleSystemRef) -> pb.Empty:
    project = lock_project(db, request.project)
    rules = find_rule_system(db, project, request.id)
    _forget_answers(db, project, rules)
    rules.removed, rules.spec = True, "{}"
    _replan(db, project, rules, "rule_system.removed")
    return pb.Empty()


def _checked(db: Db, project: Project, spec: RuleSpec) -> RuleSpec:
    check_rule_spec(spec, class_list(db, project).names.ids)
    if imports := rows_of(db, Import, project):
        require_columns(spec.columns, {column for row in imports for column in row.columns})
    return spec


def _forget_answers(db: Db, project: Project, rules: RuleSystem) -> None:
    """What it said so far no longer speaks for it. The ledger keeps those charges."""
    unsent = (Lookup.rule_system_id == rules.id) & LOOKUP_IS_OPEN
    money.release(project, sum(row.price for row in rows_of(db, Lookup, project, unsent)))
    delete_of(db, Lookup, project, unsent)
    delete_of(db, Artifact, project, Artifact.rule_system_id == rules.id)
    db.execute(delete(CachedCode).where(CachedCode.rule_system_id == rules.id))
    cancel(db, project, Job.lane.in_((f"lookup:{rules.number}", f"cover:{rules.number}")))
    rules.epoch += 1
    rules.doubt, rules.suspended = 0, False
    rules.covered_items, rules.code_counts = 0, {}


def _replan(db: Db, project: Project, rules: RuleSystem, action: str) -> None:
    cancel_round(db, project)
    project.prepared = False
    note_change(project)
    version = json.loads(rules.public_spec)["version"]
    log_event(
        db, project, action, name=rules.name, version=version, price=format_money(rules.price)
    )
