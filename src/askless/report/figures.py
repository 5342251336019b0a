"""What the report works out from a status."""

from askless.api.status import ClassStatus, Status

THIN_ANSWERS = 3


def spent_before(status: Status, line: int) -> float:
    """Where a purchase's part of the bar starts."""
    return sum(purchase.total for purchase in status.purchases[:line])


def is_thin(found: ClassStatus) -> bool:
    return found.answers < THIN_ANSWERS


def is_weak(found: ClassStatus) -> bool:
    return is_thin(found) or found.confused_with is not None


def weak_classes(status: Status) -> int:
    return sum(map(is_weak, status.classes))


def classes_in_order(status: Status) -> list[ClassStatus]:
    """The thin and the confused first, and within each part the largest."""
    return sorted(status.classes, key=lambda found: (not is_weak(found), -found.rows))
