"""A project's status, in words."""

from askless.api.people import describe_sharing
from askless.api.status import Quality, Status
from askless.cli.output import say, table
from askless.cli.rule_systems import describe_usage
from askless.domain.findings import Interval
from askless.domain.money import money
from askless.report.figures import further_figures


def say_status(status: Status) -> None:
    say(f"{status.project}: {status.state}. {status.activity}")
    reserved = f", and {money(status.reserved)} reserved" if status.reserved else ""
    say(f"Spent {money(status.spent)} of {money(status.budget)}{reserved}.")
    if month := status.allowance:
        say(
            f"This month: {money(month.spent)} of {money(month.amount)}, which renews on "
            f"{month.renews_at:%Y-%m-%d}."
        )
    say(
        f"{status.items:,} items; round {status.round}; "
        f"{status.queued_tasks:,} tasks queued and {status.leased_tasks:,} leased."
    )
    if status.reviews:
        say(f"{status.reviews:,} items wait for review.")
    if status.feedback:
        say(f"{status.feedback:,} items have feedback.")
    _say_accuracy(status)
    if status.shareable is not None:
        say(describe_sharing(status.shareable, status.shareable_tasks))
    _say_sources(status)
    for file in status.imports:
        if file.unfamiliar is not None:
            say(f"{file.name}: {file.items:,} items, {file.unfamiliar:.0%} unfamiliar.")
    for note in status.notes:
        say(note)
    for problem in status.problems:
        say(f"Problem: {problem}")


def _say_accuracy(status: Status) -> None:
    if status.model and status.model.pinned:
        say(f"Model version {status.model.version} is pinned: exports and predictions use it.")
    if status.accuracy:
        say(
            f"Accuracy: {_span(status.accuracy)} (95% interval"
            f"{', provisional' if status.provisional else ''}), against {status.audit_answers:,} "
            f"audit answers by {', '.join(status.measured_against)}, "
            f"for model version {status.accuracy_version}."
        )
        for name, interval, detail in further_figures(status):
            say(f"  {name}: {_span(interval)}{detail}.")
    else:
        say("Accuracy: not measured.")
    if status.latest and status.latest.accuracy:
        say(f"The latest version, {status.latest.version}: {_span(status.latest.accuracy)}.")


def _say_sources(status: Status) -> None:
    if status.purchases:
        table(
            ["source", "bought", "price", "spent"],
            ((x.source, x.count, money(x.price), money(x.total)) for x in status.purchases),
        )
    rows: list[tuple[str, str]] = []
    for person in status.annotators:
        remarks = [_quality(person.quality) or ("expert" if person.expert else "")]
        is_off = not (person.active or person.name.startswith("("))  # askless's own take no tasks.
        remarks += ["away" * person.away, "switched off" * is_off]
        rows.append((person.name, "; ".join(filter(None, remarks))))
        rows += [(f"  {w.worker}", f"{w.answers:,} answers, {_quality(w)}") for w in person.workers]
    for rules in status.rule_systems:
        measured = f"{_span(rules.accuracy)} right, by the audit" if rules.accuracy else ""
        rows.append((rules.name, measured))
    if rows:
        table(["source", "quality"], rows)
    for rules in status.rule_systems:
        for line in describe_usage(rules):
            say(line)
        if rules.unknown_codes:
            codes = ", ".join(f"{code} ({count:,})" for code, count in rules.unknown_codes.items())
            say(f"{rules.name} gave codes that match no class, which count as abstaining: {codes}.")


def _quality(quality: Quality | None) -> str:
    if quality is None:
        return ""
    blocked = f"; gets no more tasks: {quality.blocked}" if quality.blocked else ""
    return f"about {quality.accuracy:.0%} right ({_span(quality.interval)}){blocked}"


def _span(interval: Interval) -> str:
    return f"{interval.low:.1%} to {interval.high:.1%}"
