"""A round's three steps. What routing proposes is accepted in one transaction, or not at all."""

import secrets
import time
from itertools import groupby
from typing import Any

from askless.domain.findings import Findings
from askless.domain.states import ProjectState
from askless.errors import InvalidInputError
from askless.sources.specs import RemoteRules
from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.jobs.queue import continue_as, params_of, pending_job
from askless_store.jobs.tables import Job
from askless_store.ledger import budget
from askless_store.lookups.operations import send_lookups
from askless_store.lookups.queries import rule_systems_of, spec_of
from askless_store.lookups.tables import Lookup, RuleSystem
from askless_store.models.measuring import record_round
from askless_store.models.operations import publish
from askless_store.projects.tables import Project
from askless_store.queries import count_of, insert_all, row_of, rows_of
from askless_store.registry import applies
from askless_store.rounds.pacing import has_room, spares_audit
from askless_store.rounds.phases import Change, Phase, move
from askless_store.rounds.tables import Round
from askless_store.tasks import queries as tasks
from askless_store.tasks.tables import Annotator, Task
from askless_store.webhooks.operations import announce

_LOCAL_BATCH = 10_000


@applies("fit")
def _fitted(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    continue_as(db, job, "rank", pb.JobParams(model=publish(db, project, output.model, job.folder)))


@applies("rank")
def _ranked(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    params = pb.JobParams(model=params_of(job).model, input_folder=job.folder)
    continue_as(db, job, "route", params)


@applies("route")
def _routed(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    proposal, plan = output.proposal, project.planning
    findings = Findings.model_validate_json(proposal.findings)
    plan.findings, plan.findings_items = proposal.findings, proposal.next_item
    plan.findings_version = params_of(job).model.version
    record_round(db, project)
    annotators = {row.number: row for row in rows_of(db, Annotator, project)}
    _block_workers(db, project, annotators, findings)
    buys = bool(proposal.tasks or proposal.lookups)
    if project.state != ProjectState.RUNNING or (
        buys and not _buy(db, project, proposal, annotators)
    ):
        move(project, Change.ROUND_WANTED_MORE)
        return
    if buys or (proposal.memo != plan.memo and not proposal.stop):
        move(project, Change.ROUND_WANTED_MORE)
    elif proposal.stop and _nothing_is_awaited(db, project, proposal.stop):
        project.stop_reason = proposal.stop
        move(project, Change.ROUND_STOPPED)
    else:
        move(project, Change.ROUND_WANTED_NOTHING)
    plan.round, plan.sequence, plan.memo = plan.round + 1, project.sequence, proposal.memo
    interval = findings.accuracy.model_dump(include={"low", "high"}) if findings.accuracy else {}
    db.add(Round(project_id=project.id, number=plan.round, spent=project.spent, **interval))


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
    if not has_room(db, project):
        return False
    rule_systems = {row.number: row for row in rule_systems_of(db, project)}
    cost = sum(annotators[task.annotator].price for task in proposal.tasks)
    cost += sum(rule_systems[lookup.rule_system].price for lookup in proposal.lookups)
    if proposal.next_item != project.next_item and not spares_audit(db, project, cost):
        return False
    if not budget.reserve(db, project, cost):
        if project.planning.phase == Phase.RUNNING:
            raise InvalidInputError("Routing proposed more than the budget has left.")
        return False

    now = time.time()
    project.planning.planned_tasks += len(proposal.tasks)
    insert_all(db, Task, [_task(task, annotators[task.annotator], now) for task in proposal.tasks])
    by_system = sorted(proposal.lookups, key=lambda lookup: lookup.rule_system)
    for number, lookups in groupby(by_system, key=lambda lookup: lookup.rule_system):
        _add_lookups(db, project, rule_systems[number], list(lookups))
    send_lookups(db, project)
    if proposal.tasks:
        announce(db, project, "tasks.ready", tasks=len(proposal.tasks))
    return True


def _task(task: pb.ProposedTask, annotator: Annotator, now: float) -> dict[str, Any]:
    return {
        "item": task.item,
        "item_id": task.item_id,
        "purpose": task.purpose,
        "text": task.text,
        "fields": task.fields,
        "account": task.account,
        "payee": task.payee or None,
        "shareable": task.shareable,
        "shared_fields": list(task.shared_fields),
        "annotator": annotator.number,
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
