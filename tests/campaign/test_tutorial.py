"""The tutorial's commands as they stand, in this process to spare each one its imports."""

import re
import shlex
from pathlib import Path

import polars as pl
from typer.testing import CliRunner

from askless.cli import app
from askless.client import Client
from askless.synthetic import generate
from harness.embedded import Project

PAGE = Path(__file__).parents[2] / "docs" / "tutorial.md"


def test_the_tutorial_leads_from_an_export_to_labels(system, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ASKLESS_URL", system.url)
    monkeypatch.setenv("ASKLESS_KEY", system.key)
    truth = pl.concat(generate(1_000, seed=seed) for seed in (0, 1))
    project, said = Project(system, "tutorial", truth, tmp_path), {}

    steps = re.findall(r"```sh\n(.*?)```|<!-- The annotator answers", PAGE.read_text(), re.S)
    for step in steps:
        if not step:
            key = re.search(r"key: (\S+)", said["annotator"])[1]
            project.work(Client(system.url, key).project(project.name))
        for line in step.splitlines():
            words = [project.name if word == "cards" else word for word in shlex.split(line)[1:]]
            if "VERSION" in words:
                words[words.index("VERSION")] = str(project.admin.models()[0].version)
            done = CliRunner().invoke(app, words, catch_exceptions=False)
            assert done.exit_code == 0, done.output
            said[words[0]] = done.output

    online, offline = (pl.read_csv(f"february-{name}.csv") for name in ("labelled", "offline"))
    assert online.equals(offline)
    february = truth[1_000:]
    right = (online["predicted_label"] == february["label"]).mean()
    assert right > february["rule"].eq_missing(february["label"]).mean()
    assert "is pinned" in said["status"]
    assert "The latest version" in said["status"]
    assert 80 < project.admin.status().spent <= 110
