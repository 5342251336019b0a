"""Two months of a made-up bank through the gateway, with a simulated annotator."""

from pathlib import Path

import polars as pl

from askless.api.people import NewAnnotator, NewAnswer
from askless.api.projects import ProjectChange
from askless.cli.new_project import ProjectFlags
from askless.cli.output import progress, say
from askless.cli.status import say_status
from askless.client import Client, ProjectClient
from askless.domain.money import money
from askless.domain.project_settings import LearningOptions
from askless.errors import AsklessError
from askless.report.page import render_report
from askless.runtime.connection import Connection
from askless.synthetic import generate, write_bank

_FIRST_MONTHS_SHARE = 0.75  # of the budget; the second month needs less


def run_demo(connection: Connection, out: Path, budget: float, rows: int, seed: int) -> None:
    january = generate(rows // 2, seed=seed, month=1, codes=True)
    february = generate(rows - rows // 2, seed=seed + 1, month=2, codes=True)
    truth = pl.concat([january, february])
    write_bank(out, {"january.csv": january, "february.csv": february})
    say(f"Made up {rows:,} transactions in two months, with merchant codes beside their texts.")
    say("A simulated annotator answers at 1, and the old keyword rules cost 0.1 a lookup.")
    flags = ProjectFlags(
        classes=out / "classes.csv",
        budget=round(budget * _FIRST_MONTHS_SHARE),
        rules=[str(out / "rules.csv")],
        rule_price=[0.1],
        options=LearningOptions(seed=seed, batch_size=64),
        buffer=0,
    )
    admin = Client(connection.url, connection.key)
    project = admin.project(admin.create_project(flags.new_project("demo")).name)
    key = project.add_annotator(NewAnnotator(name="simulated")).key
    annotator = Client(connection.url, key).project("demo")

    project.import_files([out / "january.csv"])
    project.start()
    _answer_all(project, annotator, truth, "January")
    project.export(out / "labelled.csv")
    say()
    say(f"January, for {money(project.status().spent)}: {_score(out / 'labelled.csv', january)}")

    project.predict_file(out / "february.csv", out / "predicted.csv", model_only=True)
    say(
        f"February arrives. The model alone, for nothing: {_score(out / 'predicted.csv', february)}"
    )
    project.import_files([out / "february.csv"])
    project.change(ProjectChange(budget=budget))
    _answer_all(project, annotator, truth, "February")

    project.export(out / "labelled.csv")
    status = project.status()
    report = render_report(status, project.rule_errors(), simulated=True)
    (out / "report.html").write_text(report, encoding="utf-8")
    say()
    say_status(status)
    say()
    say(f"Cost: {money(status.spent)}, where a person labelling every row would cost {rows:,}.")
    say(f"Accuracy against the made-up truth: {_score(out / 'labelled.csv', truth)}")
    say(f"Wrote {out / 'labelled.csv'} and {out / 'report.html'}.")


def _answer_all(
    project: ProjectClient, annotator: ProjectClient, truth: pl.DataFrame, title: str
) -> None:
    """Answer with the truth until the project finishes."""
    labels = dict(truth.select("id", "label").iter_rows())
    with progress(title) as update:
        while (leases := annotator.lease(200, wait=5)).state != "finished":
            status = project.status()
            if status.stuck:
                raise AsklessError(" ".join(status.problems))
            update(title, status.spent, status.budget)
            annotator.answer(
                [NewAnswer(task=t.id, label=labels[t.fields["id"]]) for t in leases.tasks]
            )


def _score(file: Path, truth: pl.DataFrame) -> str:
    labels = pl.read_csv(file, infer_schema=False)["predicted_label"]
    ours, rules = (said.eq_missing(truth["label"]).sum() for said in (labels, truth["rule"]))
    return f"{ours / len(truth):.1%} right; the rules alone get {rules / len(truth):.1%}."
