"""Files on a disk and in S3: whole, cleaned up, and kept only as long as they are used."""

import os
import subprocess
import sys
import time

import pytest
from fastapi.testclient import TestClient

from askless.errors import UnavailableError
from askless.runtime import storage as storage_module
from askless.runtime.storage import ObjectStorage, Storage
from askless.v1 import store_pb2 as pb
from askless_gateway.app import create_app
from askless_store.jobs.cleanup import Sweeper
from askless_store.models.tables import Model
from harness.rule_server import RuleServer
from harness.servers import LOOPBACK, free_port

JOB = "projects/p/job"


def put(storage, folder, **files):
    with storage.write(folder) as out:
        for name, content in files.items():
            (out / name).mkdir()
            (out / name / "file").write_text(content)


def contents(folder):
    return sorted(path.read_text() for path in folder.rglob("file"))


def later(monkeypatch, seconds):
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + seconds)


@pytest.fixture
def writer(s3, tmp_path):
    return ObjectStorage(s3, tmp_path / "writer")


@pytest.fixture
def reader(s3, tmp_path):
    return ObjectStorage(s3, tmp_path / "reader")


@pytest.fixture(params=["disk", "s3"])
def url(request, tmp_path):
    return request.getfixturevalue("s3") if request.param == "s3" else str(tmp_path / "files")


def test_two_machines_see_the_same_folders(url, tmp_path):
    in_s3 = url.startswith("s3:")
    one, other = (
        ObjectStorage(url, tmp_path / name) if in_s3 else Storage(tmp_path / "files")
        for name in "ab"
    )
    put(one, JOB, a="1", b="")
    put(one, f"{JOB}2", a="2")
    put(one, "projects/p/empty")
    with pytest.raises(ZeroDivisionError), one.write("projects/p/failed") as out:
        (out / "file").write_text("half")
        _ = 1 / 0
    assert sorted(other.folders("projects/p")) == [JOB, f"{JOB}2"]
    assert contents(other.read(JOB)) == ["", "1"]
    other.delete(JOB)
    other.delete(JOB)
    assert one.folders("projects/p") == [f"{JOB}2"]
    assert contents(one.read(f"{JOB}2")) == ["2"]


def test_the_copy_of_a_subfolder_is_not_taken_for_its_parent(writer, reader):
    put(writer, JOB, a="1", b="2")
    assert contents(reader.read(f"{JOB}/a")) == ["1"]
    assert contents(reader.read(JOB)) == ["1", "2"]


def test_a_large_file_comes_in_parts(writer, reader, monkeypatch):
    monkeypatch.setattr(storage_module, "_PART_BYTES", 4)
    put(writer, JOB, a="0123456789", b="0123")
    assert contents(reader.read(JOB)) == ["0123", "0123456789"]


def test_copies_follow_a_deletion_elsewhere(writer, reader):
    put(writer, JOB, a="erased")
    put(writer, f"{JOB}2", a="kept")
    for folder in (JOB, f"{JOB}/a", f"{JOB}2/a"):
        reader.read(folder)
    writer.delete(JOB)
    reader.drop_stale_copies()
    assert contents(reader.root) == contents(writer.root) == ["kept"]
    with pytest.raises(FileNotFoundError):
        reader.read(JOB)


def test_idle_copies_go_but_not_under_a_running_job(writer, reader, monkeypatch):
    put(writer, JOB, a="1")
    with reader.write("projects/p/long-job"):
        reader.read(JOB)
        later(monkeypatch, 86_400)
        reader.drop_stale_copies()
        assert contents(reader.root) == ["1"]
    reader.drop_stale_copies()
    assert contents(reader.root) == []
    assert contents(reader.read(JOB)) == ["1"]


def test_what_a_killed_process_left_is_never_read_and_is_removed(s3, reader, monkeypatch):
    dies = f"""
import os, pathlib
from askless.runtime.storage import ObjectStorage
with ObjectStorage({s3!r}, pathlib.Path({str(reader.root)!r})).write({JOB!r}) as out:
    (out / "file").write_text("half")
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", dies], timeout=60).returncode == 9
    assert contents(reader.root) == ["half"]
    with pytest.raises(FileNotFoundError):
        reader.read(JOB)
    later(monkeypatch, 60)
    reader.drop_stale_copies()
    assert contents(reader.root) == []


@pytest.mark.parametrize(
    ("variable", "value", "named"),
    [
        ("AWS_SECRET_ACCESS_KEY", "hunter2", "refused the credentials"),
        ("AWS_ENDPOINT_URL", f"http://{LOOPBACK}:{free_port()}", "not answering"),
        ("AWS_ALLOW_HTTP", "false", "AWS_ALLOW_HTTP=true"),
    ],
    ids=["key", "down", "plain"],
)
def test_a_bucket_that_refuses_or_is_down_says_why(
    s3, tmp_path, monkeypatch, variable, value, named
):
    monkeypatch.setenv(variable, value)
    storage = ObjectStorage(s3, tmp_path)
    for use in (storage.check, lambda: put(storage, JOB, a="1")):
        with pytest.raises(UnavailableError, match=named) as raised:
            use()
        assert os.environ["AWS_SECRET_ACCESS_KEY"] not in str(raised.value)


@pytest.mark.parametrize(
    ("status", "code", "named"),
    [
        (301, "PermanentRedirect", "AWS_REGION"),
        (400, "AuthorizationHeaderMalformed", "AWS_REGION"),
        (404, "NoSuchBucket", "ASKLESS_STORAGE_URL"),
    ],
)
def test_amazons_refusals_name_the_setting(s3, tmp_path, monkeypatch, status, code, named):
    refusal = status, {}, f"<Error><Code>{code}</Code></Error>".encode()
    with RuleServer(respond=lambda _: refusal) as amazon:
        monkeypatch.setenv("AWS_ENDPOINT_URL", amazon.origin)
        with pytest.raises(UnavailableError, match=named):
            ObjectStorage(s3, tmp_path).check()


def test_the_gateway_is_not_ready_without_its_storage(new_store, s3, monkeypatch):
    settings = new_store(storage_url=s3).database.settings
    for status in (200, 503):
        with TestClient(create_app(settings)) as gateway:
            reply = gateway.get("/readyz")
        assert reply.status_code == status
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert "refused the credentials" in reply.json()["detail"]


def test_old_models_and_orphans_are_swept_and_nothing_else(new_store, url, monkeypatch):
    store = new_store(storage_url=url).create(budget=100, buffer=100)
    storage = store.database.storage
    for item in range(13):
        store.round(tasks=[item])
    store.claim("fit")
    running = store.jobs("fit")[0].folder
    home = running.rpartition("/")[0]
    upload = store.stub.CreateUpload(pb.Upload(name="a.csv")).folder
    for folder in (upload, f"{home}/killed", "scratch/killed", "projects/not-ours/job"):
        put(storage, folder, a="1")

    def kinds():
        return sorted(name.split("/")[2].split("-")[0] for name in storage.folders(home))

    sweeper = Sweeper(store.database)
    sweeper.sweep()
    assert kinds().count("fit") == 14, "Whoever still reads an old one gets time to finish."
    sweeper.sweep()
    assert kinds() == ["encode", *["fit"] * 11, "import", "prepare"]
    with store.database.reading() as db:
        models = db.query(Model).all()
    assert {running, *(model.folder for model in models)} <= set(storage.folders(home))
    assert storage.folders("scratch") == []
    assert storage.folders("projects/not-ours") and storage.folders("uploads")

    later(monkeypatch, 7_200)
    sweeper.sweep()
    sweeper.sweep()
    assert storage.folders("uploads") == []
