"""Attaching, changing and removing rule systems."""

import json

from sqlalchemy import delete

from askless.api import projects as api
from askless.domain.money import format_money, to_millionths
from askless.errors import ConflictError, InvalidInputError
from askless.loading.catalog import require_columns
from askless.sources.specs import RuleSpec, check_rule_spec, with_monthly_cap
from askless.v1 import store_pb2 as pb
from askless_store.access.log import log_event
from askless_store.database import Db
from askless_store.imports.tables import Import
from askless_store.jobs.queue import cancel, cancel_round
from askless_store.jobs.tables import Job
from askless_store.lookups.operations import forget_lookups, send_lookups
from askless_store.lookups.queries import (
    find_rule_system,
    rule_system_message,
    rule_systems_of,
    set_spec,
    shown_rule_system,
    spec_of,
    uncover,
)
from askless_store.lookups.tables import CachedCode, Lookup, RuleSystem
from askless_store.projects.class_list import class_list
from askless_store.projects.tables import Project
from askless_store.queries import count_of, rows_of
from askless_store.registry import reads, writes
from askless_store.rounds.phases import Change, note
from askless_store.rounds.sharing import share_again

MAX_RULE_SYSTEMS = 10
_LOGGED = ("version", "monthly_cap", "model", "in_house", "show_all_texts")


def insert_rule_system(db: Db, project: Project, new: api.NewRuleSystem) -> RuleSystem:
    spec = _checked(db, project, new.spec)
    names = [row.name for row in rule_systems_of(db, project)]
    if new.name in names:
        raise ConflictError(f"The project already has a rule system {new.name!r}.")
    if len(names) >= MAX_RULE_SYSTEMS:
        raise InvalidInputError(f"A project can have {MAX_RULE_SYSTEMS} rule systems at most.")
    rules = RuleSystem(
        project_id=project.id,
        number=count_of(db, RuleSystem, project) + 1,
        name=new.name,
        price=to_millionths(spec.default_price if new.price is None else new.price),
    )
    set_spec(rules, spec)
    db.add(rules)
    db.flush()
    return rules


@writes
def add_rule_system(db: Db, project: Project, new: api.NewRuleSystem) -> api.RuleSystem:
    rules = insert_rule_system(db, project, new)
    if new.spec.is_restricted:
        share_again(db, project)
    _replan(db, project, rules, "rule_system.added")
    return shown_rule_system(rules)


@reads
def get_rule_system(db: Db, project: Project, request: pb.RuleSystemRef) -> pb.RuleSystem:
    rules = find_rule_system(db, project, request.id)
    return rule_system_message(rules, with_secrets=True)


@writes
def change_rule_system(
    db: Db, project: Project, call: pb.Call, change: api.RuleSystemChange
) -> api.RuleSystem:
    rules = find_rule_system(db, project, call.id)
    if rules.imported_labels:
        raise InvalidInputError("Imported labels can be removed, but not changed.")
    old = spec = spec_of(rules)
    if change.spec is not None:
        spec = _checked(db, project, change.spec)
    if change.version is not None:
        spec = spec.model_copy(update={"version": change.version})
    if change.monthly_cap is not None:
        spec = with_monthly_cap(spec, change.monthly_cap)
    if change.price is not None:
        rules.price = to_millionths(change.price)
    set_spec(rules, spec)
    rules.revision += 1
    cancel(db, project, Job.lane == f"lookup:{rules.number}")
    deciding = spec.decides_answers
    is_new = spec.model_dump(include=deciding) != old.model_dump(include=deciding)
    if is_new:
        _forget_answers(db, project, rules)
    if spec.is_restricted != old.is_restricted:
        share_again(db, project)
    send_lookups(db, project)
    _replan(db, project, rules, "rule_system.changed", new_version=is_new)
    return shown_rule_system(rules)


@writes
def remove_rule_system(db: Db, project: Project, call: pb.Call) -> None:
    rules = find_rule_system(db, project, call.id)
    cancel(db, project, Job.lane == f"lookup:{rules.number}")
    _forget_answers(db, project, rules)
    rules.removed, rules.spec = True, "{}"
    _replan(db, project, rules, "rule_system.removed")


def _checked(db: Db, project: Project, spec: RuleSpec) -> RuleSpec:
    check_rule_spec(spec, class_list(db, project).names.ids)
    if imports := rows_of(db, Import, project):
        require_columns(spec.columns, {column for row in imports for column in row.columns})
    return spec


def _forget_answers(db: Db, project: Project, rules: RuleSystem) -> None:
    """What it said so far no longer speaks for it. The ledger keeps those charges."""
    forget_lookups(db, project, Lookup.rule_system_id == rules.id)
    uncover(db, project, rules)
    db.execute(delete(CachedCode).where(CachedCode.rule_system_id == rules.id))
    rules.epoch, rules.doubt, rules.suspended = rules.epoch + 1, 0, False


def _replan(db: Db, project: Project, rules: RuleSystem, action: str, **detail: object) -> None:
    cancel_round(db, project)
    note(project, Change.FILES_OUTDATED)
    spec = json.loads(rules.public_spec)
    detail |= {name: spec[name] for name in _LOGGED if name in spec}
    log_event(db, project, action, name=rules.name, price=format_money(rules.price), **detail)
