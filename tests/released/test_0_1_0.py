"""What release 0.1.0 stored opens whole. `write_0_1_0.py` shows what the archive holds."""

import json
import sqlite3
import tarfile
import time
from contextlib import closing
from io import StringIO
from pathlib import Path

import polars as pl
import pytest

import askless
from askless.api.people import NewAnswer
from askless.api.predictions import Item
from askless.client import Client
from askless.synthetic import generate
from harness.embedded import Embedded, Project, environment, run_cli

KINDS = ("finished", "running", "paper")


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.fixture
def facts(stored):
    return json.loads((stored / "facts.json").read_bytes())


def as_if_just_stopped(data):
    """Leases end by time, and those in the archive are old."""
    with closing(sqlite3.connect(data / "askless.db")) as db, db:
        db.execute("UPDATE tasks SET free_at = ? WHERE state = 'leased'", [time.time() + 600])


def assert_whole(system, facts, folder):
    admin = Client(system.url, facts["key"])
    for kind in KINDS:
        then, project = facts[kind], admin.project(facts[kind]["name"])
        assert [line.model_dump(mode="json") for line in project.ledger()] == then["ledger"]
        status = project.status()
        assert (status.items, status.spent) == (then["status"]["items"], then["status"]["spent"])
        assert sum(line.total for line in status.purchases) == status.spent
        version = then["status"]["model"]["version"]
        project.pin_model(version)
        project.export(folder / "labels.csv")
        now = pl.read_csv(folder / "labels.csv", infer_schema=False)
        before = pl.read_csv(StringIO(then["export"]), infer_schema=False)
        assert now.drop("confidence", "source").equals(before.drop("confidence", "source"))
        predicted = project.predict([Item(**row) for row in facts["unseen"]]).predictions
        assert [one.label for one in predicted] == then["predictions"]


def test_a_data_folder(stored, facts):
    as_if_just_stopped(stored / "data")
    with Embedded(stored / "data") as system:
        finished = Project(
            system, facts["finished"]["name"], generate(70, seed=1), stored / "a.csv"
        )
        status = finished.settled()
        assert (status.state, status.accuracy_version) == ("finished", 2)
        assert status.latest.accuracy.model_dump() == facts["finished"]["status"]["accuracy"]
        assert status.accuracy is not None

        running = Project(system, facts["running"]["name"], generate(30, seed=2), stored / "b.csv")
        ann = Client(system.url, facts["annotator"]["key"]).project(running.name)
        answered, undone, *held = facts["annotator"]["tasks"]
        assert [task.id for task in ann.open_leases()] == [undone, *held]
        assert running.admin.status().leased_tasks == 3  # None is left with the one switched off.
        assert_whole(system, facts, stored)

        # It goes on: its old rows are known, its accounts can be erased, and its tasks answered.
        running.file.write_text(facts["running"]["file"].replace("12-34-", "1234"))
        assert running.admin.import_files([running.file])[0].added == 0
        assert ann.answer([NewAnswer(task=answered, kind="undo")])[0].status == "undone"
        results = ann.answer(running.right_answers(ann.open_leases()))
        assert {result.status for result in results} == {"accepted"}
        running.work(ann)
        account = pl.read_csv(running.file, infer_schema=False)["account"][0]
        assert running.admin.erase_account(account) > 0


@pytest.mark.slow
@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_backup(stored, facts, database, request):
    settings = {}
    if database == "postgresql":
        url = request.getfixturevalue("postgres_url")
        settings = {"database_url": url, "storage_url": stored / "files"}
    run_cli("restore", stored / "backup", env=environment(data=stored / "restored", **settings))
    with Embedded(stored / "restored", **settings) as system:
        assert_whole(system, facts, stored)


@pytest.mark.parametrize("kind", ["finished", "paper"])
def test_a_model_folder(stored, facts, kind):
    unseen = pl.DataFrame(facts["unseen"])
    predicted = askless.load_model(stored / "models" / kind).predict(
        unseen["text"].to_list(), unseen["amount"].to_list()
    )
    assert [one.label for one in predicted] == facts[kind]["predictions"]
