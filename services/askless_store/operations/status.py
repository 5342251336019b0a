"""Where a project stands. It reads no item, so its cost does not grow with the pool."""

from statistics import median
from typing import Any

import polars as pl
from sqlalchemy import func, select

from askless.rules.codes import unknown_codes
from askless.stored.catalog import code_spec
from askless.v1 import store_pb2 as pb
from askless_store import tasks
from askless_store.activity import describe_activity, find_problems
from askless_store.class_list import class_list
from askless_store.database import Db
from askless_store.messages import annotator_message, project_message, rule_system_message
from askless_store.records import (
    count_of,
    find_project,
    rows_of,
    rule_systems_of,
    to_message,
)
from askless_store.registry import reads
from askless_store.tables import Annotator, Answer, Charge, Import, Job, Project, Round, Task
from askless_store.work.queue import IS_LIVE, SIDE_KINDS

_ROUNDS_SHOWN = 200
_RECENT_ANSWERS = 1_000
_BREAK_SECONDS = 300
_UNKNOWN_CODES_SHOWN = 20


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
        annotators=_annotators(db, project),
        rule_systems=_rule_systems(db, project),
        imports=[to_message(pb.Import, row) for row in imports],
        rounds=[to_message(pb.RoundStatus, row) for row in rows_of(db, Round, project, shown)],
        jobs=[pb.Activity(kind=kind, state=state, jobs=count) for kind, state, count in jobs],
        shareable=project.shareable_items / items if shares else None,
        findings_cover_pool=project.findings_items == project.next_item,
    )


def _spending(db: Db, project: Project, source: Any) -> dict[int | None, tuple[int, int]]:
    """For each source, how many charges it has and what they come to."""
    query = select(source, func.count(), func.sum(Charge.price)).where(
        Charge.project_id == project.id
    )
    return {key: (n, int(total)) for key, n, total in db.execute(query.group_by(source))}


def _annotators(db: Db, project: Project) -> list[pb.AnnotatorStatus]:
    spending = _spending(db, project, Charge.annotator)
    answered = select(Task.holder, func.count()).filter_by(project_id=project.id, state="answered")
    answers = {row[0]: row[1] for row in db.execute(answered.group_by(Task.holder))}
    speeds = _seconds_per_answer(db, project)
    return [
        pb.AnnotatorStatus(
            annotator=annotator_message(row),
            answers=answers.get(row.number, 0),
            spent=spending.get(row.number, (0, 0))[1],
            seconds_per_answer=speeds.get(row.number),
        )
        for row in rows_of(db, Annotator, project)
    ]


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


def _rule_systems(db: Db, project: Project) -> list[pb.RuleSystemStatus]:
    spending = _spending(db, project, Charge.rule_system)
    class_ids = class_list(db, project).names.ids
    statuses = []
    for row in rule_systems_of(db, project):
        message = rule_system_message(row)
        codes = pl.Series(list(row.code_counts), dtype=pl.String)
        unknown = unknown_codes(codes, code_spec(message), class_ids)
        commonest = [code for code in row.code_counts if code in unknown][:_UNKNOWN_CODES_SHOWN]
        lookups, spent = spending.get(row.number, (0, 0))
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
