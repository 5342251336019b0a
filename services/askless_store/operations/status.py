"""Where a project stands. It reads no item, so its cost does not grow with the pool."""

from collections import defaultdict
from statistics import median

import polars as pl
from sqlalchemy import case, func, select

from askless.loading.catalog import code_spec
from askless.sources.codes import unknown_codes
from askless.v1 import store_pb2 as pb
from askless_store import tasks
from askless_store.activity import describe_activity, find_problems
from askless_store.class_list import class_list
from askless_store.database import Db
from askless_store.messages import (
    annotator_message,
    project_message,
    rule_system_message,
    serving_model,
)
from askless_store.records import (
    count_of,
    find_project,
    rows_of,
    rule_systems_of,
    to_message,
)
from askless_store.registry import reads
from askless_store.tables import Annotator, Answer, Charge, Import, Job, Project, Round, Task
from askless_store.work.measuring import model_to_measure
from askless_store.work.queue import IS_LIVE, SIDE_KINDS

_ROUNDS_SHOWN = 200
_RECENT_ANSWERS = 1_000
_BREAK_SECONDS = 300
_UNKNOWN_CODES_SHOWN = 20

Purchases = dict[tuple[str, int], list[pb.Purchase]]


@reads
def get_status(db: Db, request: pb.ProjectRef) -> pb.Status:
    project = find_project(db, request.project)
    imports = rows_of(db, Import, project)
    items = sum(row.items for row in imports)
    queued = tasks.count_free(db, project)
    pending = select(Job.kind, Job.state, func.count()).filter_by(project_id=project.id)
    holds_up = (Job.state == "failed") & Job.kind.not_in(SIDE_KINDS)
    jobs = db.execute(pending.where(IS_LIVE | holds_up).group_by(Job.kind, Job.state)).all()
    every = max(1, project.round // _ROUNDS_SHOWN)
    shown = (Round.number % every == 0) | (Round.number == project.round)
    shares = items and project.sharing_items == project.next_item
    purchases, model = _purchases(db, project), serving_model(db, project)
    return to_message(
        pb.Status,
        project,
        project=project_message(db, project),
        stop_reason=project.stop_reason if project.state == "finished" else None,
        activity=describe_activity(db, project),
        problems=find_problems(db, project),
        stuck=any(state == "failed" for _, state, _ in jobs),
        items=items,
        queued_tasks=queued,
        leased_tasks=count_of(db, Task, project, tasks.IS_OPEN) - queued,
        annotators=_annotators(db, project, purchases),
        rule_systems=_rule_systems(db, project, purchases),
        purchases=[line for lines in purchases.values() for line in lines],
        measurement=model and model.measurement,
        measuring=model_to_measure(db, project) is not None,
        imports=[to_message(pb.Import, row) for row in imports],
        rounds=[to_message(pb.RoundStatus, row) for row in rows_of(db, Round, project, shown)],
        jobs=[pb.Activity(kind=kind, state=state, jobs=count) for kind, state, count in jobs],
        shareable=project.shareable_items / items if shares else None,
        findings_cover_pool=project.findings_items == project.next_item,
    )


def _purchases(db: Db, project: Project) -> Purchases:
    """The ledger by noun and source's number, with a line for each price that it has had."""
    line = (Charge.annotator, Charge.rule_system, Charge.source, func.abs(Charge.price))
    sums = (func.sum(case((Charge.price < 0, -1), else_=1)), func.sum(Charge.price))
    query = select(*line, *sums).where(Charge.project_id == project.id).group_by(*line)
    purchases: Purchases = defaultdict(list)
    for annotator, rules, source, price, count, total in db.execute(query.order_by(*line)):
        noun = "answer" if annotator else "lookup"
        if count:
            bought = pb.Purchase(
                source=source, noun=noun, price=price, count=count, total=int(total)
            )
            purchases[noun, annotator or rules or 0].append(bought)
    # An answer at no price makes no line in the ledger.
    free = select(Annotator.number, Annotator.name, func.count()).where(
        Annotator.project_id == project.id,
        Task.project_id == project.id,
        Task.holder == Annotator.number,
        Task.charged,
        Task.price == 0,
    )
    for number, name, count in db.execute(free.group_by(Annotator.number, Annotator.name)):
        purchases["answer", number].append(pb.Purchase(source=name, noun="answer", count=count))
    return dict(sorted(purchases.items()))


def _annotators(db: Db, project: Project, purchases: Purchases) -> list[pb.AnnotatorStatus]:
    skipped = select(Task.holder, func.count()).filter_by(
        project_id=project.id, state="answered", charged=False
    )
    skips = {row[0]: row[1] for row in db.execute(skipped.group_by(Task.holder))}
    speeds = _seconds_per_answer(db, project)
    statuses = []
    for row in rows_of(db, Annotator, project):
        answers, spent = _totals(purchases.get(("answer", row.number), []))
        statuses.append(
            pb.AnnotatorStatus(
                annotator=annotator_message(row),
                answers=answers,
                skips=skips.get(row.number, 0),
                spent=spent,
                seconds_per_answer=speeds.get(row.number),
            )
        )
    return statuses


def _totals(lines: list[pb.Purchase]) -> tuple[int, int]:
    return sum(line.count for line in lines), sum(line.total for line in lines)


def _seconds_per_answer(db: Db, project: Project) -> dict[int, float]:
    """The mean gap between a worker's recent answers, breaks aside; the median over workers."""
    recent = select(Answer.annotator, Answer.worker, Answer.created_at).where(
        Answer.project_id == project.id, Answer.sequence > project.sequence - _RECENT_ANSWERS
    )
    last: dict[tuple[int, str], float] = {}
    gaps: dict[tuple[int, str], list[float]] = {}
    for annotator, worker, at in db.execute(recent.order_by(Answer.sequence)):
        if (gap := at - last.get((annotator, worker), 0)) < _BREAK_SECONDS:
            gaps.setdefault((annotator, worker), []).append(gap)
        last[annotator, worker] = at
    return {
        number: median(sum(own) / len(own) for (who, _), own in gaps.items() if who == number)
        for number in {annotator for annotator, _ in gaps}
    }


def _rule_systems(db: Db, project: Project, purchases: Purchases) -> list[pb.RuleSystemStatus]:
    class_ids = class_list(db, project).names.ids
    statuses = []
    for row in rule_systems_of(db, project):
        message = rule_system_message(row)
        codes = pl.Series(list(row.code_counts), dtype=pl.String)
        unknown = unknown_codes(codes, code_spec(message), class_ids)
        commonest = [code for code in row.code_counts if code in unknown][:_UNKNOWN_CODES_SHOWN]
        lookups, spent = _totals(purchases.get(("lookup", row.number), []))
        statuses.append(
            pb.RuleSystemStatus(
                rule_system=message,
                lookups=lookups,
                spent=spent,
                live_lookups=row.live_lookups,
                unknown_codes={code: row.code_counts[code] for code in commonest},
            )
        )
    return statuses
