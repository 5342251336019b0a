"""`askless up` learns in a child process."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest

from askless.api.predictions import Item
from harness.embedded import Embedded, eventually
from harness.servers import free_port


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def has_torch(pid):
    return any("torch" in Path(part.path).name for part in psutil.Process(pid).memory_maps())


@pytest.mark.slow
def test_people_work_on_when_the_learner_dies_and_another_takes_its_place(tmp_path):
    port = free_port()
    with Embedded(tmp_path / "data", metrics_port=port, job_lease_seconds=3) as system:
        project = system.new_project(tmp_path, budget=70)
        ann = project.annotator()
        project.admin.start()
        held = project.tasks(ann)
        first = system.learner()
        assert (has_torch(system.process.pid), has_torch(first.pid)) == (False, True)

        first.kill()
        assert {result.status for result in ann.answer(project.right_answers(held))} == {"accepted"}
        assert len(held) + len(project.work(ann)) == 70
        assert project.admin.predict([Item(text="ATM")]).predictions[0].label
        second = system.learner()
        assert second.pid != first.pid

        def metrics():
            return httpx.get(f"http://127.0.0.1:{port}/metrics").text

        eventually(lambda: 'askless_rpc_seconds_count{code="OK",method="Predict"} ' in metrics())
        assert 'askless_job_seconds_count{kind="fit",outcome="done"}' in metrics()
    assert is_gone(second)
    assert "learning process ended" in system.log.read_text()


def test_the_learner_does_not_outlive_a_killed_parent(tmp_path):
    with Embedded(tmp_path / "data") as system:
        learner = eventually(system.learner)
        system.process.kill()
        eventually(lambda: is_gone(learner), 30)


def test_ctrl_c_stops_both_quietly_even_beside_a_file_named_like_a_module(tmp_path, monkeypatch):
    (tmp_path / "signal.py").write_text("raise SystemExit('imported from the working folder')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("harness.embedded.ASKLESS", [Path(sys.executable).with_name("askless")])
    with Embedded(tmp_path / "data") as system:
        project = system.new_project(tmp_path)
        ann = project.annotator()
        project.admin.start()
        project.tasks(ann)
        learner = system.learner()
        assert os.getpgid(learner.pid) != os.getpgid(system.process.pid)
        system.process.send_signal(signal.SIGINT)
        assert system.process.wait(60) == 0
    assert is_gone(learner)
    assert system.log.read_text() == ""


def test_a_signal_that_another_thread_gets_ends_the_wait():
    script = (
        "import signal, threading; from askless.runtime.processes import stop_signal;"
        "stop = stop_signal();"
        "threading.Timer(0.2, signal.raise_signal, [signal.SIGTERM]).start(); stop.wait()"
    )
    subprocess.run([sys.executable, "-c", script], check=True, timeout=30)
