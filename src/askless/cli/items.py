"""`askless items`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer, confirm

from askless.cli.flags import AsJson, Project, Sure, project_client, set_only
from askless.cli.output import progress, say, table
from askless.domain.money import money
from askless.errors import InvalidInputError, NotFoundError

if TYPE_CHECKING:
    from askless.client import ProjectClient

commands = Typer(
    name="items", help="Find items, correct them, or have them reviewed.", no_args_is_help=True
)
ItemId = Annotated[str, Argument(metavar="ID", help="The item's id, as a search shows it.")]
Label = Annotated[str | None, Option(metavar="CLASS", help="Only items of this class or parent.")]
Below = Annotated[float | None, Option(help="Only items with a confidence under this.")]
AtLeast = Annotated[float | None, Option(help="Only items with at least this confidence.")]
Source = Annotated[str | None, Option(metavar="person|rule|model", help="Who decided the label.")]
Import = Annotated[int | None, Option("--import", metavar="ID", help="Only this import's items.")]
_FAILURES_SHOWN = 20


@commands.command()
def search(
    project: Project,
    query: Annotated[str, Argument(help="Part of the text, or a whole id.")] = "",
    label: Label = None,
    below: Below = None,
    at_least: AtLeast = None,
    source: Source = None,
    import_id: Import = None,
    limit: Annotated[int, Option(help="How many to show, up to 200.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List items with their labels."""
    wanted = set_only(
        label=label, below=below, at_least=at_least, source=source, import_id=import_id
    )
    found = project_client(project).search(query, limit=limit, **wanted)
    if as_json:
        print(found.model_dump_json(indent=2))
    elif found.items:
        rows = (
            (x.id, x.date, x.amount, x.text, x.label, x.confidence, x.source) for x in found.items
        )
        table(["id", "date", "amount", "text", "label", "confidence", "source"], rows)
        if found.next is not None:
            say("There are more.")
    else:
        say("No item matches.")


@commands.command()
def correct(
    project: Project,
    item_id: ItemId,
    label: Annotated[str | None, Argument(metavar="[CLASS]", help="The right class.")] = None,
    undo: Annotated[bool, Option("--undo", help="Take the item's correction back.")] = False,
) -> None:
    """Give an item its right class. That is free, and outranks all other evidence."""
    if undo == bool(label):
        raise InvalidInputError("Give either the right class, or --undo.")
    own = project_client(project)
    if label:
        own.correct(_number_of(own, item_id), label)
    else:
        own.withdraw_correction(_number_of(own, item_id))
    say(f"Corrected {item_id} to {label}." if label else f"{item_id} has no correction now.")


@commands.command()
def review(
    project: Project,
    ids: Annotated[
        list[str] | None, Argument(metavar="[ID]...", help="The bank's own ids.")
    ] = None,
    query: Annotated[str, Option(help="Only items whose text has this.")] = "",
    label: Label = None,
    below: Below = None,
    source: Source = None,
    import_id: Import = None,
    cancel: Annotated[bool, Option("--cancel", help="Take back all that still wait.")] = False,
    yes: Sure = False,
) -> None:
    """Send items to the most trusted in-house annotator. The budget pays for the answers."""
    from askless.api.search import ReviewRequest

    own = project_client(project)
    if cancel:
        own.cancel_reviews()
        say("No item waits for review now.")
        return
    wanted = set_only(query=query, label=label, below=below, source=source, import_id=import_id)
    request = ReviewRequest(ids=ids or [], **wanted)
    if not (yes or ids):
        with progress("Counting"):
            trial = own.send_to_review(request.model_copy(update={"dry_run": True}))
        if trial.added:
            confirm(f"Send {trial.added:,} items to review, for {money(trial.cost)}?", abort=True)
    with progress("Choosing"):
        sent = own.send_to_review(request)
    waiting = f" {sent.items - sent.added:,} were waiting already." * (sent.items > sent.added)
    say(f"Sent {sent.added:,} items to review, for {money(sent.cost)}.{waiting}")
    if sent.cost > sent.money_left:
        say(f"The budget has {money(sent.money_left)} left. Raise it with `askless budget`.")


@commands.command()
def feedback(
    project: Project,
    file: Annotated[
        Path, Argument(help="A table with the columns id and label, and perhaps account.")
    ],
) -> None:
    """Hand in customers' and clerks' own corrections, from a file."""
    from askless.api.feedback import FeedbackItem

    results = project_client(project).feedback([FeedbackItem(**row) for row in _feedback_in(file)])
    counts = Counter(result.status.replace("_", " ") for result in results)
    say(", ".join(f"{count:,} {status}" for status, count in counts.items()) + ".")
    if failed := [result for result in results if result.detail]:
        table(["id", "not taken"], ((x.id, x.detail) for x in failed[:_FAILURES_SHOWN]))
        raise InvalidInputError(f"{len(failed):,} lines were not taken. The others were.")


def _feedback_in(file: Path) -> list[dict[str, Any]]:
    from askless.files.lists import read_table

    rows = read_table(file).rename(str.casefold)
    if not {"id", "label"} <= set(rows.columns):
        raise InvalidInputError(f"{file.name} needs the columns id and label.")
    rows = rows.select(name for name in ("id", "label", "account") if name in rows)
    if (rows := rows.drop_nulls("label")).is_empty():
        raise InvalidInputError(f"{file.name} has no line with a label.")
    if rows["id"].has_nulls():
        raise InvalidInputError(f"{file.name} has a line with a label but no id.")
    return rows.to_dicts()


def _number_of(own: "ProjectClient", item_id: str) -> int:
    found = [one.item for one in own.search(item_id, limit=2).items if one.id == item_id]
    if not found:
        raise NotFoundError(f"The project has no item {item_id!r}.")
    if len(found) > 1:
        raise InvalidInputError(f"Several items have the id {item_id!r}: choose on the dashboard.")
    return found[0]
