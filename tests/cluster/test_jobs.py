"""Jobs whose messages, workers, store or disk fail them."""

import json
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import redis
from sqlalchemy import text

from askless.errors import UnavailableError
from askless.runtime.jobs.runner import Runner
from askless.v1 import store_pb2 as pb
from askless_store.jobs.dispatch import Dispatcher
from askless_store.jobs.queue import MAX_CRASHES
from askless_store.projects.queries import lock_project
from harness import embedded
from harness.compose import Cluster
from harness.embedded import Embedded, eventually
from harness.servers import program


def fitted(work):
    return pb.JobOutput(model=pb.ModelVersion(method="default"))


def test_only_a_lost_message_is_sent_again(new_store, redis_url, monkeypatch):
    store, broker = new_store(broker_url=redis_url).create(), redis.Redis.from_url(redis_url)
    replicas = [Dispatcher(store.database) for _ in range(2)]
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])

    def an_hour_with_no_worker():
        for _ in range(6):
            now[0] += 600
            for replica in replicas:
                replica.send_due()
        return [json.loads(sent)["headers"]["id"] for sent in broker.lrange("fitting", 0, -1)]

    (first,) = an_hour_with_no_worker()
    broker.flushall()
    (second,) = an_hour_with_no_worker()
    assert first != second


def test_a_late_message_does_not_cost_the_next_step_a_try(new_store):
    store = new_store().create()
    runner = Runner(store.database.settings, {"fit": fitted})
    (job,) = store.jobs()
    for _ in range(MAX_CRASHES + 1):
        runner.run(job.token, "fitting")
    assert [(job.kind, job.state, job.crashes) for job in store.jobs()] == [("rank", "queued", 0)]


def test_finished_work_waits_for_the_store_to_come_back(new_store):
    store, outage = new_store().create(), [UnavailableError("down")] * 2
    runner = Runner(store.database.settings, {"fit": fitted})
    finish = runner.store.FinishJob

    def flaky_finish(request):
        if outage:
            raise outage.pop()
        return finish(request)

    runner.store.FinishJob = flaky_finish
    runner.run(store.jobs()[0].token, "fitting")
    assert [(job.kind, job.attempt) for job in store.jobs()] == [("rank", 1)]


def test_a_store_that_was_away_lets_workers_renew_their_claims(new_store):
    store = new_store(job_lease_seconds=0.9).create()
    store.claim("fit")
    time.sleep(0.9)
    dispatcher = Dispatcher(store.database)
    dispatcher.note_outage()
    dispatcher.reclaim_lapsed()
    assert store.jobs()[0].state == "running"
    eventually(lambda: dispatcher.reclaim_lapsed() or store.jobs()[0].state == "queued", 10)


def test_a_stopping_worker_hands_its_job_back(new_store):
    store, release = new_store().create(), threading.Event()
    runner = Runner(store.database.settings, {"fit": lambda w: release.wait(60) and fitted(w)})
    worker = threading.Thread(target=runner.run, args=(store.jobs()[0].token, "fitting"))
    worker.start()
    eventually(lambda: store.jobs()[0].state == "running")
    runner.close(grace_seconds=0.5)
    release.set()
    worker.join()
    assert [(job.kind, job.state, job.crashes) for job in store.jobs()] == [("fit", "queued", 0)]


def test_a_store_that_freezes_in_a_transaction_loses_its_locks(new_store, postgres_url):
    store, limit = (
        new_store(database_url=postgres_url).create(),
        "idle_in_transaction_session_timeout",
    )
    with pytest.raises(UnavailableError), store.database.writing() as frozen:
        assert frozen.scalar(text(f"SHOW {limit}")) == "20s"
        frozen.execute(text(f"SET LOCAL {limit} = '500ms'"))
        lock_project(frozen, "cards").name = "never saved"
        store.annotator("let-in")
    assert store.status().project == "cards"


_DOOMED_TRAINER = """
import os, threading
from askless.runtime.jobs.workers import working
from askless.runtime.settings import load_settings
with working(load_settings(), {"prepare": lambda work: os.kill(os.getpid(), 9)}):
    threading.Event().wait()
"""


@pytest.mark.slow
def test_a_job_that_always_kills_its_worker_ends_in_a_clear_status(
    tmp_path, postgres_url, redis_url
):
    parts = {"store": 1, "gateway": 1, "trainer": 1}
    cluster = Cluster(tmp_path, postgres_url, redis_url, parts, job_lease_seconds=0.5)
    trainer = cluster.replicas.pop()
    trainer.command = [sys.executable, "-c", _DOOMED_TRAINER]
    with cluster:
        project = cluster.new_project(tmp_path).admin
        project.start()
        try:
            for _ in range(MAX_CRASHES):
                trainer.start()
                assert trainer.process.wait(60) == -9
        finally:
            trainer.stop()
        status = eventually(lambda: (status := project.status()).stuck and status)
    assert "Its worker died or lost touch (tried 5 times)" in status.problems[0]
    assert [(job.kind, job.state) for job in status.jobs] == [("prepare", "failed")]


@pytest.mark.slow
def test_a_full_disk_ends_in_a_clear_status_and_work_goes_on_once_there_is_space(
    tmp_path, monkeypatch
):
    """The disks are small file systems that only askless's own mount namespace has."""
    private = [program("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*private, "true"], capture_output=True).returncode:
        pytest.skip("This user may not make a mount namespace.")
    files, rows = tmp_path / "files", tmp_path / "rows"
    mounts = " && ".join(
        f"mkdir '{d}' && mount -t tmpfs -o size=32m x '{d}'" for d in (files, rows)
    )
    command = [*private, "sh", "-c", f'{mounts} && exec "$@"', "sh", *embedded.ASKLESS]
    monkeypatch.setattr(embedded, "ASKLESS", command)

    def fill(disk):
        ballast = Path(f"/proc/{system.process.pid}/root{disk}/ballast")
        with pytest.raises(OSError, match="No space"):
            ballast.write_bytes(bytes(32 << 20))
        return ballast

    places = {"storage_url": files, "database_url": f"sqlite:///{rows}/askless.db"}
    with Embedded(tmp_path / "data", **places) as system:
        project = system.new_project(tmp_path)
        annotator = project.annotator()
        ballast = fill(files)
        with pytest.raises(UnavailableError, match="No space left"):
            project.admin.import_files([project.file])
        project.admin.start()
        status = eventually(lambda: (status := project.admin.status()).stuck and status)
        assert "No space left on device (tried 5 times)" in " ".join(status.problems)
        assert "disk is full" in " ".join(status.problems)
        ballast.unlink()
        project.admin.start()
        answers = project.right_answers(project.tasks(annotator, 5))

        ballast = fill(rows)
        with pytest.raises(UnavailableError, match="disk is full"):
            annotator.answer(answers)
        assert project.admin.status().spent == 0
        ballast.unlink()
        assert {result.status for result in annotator.answer(answers)} == {"accepted"}
        assert project.admin.status().spent == len(answers)
