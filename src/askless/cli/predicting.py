"""Commands that predict, say why, and show how predictions fare."""

import gc
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from askless.cli.flags import AsJson, Project, project_client, with_models
from askless.cli.output import progress, say, say_read, table
from askless.errors import InvalidInputError

if TYPE_CHECKING:
    import polars as pl

    from askless.api.monitoring import Measure
    from askless.api.predictions import Prediction
    from askless.files.options import ReadOptions
    from askless.learning.classifier import Classifier

commands = Typer()

ModelName = Annotated[str, Argument(metavar="PROJECT|MODEL_DIR")]
ModelOnly = Annotated[
    bool, Option("--model-only", help="Leave out the rules and experts' corrections.")
]
Version = Annotated[
    int | None,
    Option("--model-version", "--version", help="A project's. Default: the one that predicts."),
]
Sources = Annotated[
    list[str] | None,
    Option("--rules", metavar="SPEC", help="Give a model folder a source that it left behind."),
]

_PERIODS_SHOWN = 20


@with_models(commands)
def predict(
    model: ModelName,
    file: Annotated[Path, Argument(help="The transactions.")],
    out: Annotated[Path, Option("--out", "-o", help="A .csv, .parquet or .xlsx file.")],
    reading: "ReadOptions",
    model_only: ModelOnly = False,
    version: Version = None,
    rules: Sources = None,
) -> None:
    """Label a file with a project's model, or with an exported folder or archive."""
    if out.resolve() == file.resolve():
        raise InvalidInputError("The output would overwrite the input: give it another name.")
    with progress("Predicting"):
        if saved := _saved(model, model_only, version, rules, out.with_suffix(".disclosures.csv")):
            summary = saved.label_file(file, reading, out)
        else:
            summary = project_client(model).predict_file(
                file, out, reading, model_only=model_only, model_version=version
            )
    say_read(file.name, summary)
    say(f"Wrote {out}.")


@commands.command()
def explain(
    model: ModelName,
    text: Annotated[str, Argument(help="A transaction's text.")],
    amount: Annotated[float | None, Option(help="Signed as in the imported files.")] = None,
    column: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="A further column, such as mcc=5411.")
    ] = None,
    version: Version = None,
    rules: Sources = None,
    as_json: AsJson = False,
) -> None:
    """Predict one transaction, and show what the label rests on."""
    from askless.api.predictions import Item

    pairs = [given.partition("=") for given in column or ()]
    if not all(name and equals for name, equals, _ in pairs):
        raise InvalidInputError("--column takes NAME=VALUE.")
    item = Item(text=text, amount=amount, columns={name: value for name, _, value in pairs})
    if saved := _saved(model, False, version, rules, Path("disclosures.csv")):
        columns = {name: [value] for name, value in item.columns.items()}
        prediction = saved.predict([text], [amount], columns=columns, explain=True)[0].prediction
    else:
        reply = project_client(model).predict([item], model_version=version, explain=True)
        (prediction,) = reply.predictions
    if as_json:
        print(prediction.model_dump_json())
    else:
        _say_why(prediction)


@commands.command()
def monitor(project: Project, as_json: AsJson = False) -> None:
    """Show how predictions and new imports compare with the rows that the model learned from."""
    watched = project_client(project).monitoring()
    if as_json:
        print(watched.model_dump_json())
        return
    if not watched.periods:
        say("Nothing has been predicted or imported since the first model.")
    else:
        header = ["day", "of", "version", "rows", "confidence", "unseen merchants", "disagreement"]
        table(
            header,
            (
                (
                    *(period.day, period.origin, period.model_version, f"{period.rows:,}"),
                    *map(_beside_expected, (period.confidence, period.unseen)),
                    ", ".join(f"{d.source} {_beside_expected(d)}" for d in period.disagreement),
                )
                for period in watched.periods[-_PERIODS_SHOWN:]
            ),
        )
        say("In brackets: what rows like those that the version was fitted on would give.")
    if watched.decay:
        say(f"Since {watched.decay.since:%Y-%m-%d}. {watched.decay.message}")


def _saved(
    model: str, model_only: bool, version: int | None, rules: list[str] | None, log: Path
) -> "Classifier | None":
    """None if `model` is a project's name. `log` is for what goes to an outside model."""
    tar_file = model.endswith(".tar") and Path(model).is_file()
    if not ("/" in model or Path(model, "model.json").exists() or tar_file):
        if rules:
            raise InvalidInputError("--rules is for a model folder. A project asks its own.")
        return None
    if version is not None:
        raise InvalidInputError("--model-version is for a project. A folder holds one version.")
    if model_only and rules:
        raise InvalidInputError("Give --rules or --model-only, not both.")
    from askless import load_model

    # torch and the encoder bring a million objects that stay. Collecting among them takes seconds.
    gc.disable()
    try:
        loaded = load_model(model)
        loaded.alone().predict(["load the encoder"])
    finally:
        gc.freeze()
        gc.enable()
    return (
        loaded.alone()
        if model_only
        else loaded.with_rules(*rules or (), disclose=partial(_log, log))
    )


def _log(file: Path, leaving: "pl.DataFrame") -> None:
    """Add to the file's lines, before the rows leave."""
    import polars as pl

    from askless.files.writing import write_table

    now = pl.lit(datetime.now(UTC).isoformat(timespec="seconds"))
    lines = leaving.select(item_id="id", fields=pl.col("fields").list.join(" "), created_at=now)
    earlier = [pl.read_csv(file, infer_schema=False, glob=False)] if file.exists() else []
    write_table(pl.concat([*earlier, lines], how="diagonal"), file)


def _say_why(prediction: "Prediction") -> None:
    why = prediction.explanation
    assert why is not None
    if prediction.source == "person":
        say(f"{prediction.label}, by an expert's correction of item {prediction.corrected_item}")
    else:
        say(f"{prediction.label}, {prediction.confidence:.1%} sure, by the {prediction.source}")
    if not why.known_merchant:
        say("The merchant is new to the model.")
    elif why.answers_for is not None:
        say(f"Answers about this merchant: {why.answers_for} for, {why.answers_against} against.")
    lines = [(field.name, "", field.share) for field in why.fields]
    lines += [(v.name, v.label or v.state.replace("_", " "), v.share) for v in why.votes]
    table(["what counted", "it says", "share"], ((*rest, f"{share:.0%}") for *rest, share in lines))


def _beside_expected(measure: "Measure | None") -> str:
    if measure is None:
        return ""
    return f"{measure.value:.1%}" + (
        "" if measure.expected is None else f" ({measure.expected:.1%})"
    )
