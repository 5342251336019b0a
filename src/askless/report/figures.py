"""What the report works out from a status."""

from askless.api.status import ClassStatus, Status
from askless.domain.findings import Interval
from askless.report.formats import count, span

THIN_ANSWERS = 3


def further_figures(status: Status) -> list[tuple[str, Interval, str]]:
    """The audit's intervals beside the main one: a name, the interval, and words to follow it."""
    figures = []
    if status.parent_accuracy:
        figures.append(("By parent class", status.parent_accuracy, ""))
    if money := status.by_money:
        currency = money.currency or "the usual currency"
        rows = f" on the {count(money.rows, 'row')} with an amount in {currency}"
        detail = f", from {count(money.audit_answers, 'answer')}"
        figures.append(("By money", money.accuracy, detail + rows * (money.rows < status.items)))
    if period := status.newest:
        dates = f"{period.start} to {period.end}" if period.start else "the latest import"
        detail = f", from {count(period.audit_answers, 'answer')} on {dates}"
        detail += f" ({count(period.rows, 'row')})"
        if period.fallen and period.earlier:
            detail += f"; it has fallen from {span(period.earlier)}"
        figures.append(("Newest period", period.accuracy, detail))
    return figures


def spent_before(status: Status, line: int) -> float:
    """Where a purchase's part of the bar starts."""
    return sum(purchase.total for purchase in status.purchases[:line])


def is_thin(found: ClassStatus) -> bool:
    return found.answers < THIN_ANSWERS


def thin_classes(status: Status) -> int:
    return sum(map(is_thin, status.classes))


def is_weak(found: ClassStatus) -> bool:
    return is_thin(found) or found.confused_with is not None


def weak_classes(status: Status) -> int:
    return sum(map(is_weak, status.classes))


def classes_in_order(status: Status) -> list[ClassStatus]:
    """The thin and the confused first, and within each part the largest."""
    return sorted(status.classes, key=lambda found: (not is_weak(found), -found.rows))
