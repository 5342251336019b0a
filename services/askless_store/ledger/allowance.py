"""Setting the budget: a total, or an amount that renews each month.

A month's money is kept for new items for three weeks, so that it is still there when they come.
What is left then goes to the whole pool, and what is left at the month's end lapses.
"""

import time
from datetime import UTC, datetime

from sqlalchemy import func, select

from askless.api import status as api
from askless.domain.money import format_money, to_units
from askless.errors import InvalidInputError
from askless_store.access.log import log_event
from askless_store.database import Db
from askless_store.imports.tables import Import
from askless_store.ledger.tables import Allowance, Charge
from askless_store.projects.tables import Project
from askless_store.queries import delete_of, shown
from askless_store.rounds.phases import Change, note
from askless_store.tasks import queries as tasks

_KEPT_SECONDS = 21 * 86_400


def allowance_of(db: Db, project: Project) -> Allowance | None:
    return db.get(Allowance, project.id)


def set_total(db: Db, project: Project, budget: int) -> None:
    delete_of(db, Allowance, project)
    if not _make_room(db, project, budget):
        least = format_money(project.budget)
        raise InvalidInputError(f"The budget cannot be under {least}, which is spent or promised.")


def set_monthly(db: Db, project: Project, amount: int) -> None:
    """The first month begins now. Setting it again changes this month's amount, and adds none."""
    if (allowance := allowance_of(db, project)) is None:
        allowance = Allowance(project_id=project.id, amount=amount)
        _begin_month(db, project, allowance)
        db.add(allowance)
    allowance.amount = amount
    _make_room(db, project, allowance.spent_before + amount)
    note_new_items(db, project)


def projects_due(db: Db) -> list[int]:
    now = time.time()
    due = (Allowance.renews_at <= now) | (Allowance.kept_until <= now)
    return list(db.scalars(select(Allowance.project_id).where(due)))


def keep_calendar(db: Db, project: Project) -> None:
    allowance, now = allowance_of(db, project), time.time()
    if allowance and allowance.renews_at <= now:
        _begin_month(db, project, allowance)
        _keep_for_new_items(db, project, allowance)
        _make_room(db, project, allowance.spent_before + allowance.amount)
        log_event(db, project, "budget.renewed", amount=format_money(allowance.amount))
    elif allowance and allowance.kept_until and allowance.kept_until <= now:
        allowance.kept_until, allowance.new_from = None, project.next_item
        note(project, Change.PLAN_OUTDATED)


def note_new_items(db: Db, project: Project) -> None:
    """Unless money is kept for them already, new items get it from when they come."""
    allowance = allowance_of(db, project)
    if allowance and not allowance.kept_until and 0 < allowance.new_from < project.next_item:
        _keep_for_new_items(db, project, allowance)


def shown_allowance(db: Db, project: Project) -> api.Allowance | None:
    if (row := allowance_of(db, project)) is None:
        return None
    spent = to_units(max(project.spent - row.spent_before, 0))
    kept = row.kept_until and min(row.kept_until, row.renews_at)
    return shown(api.Allowance, row, amount=to_units(row.amount), spent=spent, kept_until=kept)


def first_new_item(db: Db, project: Project) -> int:
    """Items are new if they came after the last charge."""
    last_charge = select(func.max(Charge.created_at)).filter_by(project_id=project.id)
    first_new = select(func.min(Import.first_item)).where(
        Import.project_id == project.id,
        Import.created_at > func.coalesce(last_charge.scalar_subquery(), 0),
    )
    first = db.scalar(first_new)
    return project.next_item if first is None else first


def _begin_month(db: Db, project: Project, allowance: Allowance) -> None:
    allowance.new_from = first_new_item(db, project)
    allowance.spent_before, allowance.kept_until = project.spent, None
    today = datetime.fromtimestamp(time.time(), UTC)
    year, month = divmod(today.year * 12 + today.month, 12)
    allowance.renews_at = datetime(year, month + 1, 1, tzinfo=UTC).timestamp()


def _keep_for_new_items(db: Db, project: Project, allowance: Allowance) -> None:
    allowance.kept_until = time.time() + _KEPT_SECONDS
    tasks.withdraw_free(db, project)


def _make_room(db: Db, project: Project, budget: int) -> bool:
    """Come as near to this budget as what is spent or leased allows; true if it is met."""
    if budget < project.spent + project.reserved:
        tasks.withdraw_free(db, project)
    project.budget = max(budget, project.spent + project.reserved)
    note(project, Change.PLAN_OUTDATED)
    return project.budget == budget
