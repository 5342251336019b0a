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
    from askless.api.status import Status
    from askless.cli.new_project import CreateFlags
    from askless.client import ProjectClient

commands = Typer()


@with_models(commands)
def create(project: Project, flags: "CreateFlags") -> None:
    """Create a project."""
    say_created(flags.create(client(), project))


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
    from askless.cli.status import say_status

    if as_json:
        print(status.model_dump_json(indent=2))
    else:
        say_status(status)
