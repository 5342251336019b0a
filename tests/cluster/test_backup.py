"""Backups at the store's level. test_cluster.py moves a real project with them."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from sqlalchemy import select, update
from typer.testing import CliRunner

from askless.cli import app
from askless.errors import ConflictError, InvalidInputError, UnauthenticatedError
from askless.runtime.settings import Settings
from askless.v1 import store_pb2 as pb
from askless_store.backup import back_up, restore
from askless_store.jobs.cleanup import Sweeper, lasting_folders
from askless_store.projects.tables import Project
from askless_store.schema import Base
from harness.embedded import environment, eventually, run_cli


@pytest.fixture(params=["sqlite", "postgresql"])
def another(request, new_store):
    def opened():
        on_postgres = request.param == "postgresql"
        server = request.getfixturevalue("postgres_server") if on_postgres else None
        return new_store(database_url=server and server.new_database())

    return opened


def in_mid_campaign(store):
    store.create(budget=20, rules=True, buffer=10)
    store.round(tasks=[1, 2, 3])
    answered, store.held = store.ids(2)
    store.answer(answered)
    store.round(tasks=[4], lookups=[5, 6])
    return store


def rows(store):
    with store.database.reading() as db:
        tables = [table for table in Base.metadata.sorted_tables if table.name != "jobs"]
        return {t.name: db.execute(select(t).order_by(*t.primary_key)).all() for t in tables}


def assert_files_are_whole(store):
    with store.database.reading() as db:
        folders = lasting_folders(db)
    assert len(folders) >= 4
    for folder in folders:
        assert (store.database.storage.read(folder) / "0" / "file").read_text() == folder


def rename(store, name):
    with store.database.writing() as db:
        db.execute(update(Project).values(name=name))


@pytest.fixture
def backup(new_store, tmp_path):
    back_up(in_mid_campaign(new_store()).database.settings, tmp_path / "backup")
    return tmp_path / "backup"


def test_a_campaign_goes_on_from_its_backup(another, tmp_path):
    old, new = in_mid_campaign(another()), another()
    old.stub.ClaimJob(pb.JobRef(id=old.jobs("lookup")[0].token))
    assert back_up(old.database.settings, tmp_path / "b").projects == ["cards"]
    assert (tmp_path / "b").stat().st_mode & 0o077 == 0
    assert restore(new.database.settings, tmp_path / "b") == ["cards"]

    assert rows(new) == rows(old)
    assert_files_are_whole(new)
    assert [job.state for job in new.jobs("lookup")] == ["queued"]
    assert new.answer(old.held).status == "accepted"
    assert new.answer(new.ids()[0]).status == "accepted"
    assert new.money() == (3, 1.2)


def test_a_backup_joins_other_projects_without_bringing_its_admin(another, new_store, tmp_path):
    laptop, cluster = in_mid_campaign(new_store()), in_mid_campaign(another())
    hook = {"url": "http://127.0.0.1:1/", "events": ["tasks.ready"]}
    cluster.ask("AddWebhook", hook)
    secret = laptop.ask("AddWebhook", hook).secret
    laptop.stub.RecordLookups(_answered_lookups(laptop))
    laptop.round(tasks=[7])
    rename(cluster, "theirs")
    before = rows(cluster)
    admin = laptop.ask("CreateKey", {"name": "me", "role": "admin"})
    own = laptop.ask("CreateKey", {"name": "erp", "role": "admin", "project": "cards"})
    back_up(laptop.database.settings, tmp_path / "b")
    restore(cluster.database.settings, tmp_path / "b")

    after = rows(cluster)
    assert all(after[name][: len(old)] == old for name, old in before.items())
    assert cluster.status().spent == laptop.status().spent
    assert cluster.answer(laptop.held).status == "accepted"
    assert cluster.stub.Authenticate(pb.Secret(secret=own.key)).project == "cards"
    with pytest.raises(UnauthenticatedError):
        cluster.stub.Authenticate(pb.Secret(secret=admin.key))
    assert cluster.stub.GetReceiver(pb.JobRef(id=cluster.jobs("webhook")[0].token)).secret == secret


def _answered_lookups(store):
    batch = store.stub.NextLookups(pb.RuleSystemRef(project="cards", id=1))
    batch.codes.extend(pb.Code(code="fuel") for _ in batch.items)
    return batch


def test_rounds_and_sweeps_during_a_backup_leave_it_whole(new_store, tmp_path, monkeypatch):
    old = new_store().create(budget=100, buffer=100)
    old.round(tasks=[0])
    storage, rounds = type(old.database.storage), iter(range(1, 13))
    copy_out, sweeper = storage.copy_out, Sweeper(old.database)

    def busy_copy_out(*arguments):
        for item in rounds:
            old.round(tasks=[item])
            sweeper.sweep()
        copy_out(*arguments)

    monkeypatch.setattr(storage, "copy_out", busy_copy_out)
    assert back_up(old.database.settings, tmp_path / "b").missing == []
    new = new_store()
    restore(new.database.settings, tmp_path / "b")
    assert rows(new) == rows(old)
    assert_files_are_whole(new)


def test_nothing_is_overwritten(backup, new_store):
    store = new_store()
    restore(store.database.settings, backup)
    for name in ("cards", "renamed"):
        rename(store, name)
        before = rows(store)
        with pytest.raises(ConflictError, match=f"'{name}' is here already"):
            restore(store.database.settings, backup)
        assert rows(store) == before
    with pytest.raises(InvalidInputError, match="holds something already"):
        back_up(store.database.settings, backup)


def _edit_contents(backup, **changes):
    path = backup / "backup.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda backup: next(backup.rglob("file")).write_text("x"), "damaged"),
        (lambda backup: next(backup.rglob("file")).unlink(), "damaged"),
        (lambda backup: (backup / "askless.db").write_bytes(b""), "damaged: askless.db"),
        (lambda backup: _edit_contents(backup, folders=["../.."]), "damaged"),
        (lambda backup: _edit_contents(backup, format=2), "no backup that this askless can read"),
        (shutil.rmtree, "no backup"),
    ],
)
def test_a_damaged_backup_changes_nothing(backup, tmp_path, damage, message):
    damage(backup)
    with pytest.raises(InvalidInputError, match=message):
        restore(Settings(data=tmp_path / "new"), backup)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("command", ["backup", "restore"])
@pytest.mark.parametrize(
    ("variable", "message"),
    [("ASKLESS_URL", "does not go through"), ("ASKLESS_DATABASE_URL", "ASKLESS_STORAGE_URL must")],
)
def test_half_of_a_clusters_settings_never_means_the_laptop(command, variable, message, tmp_path):
    env = {variable: "set", "ASKLESS_DATA": str(tmp_path)}
    with pytest.raises(InvalidInputError, match=message):
        CliRunner().invoke(app, [command, str(tmp_path / "b")], env=env, catch_exceptions=False)


def test_a_backup_without_its_files_is_an_error(new_store, tmp_path):
    env = environment(data=in_mid_campaign(new_store()).database.settings.data)
    elsewhere = env | {"ASKLESS_STORAGE_URL": str(tmp_path / "wrong")}
    done = run_cli("backup", tmp_path / "b", env=elsewhere, check=False)
    assert done.returncode == 1 and "ASKLESS_STORAGE_URL" in done.stderr
    with pytest.raises(InvalidInputError, match="no askless data"):
        back_up(Settings(data=tmp_path / "typo"), tmp_path / "c")


def test_a_killed_backup_leaves_no_copy(new_store, tmp_path):
    store = in_mid_campaign(new_store())
    with store.database.reading() as db:
        # Reading a pipe waits for a writer, which holds the backup in the middle of a file.
        os.mkfifo(store.database.storage.read(min(lasting_folders(db))) / "slow")
    (backups := tmp_path / "backups").mkdir()
    script = (
        "import shutil, sys; from askless.cli import main;"
        "shutil.copyfile = lambda source, target: target.write_bytes(source.read_bytes()); main()"
    )
    command = [sys.executable, "-c", script, "backup", backups / "monday"]
    with subprocess.Popen(command, env=environment(data=store.database.settings.data)) as process:
        eventually(lambda: list(backups.rglob("files/projects")))
        process.kill()
    eventually(lambda: not list(backups.iterdir()), seconds=20)
