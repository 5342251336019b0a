"""Where a project stands. It reads no item, so its cost does not grow with the pool."""

from collections.abc import Iterator, Sequence
from statistics import median

import polars as pl
from sqlalchemy import func, select

from askless.api import status as api
from askless.domain.money import to_units
from askless.domain.states import JobState, ProjectState, TaskState
from askless.loading.catalog import code_spec
from askless.report.findings import with_findings
from askless.sources.codes import unknown_codes
from askless_store.database import Db
from askless_store.imports.queries import imports_of
from askless_store.jobs.queue import IS_LIVE, SIDE_KINDS
from askless_store.jobs.tables import Job
from askless_store.ledger.allowance import shown_allowance
from askless_store.ledger.operations import Purchases, purchases_of
from askless_store.lookups.queries import rule_system_message, rule_systems_of, shown_rule_system
from askless_store.lookups.status import usage_of
from askless_store.models.measuring import delivered_findings, model_to_measure
from askless_store.models.operations import serving_model, shown_model
from askless_store.monitoring.episodes import decay_of
from askless_store.projects.activity import describe_activity, find_problems
from askless_store.projects.class_list import class_list
from askless_store.projects.tables import Project
from askless_store.queries import count_of, rows_of, shown
from askless_store.registry import reads
from askless_store.reviews.tables import Review
from askless_store.rounds.tables import Round
from askless_store.tasks import queries as tasks
from askless_store.tasks.annotators import shown_annotator
from askless_store.tasks.feedback import count_feedback
from askless_store.tasks.tables import Annotator, Answer, Task

_ROUNDS_SHOWN = 200
_RECENT_ANSWERS = 1_000
_BREAK_SECONDS = 300
_UNKNOWN_CODES_SHOWN = 20


@reads
def get_status(db: Db, project: Project) -> api.Status:
    files, model = project.preparation, serving_model(db, project)
    imports, annotators = imports_of(db, project), rows_of(db, Annotator, project)
    items, queued = sum(row.items for row in imports), tasks.count_free(db, project)
    jobs, purchases = _jobs(db, project), purchases_of(db, project)
    shares = items and files.sharing_items == project.next_item
    decay = decay_of(db, project)
    status = api.Status(
        project=project.name,
        state=project.state,
        stop_reason=project.stop_reason if project.state == ProjectState.FINISHED else None,
        activity=describe_activity(db, project),
        problems=find_problems(db, project) + ([decay.message] if decay else []),
        decay=decay,
        stuck=any(job.state == JobState.FAILED for job in jobs),
        budget=to_units(project.budget),
        spent=to_units(project.spent),
        reserved=to_units(project.reserved),
        allowance=shown_allowance(db, project),
        reviews=count_of(db, Review, project),
        feedback=count_feedback(db, project),
        measuring=model_to_measure(db, project) is not None,
        target_accuracy=project.settings.options.target_accuracy,
        items=items,
        groups=files.groups,
        encoded_groups=files.encoded_groups,
        shareable=files.shareable_items / items if shares else None,
        shareable_tasks=files.shareable_tasks if shares else None,
        round=project.planning.round,
        queued_tasks=queued,
        leased_tasks=count_of(db, Task, project, tasks.IS_OPEN) - queued,
        model=model and shown_model(model, project),
        purchases=[line for lines in purchases.values() for line in lines],
        annotators=list(_annotators(db, project, annotators, purchases)),
        rule_systems=list(_rule_systems(db, project, purchases)),
        imports=[shown(api.ImportStatus, row, unfamiliar=None) for row in imports],
        rounds=_rounds(db, project),
        jobs=jobs,
    )
    findings, versions = delivered_findings(project, model, status.measuring)
    names = {row.id: row.name for row in class_list(db, project).live}
    numbers = [row.number for row in annotators], [row.first_item for row in imports]
    return with_findings(status, findings, names, *numbers).model_copy(update=versions)


def _jobs(db: Db, project: Project) -> list[api.Jobs]:
    pending = select(Job.kind, Job.state, func.count()).filter_by(project_id=project.id)
    holds_up = (Job.state == JobState.FAILED) & Job.kind.not_in(SIDE_KINDS)
    counts = db.execute(pending.where(IS_LIVE | holds_up).group_by(Job.kind, Job.state))
    return [api.Jobs(kind=kind, state=state, jobs=count) for kind, state, count in counts]


def _rounds(db: Db, project: Project) -> list[api.RoundStatus]:
    every = max(1, project.planning.round // _ROUNDS_SHOWN)
    chosen = (Round.number % every == 0) | (Round.number == project.planning.round)
    rounds = rows_of(db, Round, project, chosen)
    return [shown(api.RoundStatus, row, spent=to_units(row.spent)) for row in rounds]


def _annotators(
    db: Db, project: Project, annotators: Sequence[Annotator], purchases: Purchases
) -> Iterator[api.AnnotatorStatus]:
    skipped = select(Task.holder, func.count()).filter_by(
        project_id=project.id, state=TaskState.ANSWERED, charged=False
    )
    skips = {row[0]: row[1] for row in db.execute(skipped.group_by(Task.holder))}
    speeds = _seconds_per_answer(db, project)
    for row in annotators:
        answers, spent = _totals(purchases.get(("answer", row.number), []))
        yield api.AnnotatorStatus(
            **dict(shown_annotator(row)),
            answers=answers,
            skips=skips.get(row.number, 0),
            spent=spent,
            seconds_per_answer=speeds.get(row.number),
        )


def _seconds_per_answer(db: Db, project: Project) -> dict[int, float]:
    """The mean gap between a worker's recent answers, breaks aside; the median over workers."""
    recent = select(Answer.annotator, Answer.worker, Answer.created_at).where(
        Answer.project_id == project.id,
        Answer.task_id.is_not(None),
        Answer.sequence > project.sequence - _RECENT_ANSWERS,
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


def _rule_systems(db: Db, project: Project, purchases: Purchases) -> Iterator[api.RuleSystemStatus]:
    class_ids = class_list(db, project).names.ids
    for row in rule_systems_of(db, project):
        codes = pl.Series(list(row.code_counts), dtype=pl.String)
        unknown = unknown_codes(codes, code_spec(rule_system_message(row)), class_ids)
        commonest = [code for code in row.code_counts if code in unknown][:_UNKNOWN_CODES_SHOWN]
        lookups, spent = _totals(purchases.get(("lookup", row.number), []))
        yield api.RuleSystemStatus(
            **dict(shown_rule_system(row)),
            lookups=lookups,
            spent=spent,
            **usage_of(row),
            unknown_codes={code: row.code_counts[code] for code in commonest},
            suspended=row.suspended,
        )


def _totals(lines: list[api.Purchase]) -> tuple[int, float]:
    return sum(line.count for line in lines), round(sum(line.total for line in lines), 6)
