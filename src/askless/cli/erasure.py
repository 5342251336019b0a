"""`askless erase`."""

from typer import Typer, confirm

from askless.cli.flags import Project, Sure, project_client
from askless.cli.output import progress, say

commands = Typer(name="erase", help="Erase an account's items, or a project.", no_args_is_help=True)


@commands.command("account")
def erase_account(project: Project, account: str, yes: Sure = False) -> None:
    """Erase an account's items from rows, tasks, features and models."""
    if not yes:
        confirm("Erase this account's items, and every stored model, for good?", abort=True)
    with progress("Erasing"):
        erased = project_client(project).erase_account(account, _say_delay)
    say(f"Erased {erased:,} items. The model is being fitted again without them.")
    _say_relatives(project_client(project).relatives())


@commands.command("readmit")
def readmit_account(project: Project, account: str) -> None:
    """Let later imports bring an erased account's rows again."""
    project_client(project).readmit_account(account)
    say("Later imports will take this account's rows.")


@commands.command("project")
def erase_project(project: Project, yes: Sure = False) -> None:
    """Erase all of a project but its ledger's sums and its log."""
    if not yes:
        confirm(f"Erase {project!r} for good?", abort=True)
    relatives = project_client(project).relatives()
    with progress("Erasing"):
        remains = project_client(project).erase(_say_delay)
    say(f"Erased. The ledger and the log remain as {remains!r}.")
    _say_relatives(relatives)


def _say_relatives(names: list[str]) -> None:
    for name in names:
        say(f"The project {name!r} shares copied rows with it: erase them there too.")


def _say_delay(cause: str) -> None:
    say(f"Not done yet: {cause}")
