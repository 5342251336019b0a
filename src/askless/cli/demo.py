"""A whole campaign through the gateway, on made-up transactions and a simulated annotator."""

from pathlib import Path

import polars as pl

from askless.api.people import NewAnnotator, NewAnswer
from askless.api.predictions import Item
from askless.cli.campaign import say_status
from askless.cli.new_project import ProjectFlags
from askless.cli.output import progress, say
from askless.client import Client, ProjectClient
from askless.domain.money import money
from askless.domain.project_settings import LearningOptions
from askless.errors import AsklessError
from askless.report.page import render_report
from askless.runtime.connection import Connection
from askless.synthetic import generate, write_sample

_TEST_ROWS = 1_000


def run_demo(connection: Connection, out: Path, budget: float, rows: int, seed: int) -> None:
    out.mkdir(parents=True, exist_ok=True)
    truth = write_sample(out, rows, seed)
    test = generate(_TEST_ROWS, seed=seed + 1)
    say(f"Made up {rows:,} transactions. A simulated annotator answers at 1; a lookup costs 0.1.")
    flags = ProjectFlags(
        classes=out / "classes.csv",
        budget=budget,
        rules=[str(out / "rules.csv")],
        rule_price=[0.1],
        options=LearningOptions(seed=seed),
        buffer=0,
    )
    admin = Client(connection.url, connection.key)
    project = admin.project(admin.create_project(flags.new_project("demo")).name)
    project.import_files([out / "transactions.csv"])
    key = project.add_annotator(NewAnnotator(name="simulated")).key
    project.start()
    curve = _answer_all(project, Client(connection.url, key).project("demo"), truth, test)

    project.export(out / "labelled.csv")
    status = project.status()
    curves = {"The model alone": curve}
    report = render_report(status, project.rule_errors(), curves, simulated=True)
    (out / "report.html").write_text(report, encoding="utf-8")
    labels = pl.read_csv(out / "labelled.csv", infer_schema=False)["predicted_label"]
    say()
    say_status(status)
    say()
    say(f"Cost: {money(status.spent)}, where a person labelling every row would cost {rows:,}.")
    say(
        f"Accuracy against the made-up truth: {_share_right(labels, truth):.1%}; "
        f"the rules alone get {_share_right(truth['rule'], truth):.1%}."
    )
    say(f"Wrote {out / 'labelled.csv'} and {out / 'report.html'}.")


def _answer_all(
    project: ProjectClient, annotator: ProjectClient, truth: pl.DataFrame, test: pl.DataFrame
) -> list[tuple[float, float]]:
    """Answer until the project finishes. Returns the accuracy on unseen rows against the cost."""
    labels = dict(truth.select("id", "label").iter_rows())
    unseen = [Item(**row) for row in test.select("text", "amount").to_dicts()]
    curve = {}
    with progress("Preparing") as update:
        while True:
            leases = annotator.lease(200, wait=5)
            status = project.status()
            if status.stuck:
                raise AsklessError(" ".join(status.problems))
            update("Labelling", status.spent, status.budget)
            if leases.state != "waiting":
                found = project.predict(unseen, model_only=True).predictions
                curve[status.spent] = _share_right(pl.Series(p.label for p in found), test)
            if leases.state == "finished":
                return list(curve.items())
            annotator.answer(
                [NewAnswer(task=t.id, label=labels[t.fields["id"]]) for t in leases.tasks]
            )


def _share_right(labels: pl.Series, truth: pl.DataFrame) -> float:
    return int(labels.eq_missing(truth["label"]).sum()) / len(labels)
