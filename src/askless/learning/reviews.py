"""Items that an admin has sent to review come before whatever a method would buy."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from askless.learning.audit.reference import most_trusted
from askless.learning.plan import Plan, PlannedTask
from askless.learning.snapshot import Snapshot

_TASKS_A_ROUND = 1_000


def route_with_reviews(
    route: Callable[[Snapshot], Plan], workers: pl.DataFrame, snapshot: Snapshot
) -> Plan:
    """The most trusted in-house annotator reviews. `route` gets the money that is left after it."""
    planned = set(snapshot.open_tasks.filter(purpose="review")["item"])
    waiting = [item for item in snapshot.reviews if item not in planned]
    in_house = [one for one in snapshot.annotators if one.available and not one.external]
    if not waiting:
        return route(snapshot)
    if not (reviewers := most_trusted(in_house, workers)):
        return _noting(route(snapshot), len(waiting), "there is no in-house annotator")

    reviewer = min(reviewers, key=lambda one: one.price)
    paid = waiting[: max(snapshot.money_left, 0) // reviewer.price] if reviewer.price else waiting
    plan = route(replace(snapshot, committed=snapshot.committed + len(paid) * reviewer.price))
    under_review = set(paid)
    tasks = [PlannedTask(item, reviewer.id, "review") for item in paid[:_TASKS_A_ROUND]]
    tasks += [task for task in plan.tasks if task.item not in under_review]
    return _noting(replace(plan, tasks=tuple(tasks)), len(waiting) - len(paid), "money is lacking")


def _noting(plan: Plan, items: int, cause: str) -> Plan:
    if not items:
        return plan
    notes = [*plan.findings.notes, f"{items:,} of the items sent to review wait, because {cause}."]
    return replace(plan, findings=plan.findings.model_copy(update={"notes": notes}))
