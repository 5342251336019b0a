"""Commands that read or write files."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from askless.cli.flags import AsJson, Project, project_client, with_models
from askless.cli.output import progress, say, say_read, table
from askless.cli.rule_systems import commands as rule_commands
from askless.domain.money import money
from askless.errors import InvalidInputError

if TYPE_CHECKING:
    from askless.client import ProjectClient
    from askless.files.options import ReadOptions

commands = Typer()

Transactions = Annotated[Path, Argument(help="The transactions.")]
Out = Annotated[Path, Argument(help="A .csv, .parquet or .xlsx file.")]

_ROWS_SHOWN = 10


@with_models(commands, "import")
def import_(project: Project, files: list[Path], reading: "ReadOptions") -> None:
    """Add the files' new rows to a project. If one file is broken, none is imported."""
    import_with_progress(project_client(project), files, reading)


@with_models(commands)
def inspect(file: Transactions, reading: "ReadOptions", as_json: AsJson = False) -> None:
    """Show how a file would be read."""
    from askless.files.inspection import inspect_file

    seen = inspect_file(file, reading, rows=None if as_json else _ROWS_SHOWN)
    if as_json:
        print(seen.model_dump_json())
        return
    say_read(file.name, seen)
    table(
        ["line", "date", "amount", "text"], ((r.line, r.date, r.amount, r.text) for r in seen.rows)
    )


@commands.command()
def export(
    project: Project,
    out: Out,
    model_version: Annotated[int | None, Option(help="Default: the one that predicts.")] = None,
    for_excel: Annotated[
        bool, Option("--for-excel", help="Mark a CSV file as UTF-8, so that Excel shows accents.")
    ] = False,
    answers: Annotated[
        bool, Option("--answers", help="Write only the answered rows, with people's answers.")
    ] = False,
) -> None:
    """Write every imported row with its label, confidence and source."""
    if answers:
        if model_version is not None:
            raise InvalidInputError("Answers come from no model: leave out --model-version.")
        _export_answers(project, out, for_excel)
        return
    with progress("Labelling and exporting"):
        result = project_client(project).export(out, model_version, for_excel=for_excel)
    sources = ", ".join(f"{source} {count:,}" for source, count in result.sources.items())
    say(
        f"Wrote {result.rows:,} rows to {out} with model version {result.model_version}: {sources}."
    )


def _export_answers(project: str, out: Path, for_excel: bool) -> None:
    with progress("Exporting the answers"):
        result = project_client(project).export_answers(out, for_excel=for_excel)
    say(f"Wrote {result.rows:,} answered rows to {out}.")
    if result.undecided:
        say(f"{result.undecided:,} of them have no label, since their answers disagree.")


@commands.command()
def rule_errors(project: Project, out: Out) -> None:
    """Write the text patterns where the rules most likely err."""
    with progress("Comparing the rules with the labels"):
        errors = project_client(project).rule_errors(out)
    say(f"Wrote {errors.total:,} patterns to {out}.")


@rule_commands.command("export")
def export_rules(project: Project, out: Out) -> None:
    """Write the rule errors that people confirmed, as a keyword table."""
    with progress("Finding keywords for the confirmed fixes"):
        fixes = project_client(project).export_rules(out)
    say(f"Wrote {fixes.keywords:,} keywords to {out}. They match {fixes.rows:,} rows.")
    if fixes.left_out:
        say(
            f"For {fixes.left_out:,} confirmed patterns, any keyword would catch other classes too."
        )


@commands.command()
def ledger(
    project: Project,
    out: Annotated[Path | None, Argument(help="Also write each charge to this file.")] = None,
    since: Annotated[datetime | None, Option(help="From this UTC time on.")] = None,
    until: Annotated[datetime | None, Option(help="Up to, not including, this UTC time.")] = None,
) -> None:
    """Show the statement for a period."""
    own = project_client(project)
    if out:
        import polars as pl

        from askless.files.writing import write_table

        texts = dict.fromkeys(("item_id", "source", "label"), pl.String)
        more = dict.fromkeys(("worker", "task", "created_at"), pl.String)
        charges = [charge.model_dump(mode="json") for charge in own.ledger(since, until)]
        write_table(pl.DataFrame(charges, {**texts, "price": pl.Float64, **more}), out)
    statement = own.statement(since, until)
    lines = [(x.source, x.worker, x.count, money(x.price), money(x.total)) for x in statement.lines]
    total = ("total", "", "", "", money(statement.total))
    table(["source", "worker", "count", "price", "total"], [*lines, total])


def import_with_progress(
    project: "ProjectClient", files: list[Path], options: "ReadOptions"
) -> None:
    project.get()  # A wrong name is found before a long upload.
    total, sent = sum(file.stat().st_size for file in files), 0
    with progress("Uploading") as update:

        def on_bytes(count: int) -> None:
            nonlocal sent
            sent += count
            update(*(("Uploading", sent, total) if sent < total else ("Importing",)))

        imported = project.import_files(files, options, on_bytes)
    for file in imported:
        say_read(file.name, file)
        say(f"  {file.added:,} added, {file.known:,} already known")
        if file.labelled:
            say(f"  {file.labelled:,} known rows got their labels")
        if file.trusted:
            say(f"  {file.trusted:,} labels count as an expert's answers")
        if file.erased:
            say(f"  {file.erased:,} rows of erased accounts left out")
        if file.changed_total:
            say(f"  {file.changed_total:,} known ids have other content; the stored rows are kept:")
            for row in file.changed:
                say(f"    line {row.line}: {row.id}")
