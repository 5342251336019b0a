"""How large an audit is and what it can show. Light enough for the store to import."""

import math
from dataclasses import dataclass

from askless.domain.money import UNIT, format_money
from askless.domain.project_settings import LearningOptions
from askless.errors import InvalidInputError
from askless.learning.audit.intervals import exact_interval, risk_of_attempt

BUDGET_PARTS = 5  # the audit has one of them by default
MOST_DEFAULT_ROWS = 2_000  # these give about +-1.3 points; more are seldom worth their price
TYPICAL_ACCURACY = 0.9
PERIOD_ROWS = 20  # from so many, a fall from 90% to 60% usually shows
MOST_PERIOD_ROWS = 400


@dataclass(frozen=True)
class AuditOutlook:
    """`low` and `high` are the interval that the audit would give at `accuracy`."""

    rows: int
    cost: int
    low: float
    high: float
    accuracy: float = TYPICAL_ACCURACY


def audit_rows(options: LearningOptions, budget: int, price: int) -> int:
    """`price` is a row's: the auditor's answer, and a lookup in each priced rule system."""
    if options.audit is not None:
        return options.audit
    # Someone who charges nothing still has only so much time.
    return min(budget // BUDGET_PARTS // (price or UNIT), MOST_DEFAULT_ROWS)


def period_rows(options: LearningOptions, size: int, allowance: int | None, price: int) -> int:
    """The rows to draw from the newest period, where the audit has `size` rows.

    Of an allowance it gets a fifth, or up to two fifths where one buys too few to show a fall.
    """
    if allowance is None or options.audit == 0:
        return min(PERIOD_ROWS, size // BUDGET_PARTS)
    fifth = allowance / BUDGET_PARTS / (price or UNIT)
    return min(math.ceil(max(fifth, min(PERIOD_ROWS, 2 * fifth))), MOST_PERIOD_ROWS)


def history_rows(allowance: int, price: int) -> int:
    """What a month adds to the rest of the audit: a tenth of its money."""
    return math.ceil(allowance / (2 * BUDGET_PARTS) / (price or UNIT))


def describe_audit(options: LearningOptions, budget: int, price: int = UNIT) -> AuditOutlook:
    """Refuses an audit that the budget cannot pay for, or that could never show the target."""
    rows = audit_rows(options, budget, price)
    if rows * price > budget:
        raise InvalidInputError(
            f"An audit of {rows:,} rows costs {format_money(rows * price)}, more than the budget "
            f"of {format_money(budget)}. Audit fewer rows, or raise the budget."
        )
    if options.target_accuracy is not None:
        _check_target(options, options.target_accuracy, rows, price)
    interval = exact_interval(round(TYPICAL_ACCURACY * rows), rows)
    return AuditOutlook(rows, rows * price, interval.low, interval.high)


def _check_target(options: LearningOptions, target: float, rows: int, price: int) -> None:
    needed = math.ceil(math.log(risk_of_attempt(1) / 2) / math.log(target))
    if rows >= needed:
        return
    way_out = f"set the audit to {needed:,} rows or more"
    if options.audit is None and needed <= MOST_DEFAULT_ROWS:
        budget = needed * (price or UNIT) * BUDGET_PARTS
        way_out += f", or raise the budget to {format_money(budget)} or more"
    audit = f"An audit of {rows:,} rows" if rows else "With no audit, askless"
    raise InvalidInputError(
        f"{audit} could never show the target accuracy of {target:g}: that takes {needed:,} rows "
        f"even if every label is right. Lower the target, or {way_out}."
    )
