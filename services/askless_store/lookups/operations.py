"""Lookups are reserved before they are sent, and charged once."""

from collections import Counter

from sqlalchemy import ColumnElement, delete, select, update

from askless.domain.states import ProjectState
from askless.errors import InvalidInputError
from askless.learning.conduct import Doubt
from askless.sources.replies import Unanswered
from askless.v1 import store_pb2 as pb
from askless_store.access.log import log_event
from askless_store.database import Db
from askless_store.jobs.queue import ensure
from askless_store.jobs.tables import Job
from askless_store.ledger import budget
from askless_store.ledger.tables import Charge
from askless_store.lookups.cache import code_text, remember
from askless_store.lookups.queries import (
    count_codes,
    count_tokens,
    find_rule_system,
    rule_system_message,
)
from askless_store.lookups.tables import LOOKUP_IS_OPEN, CachedCode, Lookup, RuleSystem
from askless_store.projects.tables import Project
from askless_store.queries import delete_of, insert_all, rows_of
from askless_store.registry import applies, reads, writes
from askless_store.rounds.phases import Change, note


@reads
def next_lookups(db: Db, project: Project, request: pb.RuleSystemRef) -> pb.LookupBatch:
    rules = find_rule_system(db, project, request.id)
    own = select(Lookup.batch, Lookup.item).filter_by(
        project_id=project.id, rule_system_id=rules.id
    )
    waiting = db.execute(own.where(LOOKUP_IS_OPEN).order_by(Lookup.id)).all()
    if not waiting or project.state != ProjectState.RUNNING:
        return pb.LookupBatch()
    return pb.LookupBatch(
        project=project.name,
        rule_system=rules.number,
        revision=rules.revision,
        key=waiting[0].batch,
        items=sorted(item for batch, item in waiting if batch == waiting[0].batch),
        waiting=[item for _, item in waiting],
    )


@writes
def record_lookups(db: Db, project: Project, request: pb.LookupBatch) -> None:
    rules = find_rule_system(db, project, request.rule_system)
    batch = rows_of(db, Lookup, project, LOOKUP_IS_OPEN, Lookup.batch == request.key)
    if not batch:
        return
    codes = dict(zip(request.items, request.codes, strict=True))
    if any(row.item not in codes for row in batch):
        raise InvalidInputError("A batch of lookups must be recorded whole.")
    # An outage may have begun halfway through a language model's batch.
    ended = [row for row in batch if codes[row.item].unanswered != Unanswered.LATE]
    for row in ended:
        project.sequence += 1
        row.sequence, row.code = project.sequence, code_text(codes[row.item])
        row.unanswered = codes[row.item].unanswered or None
        (budget.release if row.unanswered else budget.spend)(project, row.price)
    source = {"project_id": project.id, "source": rules.name, "rule_system": rules.number}
    charges = [
        source | {"item": row.item, "item_id": row.item_id, "label": row.code, "price": row.price}
        for row in ended
        if not row.unanswered
    ]
    insert_all(db, Charge, charges)
    remember(db, project, rules, dict(zip(request.cache_keys, request.codes, strict=False)))
    count_codes(rules, Counter(row.code for row in ended if row.code))
    count_tokens(rules, request.tokens)
    if ended:
        note(project, Change.EVIDENCE)


@writes
def record_conduct(db: Db, project: Project, request: pb.Conduct) -> pb.RuleSystem:
    rules = find_rule_system(db, project, request.rule_system)
    if request.revision == rules.revision:
        doubt = Doubt(rules.doubt, rules.suspended).after(request.change)
        rules.doubt = doubt.level
        if doubt.suspended != rules.suspended:
            rules.suspended = doubt.suspended
            db.execute(delete(CachedCode).filter_by(rule_system_id=rules.id))
            action = "suspended" if rules.suspended else "reinstated"
            log_event(db, project, f"rule_system.{action}", name=rules.name)
    return rule_system_message(rules)


def send_lookups(db: Db, project: Project) -> None:
    """One job for each rule system, so that its rate limit holds across replicas."""
    waiting = select(Lookup.rule_system_id).where(Lookup.project_id == project.id, LOOKUP_IS_OPEN)
    for number in db.scalars(select(RuleSystem.number).where(RuleSystem.id.in_(waiting))).all():
        ensure(db, project, "lookup", pb.JobParams(rule_system=number), f"lookup:{number}")


@applies("lookup")
def _looked_up(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    if (
        project.state == ProjectState.RUNNING
    ):  # More may have been reserved since the job last asked.
        send_lookups(db, project)


def forget_lookups(db: Db, project: Project, *where: ColumnElement[bool]) -> None:
    unsent = rows_of(db, Lookup, project, LOOKUP_IS_OPEN, *where)
    budget.release(project, sum(lookup.price for lookup in unsent))
    # The rest of such a batch is another request now, and must not go under the old key.
    shortened = Lookup.batch.in_({lookup.batch for lookup in unsent})
    db.execute(update(Lookup).where(shortened).values(batch=Lookup.batch + "e"))
    delete_of(db, Lookup, project, *where)
