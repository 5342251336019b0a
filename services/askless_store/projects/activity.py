"""In words: what a project is doing now, and what is in its way."""

import time

from sqlalchemy import select

from askless.api.status import Allowance, describe_stop
from askless.domain.states import JobState, ProjectState
from askless.runtime.jobs.queues import QUEUE_OF
from askless_store.database import Db
from askless_store.jobs.queue import REQUESTED_KINDS, SIDE_KINDS, is_due, params_of, pending_job
from askless_store.jobs.tables import Job
from askless_store.ledger.allowance import shown_allowance
from askless_store.lookups.queries import rule_systems_of
from askless_store.lookups.status import source_problems
from askless_store.projects.queries import has_items
from askless_store.projects.tables import Project
from askless_store.queries import count_of, rows_of
from askless_store.rounds.pacing import has_annotator, has_open_lookups
from askless_store.rounds.phases import is_planned, is_prepared
from askless_store.tasks import queries as tasks
from askless_store.tasks.tables import Task
from askless_store.webhooks.tables import Webhook

_UNCLAIMED_SECONDS = 60
# With the database's disk full, no job can record that as its error.
_DISK_FULL = "The disk is full: nothing can be saved until there is space."
_NO_ITEMS = "The project has no items: waiting for some to be imported."

_WORK = {
    "prepare": "Building features",
    "encode": "Computing features",
    "cover": "Applying the rule system",
    "share": "Working out what vendors may see",
    "fit": "Fitting the model",
    "rank": "Ranking the items",
    "route": "Choosing what to buy",
    "measure": "Measuring the labels",
    "compact": "Packing pushed items",
    "watch": "Comparing the new rows with the old",
    "lookup": "Asking the rule system",
    "erase": "Erasing an account",
    "purge": "Deleting erased files",
    "webhook": "Delivering a webhook",
}


def describe_activity(db: Db, project: Project) -> str:
    if project.state == ProjectState.ERASED:
        return "Erased. Its ledger and log remain."
    if project.state == ProjectState.FINISHED:
        pinned, latest = project.pinned_version, project.planning.findings_version
        if project.stop_reason == "target" and pinned not in (None, latest):
            return f"Finished: version {latest} has met the target, but version {pinned} is pinned."
        if allowance := shown_allowance(db, project):
            return _describe_month(allowance)
        return describe_stop(project.stop_reason)
    if project.state == ProjectState.DRAFT:
        return "Not started yet." if has_items(db, project) else "Waiting for items to be imported."
    if project.state == ProjectState.PAUSED:
        return "Paused: nothing is bought until it is started again."
    if job := pending_job(db, project, Job.kind.in_(_WORK.keys() - set(SIDE_KINDS))):
        return f"{_WORK[job.kind]}{' failed' if job.state == 'failed' else ''}."
    if not has_items(db, project):
        return _NO_ITEMS
    if not has_annotator(db, project):
        return "Waiting for an annotator to be added."
    if count_of(db, Task, project, tasks.IS_OPEN):
        return "Waiting for answers."
    return "Waiting for an annotator who can take what is left."


def _describe_month(allowance: Allowance) -> str:
    if allowance.kept_until and allowance.spent < allowance.amount:
        return f"Waiting for new items: money is kept for them until {allowance.kept_until:%d %B}."
    return f"Done for now. The budget renews on {allowance.renews_at:%d %B}."


def why_waiting(db: Db, project: Project) -> tuple[str, float]:
    """For an annotator who got no task: the reason, with no inner detail, and when to retry."""
    if project.state == ProjectState.DRAFT:
        return "The project has not been started.", 5
    if not is_prepared(project):
        return ("The items are being prepared.", 2) if has_items(db, project) else (_NO_ITEMS, 5)
    if has_open_lookups(db, project):
        return "The next tasks depend on lookups that are still open.", 1
    if not is_planned(project):
        return "The next tasks are being chosen.", 1
    return "The remaining tasks are with others, or wait for their answers.", 2


def find_problems(db: Db, project: Project) -> list[str]:
    own = select(Job).where(Job.project_id == project.id, Job.kind.not_in(REQUESTED_KINDS))
    rule_systems = rule_systems_of(db, project)
    rule_names = {row.number: row.name for row in rule_systems}
    problems = [_DISK_FULL] if db.storage.is_full() else []
    problems += [
        f"The rule system {row.name!r} no longer behaves as it was measured, so its labels are "
        "left out until it does."
        for row in rule_systems
        if row.suspended
    ]
    problems += [
        f"Webhook {row.id} answered HTTP 410, and so gets no more deliveries. Remove it, and add "
        "it again if it is still wanted."
        for row in rows_of(db, Webhook, project, Webhook.stopped.is_(True))
    ]
    problems += source_problems(db, project)
    for job in db.scalars(own.where(Job.error.is_not(None), Job.state != JobState.DONE)):
        work = _WORK[job.kind]
        if name := rule_names.get(params_of(job).rule_system):
            work = f"{work} {name!r}"
        error = str(job.error).rstrip(".")
        if job.state != JobState.FAILED:
            problems.append(f"{work} is being retried: {error}.")
        elif job.kind in SIDE_KINDS:
            problems.append(f"{work} failed: {error}.")
        else:
            problems.append(f"{work} failed: {error}. Starting the project again retries it.")
    now = time.time()
    busy = {
        QUEUE_OF[kind] for kind in db.scalars(select(Job.kind).filter_by(state=JobState.RUNNING))
    }
    overdue = select(Job.kind).where(Job.project_id == project.id, is_due(now - _UNCLAIMED_SECONDS))
    for queue in {QUEUE_OF[kind] for kind in db.scalars(overdue)} - busy:
        problems.append(
            f"No worker has taken a job from the {queue!r} queue for over a minute. Is its service "
            "running? `askless doctor` checks the broker."
        )
    return list(dict.fromkeys(problems))
