"""When a round may buy more, and how much."""

from askless.domain.money import UNIT
from askless.domain.states import ProjectState
from askless.learning.audit.sizing import audit_rows
from askless_store.database import Db
from askless_store.ledger.allowance import allowance_of
from askless_store.lookups.queries import rule_systems_of
from askless_store.lookups.tables import LOOKUP_IS_OPEN, Lookup
from askless_store.projects.tables import Project
from askless_store.queries import count_of, row_of, rows_of
from askless_store.tasks import queries as tasks
from askless_store.tasks.tables import Annotator, Task

_MAX_BATCH = 4_000
_FEWEST_ROUNDS = 30


def has_room(db: Db, project: Project) -> bool:
    """Whether a round may buy more now."""
    if project.state != ProjectState.RUNNING:
        return False
    if project.settings.buffer == 0:
        room = count_of(db, Task, project, tasks.IS_OPEN) == 0
    else:
        wanted = max(
            project.settings.buffer or project.planning.batch_size, project.planning.demand
        )
        room = not tasks.has_free(db, project, wanted)
    # Waiting for lookups keeps people from being paid for what the rules are about to say.
    return room and not has_open_lookups(db, project) and has_annotator(db, project)


def has_open_lookups(db: Db, project: Project) -> bool:
    return row_of(db, Lookup, project, LOOKUP_IS_OPEN) is not None


def has_annotator(db: Db, project: Project) -> bool:
    return row_of(db, Annotator, project, Annotator.active.expression) is not None


def resize_batch(project: Project) -> None:
    """Small rounds choose best, so they grow only while people wait, and stay a small share."""
    options, plan = project.settings.options, project.planning
    if project.settings.buffer == 0 or options.method == "paper":
        return
    committed = project.spent + project.reserved
    affordable = plan.planned_tasks * project.budget // committed if committed else _MAX_BATCH
    most = min(_MAX_BATCH, plan.planned_tasks // 2, affordable // _FEWEST_ROUNDS)
    wanted = plan.batch_size * 2 if plan.starved else plan.batch_size * 3 // 4
    plan.batch_size, plan.starved = max(options.batch_size, min(wanted, most)), False


def spares_audit(db: Db, project: Project, cost: int = 0) -> bool:
    """Whether a whole new audit could still be paid after this cost.

    When the pool changes, its audit comes before whatever was planned for the old one. Under a
    monthly budget, rounds always keep that money back.
    """
    if allowance_of(db, project):
        return True
    options, price = project.settings.options, audit_price(db, project)
    left = project.budget - project.spent - project.reserved - cost
    return audit_rows(options, project.budget, price) * price <= left


def audit_price(db: Db, project: Project) -> int:
    """An audited row costs an answer from the dearest annotator, and its lookups."""
    prices = [row.price for row in rows_of(db, Annotator, project, Annotator.active.expression)]
    return max(prices, default=UNIT) + sum(row.price for row in rule_systems_of(db, project))
