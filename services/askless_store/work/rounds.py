"""Accepting what routing proposes: all of it, in one transaction, or none."""

import secrets
import time
from itertools import groupby
from typing import Any

from askless.api.wire import plain
from askless.domain.findings import Findings
from askless.errors import InvalidInputError
from askless.sources.specs import RemoteRules
from askless.v1 import store_pb2 as pb
from askless_store import money, tasks
from askless_store.database import Db
from askless_store.records import count_of, insert_all, row_of, rows_of, rule_systems_of
from askless_store.specs import spec_of
from askless_store.tables import Annotator, Job, Lookup, Project, Round, RuleSystem, Task
from askless_store.work.notices import announce
from askless_store.work.queue import pending_job
from askless_store.work.schedule import has_room, send_lookups, spares_audit

_LOCAL_BATCH = 10_000


def accept_round(db: Db, project: Project, proposal: pb.Proposal, version: int) -> None:
    findings = Findings.model_validate_json(proposal.findings)
    project.findings, project.findings_items = proposal.findings, proposal.next_item
    project.findings_version = version
    annotators = {row.number: row for row in rows_of(db, Annotator, project)}
    _block_workers(db, project, annotators, findings)

    buys = bool(proposal.tasks or proposal.lookups)
    if project.state != "running":
        return
    if buys and not (has_room(db, project) and _buy(db, project, proposal, annotators)):
        return

    moved_on = buys or (proposal.memo != project.memo and not proposal.stop)
    unchanged = proposal.changes == project.changes
    project.round += 1
    project.memo, project.planned_changes = proposal.memo, proposal.changes
    project.changes += moved_on
    project.awaits_answers = unchanged and not moved_on
    interval = findings.accuracy.model_dump(include={"low", "high"}) if findings.accuracy else {}
    db.add(Round(project_id=project.id, number=project.round, spent=project.spent, **interval))

    if proposal.stop and unchanged and _nothing_is_awaited(db, project, proposal.stop):
        project.stop_reason = proposal.stop  # It finishes once its labels are measured.


def _block_workers(
    db: Db, project: Project, annotators: dict[int, Annotator], findings: Findings
) -> None:
    for number, annotator in annotators.items():
        blocked = [w.worker for w in findings.workers if w.annotator == number and w.blocked]
        annotator.blocked_workers = [worker for worker in blocked if worker is not None]
        if None in blocked and not annotator.blocked:
            tasks.withdraw_free(db, project, Task.annotator == number)
        annotator.blocked = None in blocked


def _buy(db: Db, project: Project, proposal: pb.Proposal, annotators: dict[int, Annotator]) -> bool:
    rule_systems = {row.number: row for row in rule_systems_of(db, project)}
    cost = sum(annotators[task.annotator].price for task in proposal.tasks)
    cost += sum(rule_systems[lookup.rule_system].price for lookup in proposal.lookups)
    if proposal.next_item != project.next_item and not spares_audit(db, project, cost):
        return False
    if not money.reserve(db, project, cost):
        if proposal.changes == project.changes:
            raise InvalidInputError("Routing proposed more than the budget has left.")
        return False

    now = time.time()
    project.planned_tasks += len(proposal.tasks)
    insert_all(db, Task, [_task(task, annotators[task.annotator], now) for task in proposal.tasks])
    by_system = sorted(proposal.lookups, key=lambda lookup: lookup.rule_system)
    for number, lookups in groupby(by_system, key=lambda lookup: lookup.rule_system):
        _add_lookups(db, project, rule_systems[number], list(lookups))
    send_lookups(db, project)
    if proposal.tasks:
        announce(db, project, "tasks.ready", tasks=len(proposal.tasks))
    return True


def _task(task: pb.ProposedTask, annotator: Annotator, now: float) -> dict[str, Any]:
    return plain(task) | {
        "project_id": annotator.project_id,
        "price": annotator.price,
        "needs_expert": annotator.expert,
        "for_external": annotator.external,
        "free_at": now,
    }


def _add_lookups(
    db: Db, project: Project, rules: RuleSystem, lookups: list[pb.ProposedLookup]
) -> None:
    """Batches are fixed now, so that a retry sends the same rows under the same key."""
    spec = spec_of(rules)
    size = spec.batch_size if isinstance(spec, RemoteRules) else _LOCAL_BATCH
    batches = [secrets.token_hex(16) for _ in range(0, len(lookups), size)]
    rows = [
        {
            "project_id": project.id,
            "rule_system_id": rules.id,
            "epoch": rules.epoch,
            "item": lookup.item,
            "item_id": lookup.item_id,
            "price": rules.price,
            "batch": batches[position // size],
        }
        for position, lookup in enumerate(lookups)
    ]
    insert_all(db, Lookup, rows)


def _nothing_is_awaited(db: Db, project: Project, stop: str) -> bool:
    if project.reserved or count_of(db, Task, project, tasks.IS_OPEN):
        return False
    if pending_job(db, project, Job.kind.in_(("prepare", "encode", "lookup"))):
        return False
    # An annotator who is away may yet be worth the money that is left.
    someone_away = row_of(db, Annotator, project, Annotator.active & Annotator.away)
    return stop == "target" or not (someone_away and _affords(project, someone_away))


def _affords(project: Project, annotator: Annotator) -> bool:
    return project.spent + annotator.price <= project.budget
