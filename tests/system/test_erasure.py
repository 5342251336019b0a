"""What is left of an account or a project after its erasure."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

from askless.api.people import NewAnswer
from askless.errors import NotFoundError
from askless.synthetic import generate
from harness.embedded import Embedded, eventually, stored_text


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    """Its own, as these tests read all that it has stored, again and again."""
    with Embedded(tmp_path_factory.mktemp("erasure") / "data") as running:
        yield running


def exported(project, folder):
    project.admin.export(folder / "labels.csv")
    return pl.read_csv(folder / "labels.csv")


def with_patient(rows=300):
    own = generate(40, seed=4).with_columns(
        text=pl.lit("XYLOQUENT CLINIC"), account=pl.lit("DE99 0042"), id="XYLO" + pl.col("id")
    )
    return pl.concat([own, generate(rows, seed=1)])


def test_an_erased_account_leaves_no_trace_but_the_ledgers_sums(system, tmp_path):
    truth = with_patient()
    project = system.new_project(tmp_path, truth=truth, budget=40)
    admin, ann = project.admin, project.annotator()
    admin.start()
    assert any(item.startswith("XYLO") for item in project.work(ann))
    admin.export(tmp_path / "before.csv")
    spent, versions = admin.status().spent, {model.version for model in admin.models()}
    with pytest.raises(NotFoundError):
        admin.erase_account("DE99 0043")
    assert {model.version for model in admin.models()} == versions
    assert b"XYLO" in stored_text(system.data)

    assert admin.erase_account("de990042") == 40
    assert b"XYLO" not in stored_text(system.data)
    assert b"DE990042" not in stored_text(system.data)
    status = project.settled()
    assert (status.items, status.spent, admin.statement().total) == (300, spent, spent)
    assert status.model.version not in versions
    assert exported(project, tmp_path)["id"].equals(truth["id"].tail(300))
    assert "items.erased" in [event.action for event in admin.events()]
    with pytest.raises(NotFoundError):
        admin.correct(10, "Cash")


def test_a_project_whose_only_account_is_erased_is_empty_and_takes_new_rows(system, tmp_path):
    truth = generate(200, seed=1).with_columns(account=pl.lit("DE77"))
    project = system.new_project(tmp_path, truth=truth, budget=60)
    admin, ann = project.admin, project.annotator()
    admin.start()
    ann.answer(project.right_answers(project.tasks(ann, 5)))
    assert admin.erase_account("DE77") == 200
    status = project.settled()
    assert (status.items, status.problems, status.model) == (0, [], None)
    assert "no items" in status.activity

    project.truth = generate(200, seed=2)
    project.truth.drop("label").write_csv(tmp_path / "later.csv")
    admin.import_files([tmp_path / "later.csv"])
    assert len(project.work(ann)) == 55
    assert (exported(project, tmp_path)["predicted_label"] == project.truth["label"]).mean() > 0.6


def test_an_erased_project_keeps_its_bill_and_frees_its_name(system, tmp_path):
    truth = generate(100, seed=1).with_columns(text="VORTIGRAM " + pl.col("text"))
    project = system.new_project(tmp_path, truth=truth, budget=10)
    ann = project.annotator()
    project.admin.start()
    ann.answer(project.right_answers(project.tasks(ann, 4)))
    remains = system.admin.project(project.admin.erase())
    assert b"VORTIGRAM" not in stored_text(system.data)
    status = remains.status()
    assert (status.state, status.items, status.reserved, remains.statement().total) == (
        "erased",
        0,
        0,
        4,
    )
    with pytest.raises(NotFoundError):
        project.admin.status()


def test_a_files_name_goes_and_a_later_import_does_not_bring_the_account_back(system, tmp_path):
    project = system.new_project(tmp_path, rows=20)
    admin, file = project.admin, tmp_path / "Xylo de990042.csv"
    rows = with_patient(40).drop("label").with_columns(id="later" + pl.col("id"))
    rows.head(60).write_csv(file)
    admin.import_files([file])
    assert admin.erase_account("DE99-0042") == 40
    assert b"XYLO" not in stored_text(system.data)

    rows.write_csv(file)
    assert admin.import_files([file])[0].added == 20
    assert [one.name for one in admin.imports()][1:] == ["(name erased)"] * 2
    admin.readmit_account("de99 0042")
    assert admin.import_files([file])[0].added == 40
    with pytest.raises(NotFoundError):
        admin.readmit_account("de99 0042")
    assert admin.erase_account("DE990042") == 40
    assert b"XYLO" not in stored_text(system.data)


def test_only_the_uploads_that_may_hold_the_account_go(system, tmp_path):
    project = system.new_project(tmp_path, truth=with_patient(20))
    other, http = system.new_project(tmp_path, rows=20), system.http()

    def upload(file, **whose):
        return http.post("/v1/uploads", content=file.read_bytes(), params=whose).json()["id"]

    gone = [upload(project.file, project=project.name), upload(project.file)]
    kept = [upload(other.file, project=other.name), upload(other.file)]
    project.admin.erase_account("DE990042")
    assert b"XYLO" not in stored_text(system.data)
    replies = [http.post("/v1/inspections", json={"upload": one}) for one in gone + kept]
    assert [reply.status_code for reply in replies] == [404, 404, 202, 202]


@pytest.mark.slow
def test_it_is_not_done_while_a_reader_keeps_the_old_pages(system, tmp_path):
    project = system.new_project(tmp_path, truth=with_patient())
    ann, delays = project.annotator(), []
    project.admin.start()
    project.work(ann)
    with ThreadPoolExecutor() as pool:
        with closing(sqlite3.connect(system.data / "askless.db")) as reader:
            reader.execute("BEGIN").execute("SELECT count(*) FROM tasks").fetchall()
            erasing = pool.submit(project.admin.erase_account, "DE990042", delays.append)
            eventually(lambda: delays or erasing.done())
            assert "reading the database" in delays[0]
            assert "reading the database" in " ".join(project.admin.status().problems)
        assert erasing.result() == 40
    assert b"XYLO" not in stored_text(system.data)


@pytest.mark.slow
@pytest.mark.parametrize("killed", [False, True])
def test_an_export_that_is_under_way_leaves_nothing(tmp_path, monkeypatch, killed):
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    with Embedded(tmp_path / "data", job_lease_seconds=3) as system:
        many = pl.concat([with_patient(200)] * 100).with_columns(id=pl.row_index().cast(str))
        project = system.new_project(tmp_path, truth=many)
        ann = project.annotator()
        project.admin.start()
        project.tasks(ann)
        learner = system.learner()
        system.http().post(f"{project.path}/exports", json={"format": "xlsx"}).raise_for_status()

        def sheets_being_written():
            paths = [file.path for file in learner.open_files() if file.mode != "r"]
            return [path for path in paths if Path(path).name.startswith("tmp")]

        eventually(sheets_being_written)
        if killed:
            learner.kill()
        assert project.admin.erase_account("DE990042") == 4_000
        assert killed or not sheets_being_written()
        assert b"XYLO" not in stored_text(system.data) + stored_text(temporary)


def test_no_task_goes_to_a_vendor_once_too_few_holders_share_its_text(system, tmp_path):
    shops = [("ZIPWHEEL RIDES", 20), ("FRESHWICK MARKET", 21)]
    rows = [(text, f"A{holder}") for text, holders in shops for holder in range(holders)]
    truth = pl.DataFrame(rows, ["text", "account"], orient="row").with_columns(label=pl.lit("Cash"))
    project = system.new_project(tmp_path, truth=truth, budget=4)
    vendor = project.annotator(external=True)
    project.admin.start()
    tasks = project.tasks(vendor, 1)
    vendor.release([task.id for task in tasks])
    project.admin.erase_account("A0")
    seen = set()
    while (leases := vendor.lease(wait=5)).state != "finished":
        seen |= {task.text for task in leases.tasks}
        vendor.answer([NewAnswer(task=task.id, label="Cash") for task in leases.tasks])
    assert seen == {"FRESHWICK MARKET"}


def test_an_account_of_a_removed_import_can_still_be_erased_from_the_models(finished, tmp_path):
    admin = finished.admin
    with_patient().head(40).drop("label").write_csv(tmp_path / "patient.csv")
    admin.import_files([tmp_path / "patient.csv"])
    admin.pin_model(finished.settled().model.version)
    admin.remove_import(admin.imports()[-1].id)
    pinned = finished.settled().model
    assert pinned.pinned
    assert admin.erase_account("DE990042") == 0
    finished.settled()
    assert min(model.version for model in admin.models()) > pinned.version
    assert b"XYLO" not in stored_text(finished.system.data)
