"""`askless up` as a child process, and projects on it that hold made-up transactions."""

import fnmatch
import itertools
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import polars as pl
import psutil

from askless.api.people import NewAnnotator, NewAnswer
from askless.api.projects import NewProject
from askless.client import Client, ProjectClient
from askless.domain.project_settings import LearningOptions
from askless.runtime.connection import Connection
from askless.synthetic import CLASSES, generate

ASKLESS = [sys.executable, "-m", "askless"]
_numbers = itertools.count(1)


def environment(**settings):
    """The caller's, without any askless settings of its own."""
    own = {name: value for name, value in os.environ.items() if not name.startswith("ASKLESS_")}
    named = {f"ASKLESS_{name.upper()}": str(value) for name, value in settings.items()}
    return own | {"OMP_NUM_THREADS": "1", "ASKLESS_ENCODER": "none"} | named


def run_cli(*arguments, env=None, check=True, cwd=None):
    command = [*ASKLESS, *map(str, arguments)]
    done = subprocess.run(
        command, env=env or environment(), cwd=cwd, capture_output=True, text=True, timeout=300
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def eventually(condition, seconds=90):
    """The first true value of `condition()`."""
    deadline, pause = time.monotonic() + seconds, 0.02
    while not (value := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(pause := min(1.2 * pause, 0.25))  # Asking takes a core from what is awaited.
    return value


def stored_text(folder, pattern="*"):
    """All that is on disk, in upper case, with Parquet files unpacked. Jobs go on meanwhile."""
    parts = []
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in fnmatch.filter(names, pattern)):
            with suppress(FileNotFoundError):
                content = path.read_bytes() if path.is_file() else b""
                if path.suffix == ".parquet" and content.endswith(b"PAR1"):
                    content = str(
                        pl.read_parquet(content).select(pl.col(pl.String)).rows()
                    ).encode()
                parts.append(content)
    return b"".join(parts).upper()


def _command(process):
    try:
        return process.cmdline()
    except psutil.NoSuchProcess:
        return []


class System:
    """A running askless, embedded or not."""

    url: str
    key: str

    @property
    def admin(self):
        return Client(self.url, self.key)

    def http(self, key=None):
        headers = {"Authorization": f"Bearer {key or self.key}"}
        return httpx.Client(base_url=self.url, headers=headers, timeout=90, verify=False)

    def new_project(self, folder, rows=400, budget=60, options=None, truth=None, **settings):
        """Imported but not started, with no audit unless `options` asks for one."""
        truth = generate(rows, seed=1) if truth is None else truth
        name = f"p{next(_numbers)}"
        new = NewProject(
            name=name,
            budget=budget,
            classes=[{"name": info.name, "description": info.description} for info in CLASSES],
            options=LearningOptions(**{"audit": 0, "encoder": "none", **(options or {})}),
            **settings,
        )
        admin = self.admin.project(self.admin.create_project(new).name)
        file = Path(folder, f"{name}.csv")
        truth.drop("label").write_csv(file)
        admin.import_files([file])
        return Project(self, name, truth, file)


class Embedded(System):
    def __init__(self, data, **settings):
        self.data = Path(data)
        self.log = self.data.with_suffix(".log")
        self.env = environment(data=self.data, **settings)
        self.port = 0

    def __enter__(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*ASKLESS, "up", "--port", str(self.port)],
                env=self.env,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.greeting = self.process.stdout.readline() + self.process.stdout.readline()
        assert "running at" in self.greeting, self.log.read_text()
        connection = Connection.read(self.data)
        self.url, self.key = connection.url, connection.key
        self.port = httpx.URL(self.url).port
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate(timeout=60)

    def learner(self):
        """The child process that fits, ranks and labels."""
        children = psutil.Process(self.process.pid).children()
        return next((one for one in children if "spawn_main" in " ".join(_command(one))), None)

    def kill_and_restart(self):
        self.process.kill()
        self.process.communicate()
        self.__enter__()

    def cli(self, *arguments, **options):
        return run_cli(*arguments, env=self.env, **options)


@dataclass
class Project:
    system: System
    name: str
    truth: pl.DataFrame
    file: Path

    @property
    def admin(self) -> ProjectClient:
        return self.system.admin.project(self.name)

    @property
    def path(self):
        return f"/v1/projects/{self.name}"

    def annotator(self, name="ann", **settings):
        """A client for a new annotator; its key is `.key`."""
        added = self.admin.add_annotator(NewAnnotator(name=name, **settings))
        client = Client(self.system.url, added.key).project(self.name)
        client.key, client.key_id = added.key, added.key_id
        return client

    def tasks(self, annotator, count=32, **options):
        return eventually(lambda: annotator.lease(count, wait=5, **options).tasks)

    def right_answers(self, tasks):
        labels = dict(self.truth.select("id", "label").iter_rows())
        return [NewAnswer(task=task.id, label=labels[task.fields["id"]]) for task in tasks]

    def work(self, annotator, seconds=180):
        """Answer correctly until the project finishes; returns the ids of the items answered."""
        asked, deadline = [], time.monotonic() + seconds
        while (leases := annotator.lease(200, wait=2)).state != "finished":
            if not leases.tasks:
                status = self.admin.status()
                assert not status.stuck, status.problems
                assert time.monotonic() < deadline, status
            results = annotator.answer(self.right_answers(leases.tasks))
            assert all(result.status == "accepted" for result in results), results
            asked += [task.fields["id"] for task in leases.tasks]
        return asked

    def settled(self, seconds=90):
        """The status once no job is left."""

        def idle():
            status = self.admin.status()
            assert not status.stuck, status.problems
            return None if status.jobs else status

        return eventually(idle, seconds)
