"""`askless evaluate` and `askless report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from askless.cli.flags import AsJson, Project, is_saved_model, project_client, with_models
from askless.cli.output import progress, say, say_read, table
from askless.errors import InvalidInputError

if TYPE_CHECKING:
    from askless.api.evaluation import Evaluation, LevelScore
    from askless.files.options import ReadOptions

commands = Typer()

_CONFUSIONS_SHOWN = 10


@with_models(commands)
def evaluate(
    model: Annotated[str, Argument(metavar="PROJECT|MODEL_DIR")],
    reading: "ReadOptions",
    file: Annotated[Path | None, Argument(help="Labelled rows. Left out: the audit.")] = None,
    version: Annotated[
        list[int] | None, Option(help="Repeat it to compare. Default: the one that predicts.")
    ] = None,
    model_only: Annotated[bool, Option("--model-only", help="Leave the rules out.")] = False,
    as_json: AsJson = False,
) -> None:
    """Score model versions, or an exported model, on a labelled file or on the audit."""
    if file is None and reading.model_fields_set:
        raise InvalidInputError("Options such as --label say how to read a file: name the file.")
    with progress("Evaluating"):
        if not is_saved_model(model):
            project = project_client(model)
            found = project.evaluate(file, reading, versions=version or (), model_only=model_only)
        elif file is None or version:
            raise InvalidInputError(
                "An exported model is one version and has no audit: give a file, and no --version."
            )
        else:
            from askless import load_model
            from askless.learning.evaluation.on_file import evaluate_file

            loaded = load_model(model)
            found = evaluate_file({None: loaded.alone() if model_only else loaded}, file, reading)
    if as_json:
        print(found.model_dump_json(indent=2))
        return
    if file and found.file:
        say_read(file.name, found.file)
    _say_evaluation(found)


@commands.command()
def report(
    project: Project,
    out: Annotated[Path, Argument()] = Path("report.html"),
    test: Annotated[
        Path | None, Option(help="Score the model on this file's label column, not on the audit.")
    ] = None,
) -> None:
    """Write the dashboard and what a model validator asks, as one file that can be mailed."""
    from askless.errors import ForbiddenError
    from askless.report.page import render_report

    own = project_client(project)
    status, errors, evaluation = own.status(), None, None
    with progress("Writing the report"):
        try:
            if status.model and status.rule_systems:
                errors = own.rule_errors()
            if test or (status.model and status.accuracy):
                evaluation = own.evaluate(
                    test, versions=[status.model.version] if status.model else ()
                )
        except ForbiddenError:
            if test:
                raise
            say("This key may start no job, so the report has no figures by class or by rule.")
    out.write_text(render_report(status, errors, evaluation=evaluation), encoding="utf-8")
    say(f"Wrote {out}.")


def _say_evaluation(found: "Evaluation") -> None:
    from askless.report import evaluation as words

    say(f"{found.rows:,} rows of the {found.on}, with 95% intervals.")
    table(["", *map(words.name_of, found.models)], words.summary(found))
    for comparison in found.comparisons:
        say(words.verdict(comparison))
    for model in found.models:
        _say_level(f"{words.name_of(model)}, by class", model)
        if model.parents:
            _say_level(f"{words.name_of(model)}, by parent class", model.parents)
    for note in found.notes:
        say(note)


def _say_level(title: str, level: "LevelScore") -> None:
    from askless.report import evaluation as words

    say(f"\n{title}")
    table(["class", "rows", "given", "precision", "recall"], words.class_lines(level))
    if mistakes := words.mistakes(level)[:_CONFUSIONS_SHOWN]:
        say("The commonest mistakes (--json has the whole confusion matrix):")
        table(["class", "taken for", "rows"], ((m.label, m.predicted, m.rows) for m in mistakes))
