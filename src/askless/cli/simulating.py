"""Commands that try a method on labelled files, with no services."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from askless.cli.flags import AsJson, set_only, with_models
from askless.cli.output import progress, say
from askless.domain.money import money
from askless.errors import InvalidInputError

if TYPE_CHECKING:
    from askless.cli.new_project import ProjectFlags
    from askless.files.options import ReadOptions

commands = Typer()

Pool = Annotated[Path, Argument(help="Transactions whose `label` stands for a person's answer.")]
ClassFile = Annotated[Path, Option(help="The classes, one a line or a table with descriptions.")]
TestFile = Annotated[Path, Option(help="Labelled transactions to score on.")]
RuleSpecs = Annotated[
    list[str] | None,
    Option(metavar="SPEC", help="column:NAME, a keyword table, a URL or a settings file."),
]
BaseVectors = Annotated[Path | None, Option(help="Paper: a fastText .bin or .vec to start from.")]
OutFolder = Annotated[Path, Option(help="The folder to write to.")]


@with_models(commands)
def simulate(
    pool: Pool,
    test: TestFile,
    out: OutFolder,
    flags: "ProjectFlags",
    reading: "ReadOptions",
    annotator: Annotated[
        list[str] | None,
        Option(
            metavar="NAME:PRICE[:WORKERS]",
            help="A simulated annotator, such as ann:1:expert or vendor:0.2:0.9,0.7/similar,random."
            " Default: one who costs 1 and never errs.",
        ),
    ] = None,
    ask_remote: Annotated[
        bool,
        Option(
            "--ask-remote", help="Also ask remote sources about the test file, where that pays."
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run a campaign with simulated people; write model/, ledger.csv and report.html."""
    from askless.simulation.run import Simulation

    project = flags.new_project("simulation")
    simulation = Simulation(project, pool, test, reading, annotator or (), ask_remote)
    with progress("Computing features") as update:
        outcome = simulation.run(out, lambda spent: update("Spending", spent, project.budget))
    if as_json:
        print(json.dumps(asdict(outcome)))
        return
    say(f"Spent {money(outcome.spent)}: {outcome.answers:,} answers, {outcome.lookups:,} lookups.")
    say(f"Accuracy on {test.name}, the model alone: {outcome.model_accuracy:.4f}")
    if outcome.accuracy_with_rules is not None:
        say(f"Model and rules together: {outcome.accuracy_with_rules:.4f}")
    if outcome.test_lookups:
        say(f"That took {outcome.test_lookups:,} remote lookups, outside the budget.")
    for name, accuracy in outcome.rule_accuracy.items():
        say(f"The rule system {name!r} alone: {accuracy:.4f}")
    say(f"Wrote model/, ledger.csv and report.html to {out}.")


@with_models(commands)
def paper_tables(
    pool: Pool,
    test: TestFile,
    classes: ClassFile,
    out: OutFolder,
    reading: "ReadOptions",
    rules: RuleSpecs = None,
    seeds: Annotated[int | None, Option(help="Runs of each cell. Default: 5.")] = None,
    batches: Annotated[
        int | None, Option(help="Batches after the first rows. Default: 160.")
    ] = None,
    first_rows: Annotated[
        int | None, Option(help="Random rows to start with. Default: 250.")
    ] = None,
    scenario: Annotated[
        list[str] | None, Option(help="full-human, hybrid or full-wsa. Default: all three.")
    ] = None,
    strategy: Annotated[list[str] | None, Option(help="random or entropy. Default: both.")] = None,
    transfer: Annotated[
        bool | None,
        Option(help="Start from fastText vectors. Default: both ways.", show_default=False),
    ] = None,
    base_vectors: BaseVectors = None,
    score_every: Annotated[
        int, Option(min=1, help="Batches between the points of a curve. More is quicker.")
    ] = 1,
) -> None:
    """Write the published method's two tables and its plots for a task."""
    from askless.campaign.local_project import rows_of, rule_systems_of
    from askless.cli.new_project import new_rule_systems
    from askless.domain.classes import ClassNames
    from askless.files.lists import read_classes
    from askless.learning.consulting import Rules
    from askless.loading.catalog import require_columns
    from askless.simulation.inputs import read_labelled
    from askless.simulation.paper_runs import PaperTask
    from askless.simulation.paper_tables import Grid, write_paper_tables

    if rules and len(rules) > 1:
        raise InvalidInputError("The published method has one rule system: give --rules once.")
    known = tuple(read_classes(classes))
    names = ClassNames.of(known)
    wanted = new_rule_systems(rules or [], [])
    if any(new.spec.reads_whole_row for new in wanted):
        raise InvalidInputError("Record the language model's labels in a column, and give that.")
    systems = zip(rule_systems_of(wanted, names), wanted, strict=True)
    opened = [Rules.called_directly(system, new.spec) for system, new in systems]
    read, truth = read_labelled(pool, reading, names)
    require_columns((name for one in opened for name in one.spec.columns), read.summary.columns)
    unseen, unseen_truth = read_labelled(test, reading, names, is_test=True)
    said = [one.class_ids(rows_of(read, opened), names).alias("rule") for one in opened]
    task = PaperTask(
        read.items.select("text", *said, label=truth),
        unseen.items.select("text", label=unseen_truth),
        known,
    )
    grid = set_only(
        seeds=seeds,
        batches=batches,
        first_rows=first_rows,
        scenarios=scenario and tuple(scenario),
        samplings=strategy and tuple(strategy),
        transfer=None if transfer is None else (transfer,),
        base_vectors=base_vectors and str(base_vectors),
        score_every=score_every,
    )
    with progress("Running") as update:
        tables = write_paper_tables(
            task, out, Grid(**grid), on_progress=lambda done, runs: update("Running", done, runs)
        )
    say(tables)
