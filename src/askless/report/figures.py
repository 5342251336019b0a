"""What the report works out from a status."""

from dataclasses import dataclass

from askless.api.status import ClassStatus, Status

THIN_ANSWERS = 3


@dataclass(frozen=True)
class Source:
    name: str
    noun: str
    bought: int
    price: float
    spent: float
    before: float  # what the sources before it spent: where its part of the bar starts


def sources(status: Status) -> list[Source]:
    rows = [(a.name, "answer", a.answers, a.price, a.spent) for a in status.annotators]
    rows += [(r.name, "lookup", r.lookups, r.price, r.spent) for r in status.rule_systems]
    return [Source(*row, sum(other[-1] for other in rows[:n])) for n, row in enumerate(rows)]


def is_thin(found: ClassStatus) -> bool:
    return found.answers < THIN_ANSWERS


def is_weak(found: ClassStatus) -> bool:
    return is_thin(found) or found.confused_with is not None


def weak_classes(status: Status) -> int:
    return sum(map(is_weak, status.classes))


def classes_in_order(status: Status) -> list[ClassStatus]:
    """The thin and the confused first, and within each part the largest."""
    return sorted(status.classes, key=lambda found: (not is_weak(found), -found.rows))
