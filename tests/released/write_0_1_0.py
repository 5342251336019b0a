"""Wrote `0.1.0.tar.xz`: what release 0.1.0 stores, from made-up data and simulated annotators.

It ran at commit 0f609fe, as `python -m tests.released.write_0_1_0 OUT`, and is kept to show what
the files hold. Never run it with later code: the files stand for what users have on their disks.
"""

import json
import shutil
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import polars as pl
from tests.embedded import Embedded

from askless.api.people import AnnotatorChange, NewAnswer
from askless.api.predictions import Item
from askless.files.options import ReadOptions
from askless.synthetic import generate, keyword_table

TABLE = {
    "kind": "keywords",
    "keywords": [{"pattern": word, "label": label} for word, label in keyword_table().iter_rows()],
}
RULES = [{"name": "table", "spec": TABLE}]


def finished(system, folder):
    """Two imports, imported labels, an audit, a merge, a correction and a pinned version."""
    rows = generate(70, seed=1)
    project = system.new_project(
        folder, budget=20, options={"audit": 6, "batch_size": 8}, truth=rows[:56],
        rule_systems=RULES, buffer=0,
    )  # fmt: skip
    project.truth = rows
    rows[48:].drop("rule").write_csv(folder / "later.csv")
    project.admin.import_files([folder / "later.csv"], ReadOptions(label="label"))
    ann = project.annotator(expert=True)
    project.admin.start()
    project.work(ann)
    project.admin.merge_class(21, 20)
    project.admin.correct(3, "Health")
    project.work(ann)
    project.admin.pin_model(2)
    return project


def running(system, folder):
    """Open leases, an undo, and an annotator who was switched off while holding tasks."""
    rows = generate(30, seed=2).with_columns(account="12-34-" + pl.col("account").str.tail(2))
    project = system.new_project(folder, budget=20, truth=rows)
    ann, gone = project.annotator(), project.annotator("gone")
    project.admin.start()
    tasks = project.tasks(ann, 4, lease_seconds=14 * 86_400)
    ann.answer(project.right_answers(tasks[:2]))
    ann.answer([NewAnswer(task=tasks[1].id, kind="undo")])
    project.tasks(gone, 3, lease_seconds=14 * 86_400)
    project.admin.change_annotator("gone", AnnotatorChange(active=False))
    return project, {"key": ann.key, "tasks": [task.id for task in tasks]}


def paper(system, folder):
    options = {"method": "paper", "paper": {"first_rows": 6, "batches": 0, "transfer": False}}
    project = system.new_project(folder, rows=20, budget=20, options=options, rule_systems=RULES)
    ann = project.annotator()
    project.admin.start()
    project.work(ann)
    return project


def main(out):
    out.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        unseen = generate(30, seed=3).select("text", "amount").to_dicts()
        with Embedded(folder / "data") as system:
            held, annotator = running(system, folder)
            projects = {"finished": finished(system, folder), "running": held}
            projects["paper"] = paper(system, folder)
            facts = {"key": system.key, "annotator": annotator, "unseen": unseen}
            for kind, project in projects.items():
                status = project.settled()
                project.admin.export(folder / "labels.csv")
                predicted = project.admin.predict([Item(**row) for row in unseen]).predictions
                facts[kind] = {
                    "name": project.name,
                    "file": project.file.read_text(),
                    "export": (folder / "labels.csv").read_text(),
                    "predictions": [one.label for one in predicted],
                    "status": status.model_dump(mode="json"),
                    "ledger": [line.model_dump(mode="json") for line in project.admin.ledger()],
                }
            time.sleep(125)  # Two sweeps take the files that nothing names.
            system.cli("backup", folder / "backup")
        shutil.copytree(folder / "data", folder / "stopped")
        with system:
            for kind in ("finished", "paper"):
                projects[kind].admin.export_model(folder / "models" / kind)
        shutil.rmtree(folder / "data")
        (folder / "stopped").rename(folder / "data")
        (folder / "facts.json").write_text(json.dumps(facts))
        # One archive, because its parts hold the same files.
        with tarfile.open(out / "stored.tar.xz", "w:xz", preset=9) as archive:
            for name in ("facts.json", "data", "backup", "models"):
                archive.add(folder / name, name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
