"""Commands that set a project up, steer it and say where it stands."""

import time
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from askless.cli.flags import AsJson, Project, client, project_client, with_models
from askless.cli.output import progress, say, table
from askless.domain.money import money
from askless.errors import AsklessError

if TYPE_CHECKING:
    from askless.api.projects import CreatedProject, ProjectChange
    from askless.api.status import Quality, Status
    from askless.cli.new_project import ProjectFlags
    from askless.client import ProjectClient
    from askless.domain.findings import Interval

commands = Typer()


@with_models(commands)
def create(project: Project, flags: "ProjectFlags") -> None:
    """Create a project."""
    say_created(client().create_project(flags.new_project(project)))


@commands.command()
def start(
    project: Project,
    wait: Annotated[bool, Option(help="Wait until the first tasks are ready.")] = True,
    as_json: AsJson = False,
) -> None:
    """Start or resume a project, and try again any job that gave up."""
    own = project_client(project)
    if wait:
        start_and_wait(own)
    else:
        own.start()
    _show(own.status(), as_json)


@commands.command()
def pause(project: Project, as_json: AsJson = False) -> None:
    """Buy nothing more until the next start."""
    own = project_client(project)
    own.pause()
    _show(own.status(), as_json)


@commands.command()
def status(project: Project, as_json: AsJson = False) -> None:
    """Show the state, the spending and the measured accuracy."""
    _show(project_client(project).status(), as_json)


@commands.command()
def projects() -> None:
    """List the projects."""
    table(
        ["project", "state", "budget"],
        ((p.name, p.state, money(p.budget)) for p in client().projects()),
    )


@commands.command()
def budget(
    project: Project,
    amount: Annotated[float, Argument(help="The new total, or that of each month.")],
    per: Annotated[str | None, Option(metavar="month", help="Renew it by itself.")] = None,
) -> None:
    """Set the budget. Raising it resumes a project that it had stopped."""
    from askless.api.projects import ProjectChange

    change = ProjectChange.model_validate({"budget": amount, "per": per})
    changed = project_client(project).change(change)
    budget = f"{money(amount)} a month" if per else money(changed.budget)
    say(f"The budget is {budget}, and the project is {changed.state}.")


@with_models(commands)
def configure(project: Project, change: "ProjectChange") -> None:
    """Change a project's settings."""
    say(f"Changed {project_client(project).change(change).name!r}.")


def say_created(project: "CreatedProject") -> None:
    say(
        f"Created {project.name!r}: {len(project.classes)} classes, budget {money(project.budget)}."
    )
    for rules in project.rule_systems:
        say(f"The rule system {rules.name!r} costs {money(rules.price)} a lookup.")
    if audit := project.audit:
        say(
            f"The audit takes {audit.rows:,} rows and {money(audit.cost)} of the budget. If 90% of "
            f"the labels are right, its 95% interval will be {audit.low:.1%} to {audit.high:.1%}."
        )
    else:
        say("There is no audit, so the accuracy will not be measured.")


def start_and_wait(project: "ProjectClient") -> None:
    """Wait for the first round, so that an encoder that cannot be loaded is an error here."""
    project.start()
    with progress("Starting") as update:
        while True:
            status = project.status()
            if status.stuck:
                raise AsklessError(" ".join(status.problems))
            preparing = any(job.kind == "prepare" for job in status.jobs)
            ready = status.queued_tasks or status.leased_tasks or not status.jobs
            if status.problems or status.state != "running" or (ready and not preparing):
                return
            encoding = 0 < status.encoded_groups < status.groups
            update(status.activity, status.encoded_groups, status.groups if encoding else None)
            time.sleep(0.2)


def _show(status: "Status", as_json: bool) -> None:
    if as_json:
        print(status.model_dump_json(indent=2))
    else:
        say_status(status)


def say_status(status: "Status") -> None:
    from askless.report.figures import further_figures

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
    if status.shareable is not None:
        say(f"Vendors may see {status.shareable:.0%} of the items.")
    _say_sources(status)
    for file in status.imports:
        if file.unfamiliar is not None:
            say(f"{file.name}: {file.items:,} items, {file.unfamiliar:.0%} unfamiliar.")
    for note in status.notes:
        say(note)
    for problem in status.problems:
        say(f"Problem: {problem}")


def _say_sources(status: "Status") -> None:
    if status.purchases:
        table(
            ["source", "bought", "price", "spent"],
            ((x.source, x.count, money(x.price), money(x.total)) for x in status.purchases),
        )
    rows: list[tuple[str, str]] = []
    for person in status.annotators:
        remarks = [_quality(person.quality) or ("expert" if person.expert else "")]
        remarks += ["away" * person.away, "switched off" * (not person.active)]
        rows.append((person.name, "; ".join(filter(None, remarks))))
        rows += [(f"  {w.worker}", f"{w.answers:,} answers, {_quality(w)}") for w in person.workers]
    for rules in status.rule_systems:
        measured = f"{_span(rules.accuracy)} right, by the audit" if rules.accuracy else ""
        rows.append((rules.name, measured))
    if rows:
        table(["source", "quality"], rows)
    for rules in status.rule_systems:
        if rules.live_lookups:
            say(
                f"{rules.name}: {rules.live_lookups:,} lookups for predictions, outside the budget."
            )
        if rules.unknown_codes:
            codes = ", ".join(f"{code} ({count:,})" for code, count in rules.unknown_codes.items())
            say(f"{rules.name} gave codes that match no class, which count as abstaining: {codes}.")


def _quality(quality: "Quality | None") -> str:
    if quality is None:
        return ""
    blocked = f"; gets no more tasks: {quality.blocked}" if quality.blocked else ""
    return f"about {quality.accuracy:.0%} right ({_span(quality.interval)}){blocked}"


def _span(interval: "Interval") -> str:
    return f"{interval.low:.1%} to {interval.high:.1%}"
