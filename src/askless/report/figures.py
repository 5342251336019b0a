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


def classes_to_watch(status: Status) -> list[ClassStatus]:
    """Thin or confused classes, the largest first."""
    watched = (found for found in status.classes if is_thin(found) or found.confused_with)
    return sorted(watched, key=lambda found: -found.rows)
