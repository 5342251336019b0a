"""The package, built as a wheel and run away from the checkout."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from harness.embedded import environment, run_cli

ROOT = Path(__file__).parents[2]
LEFTOVERS = shutil.ignore_patterns("__pycache__", "*.egg-info")


def files_in(*folders):
    return {
        path.relative_to(folder)
        for folder in folders
        for path in folder.rglob("*")
        if path.is_file()
    }


@pytest.mark.slow
def test_the_wheel_is_whole_and_runs_the_demo(tmp_path):
    source, installed, out = tmp_path / "source", tmp_path / "installed", tmp_path / "out"
    for folder in ("src", "services"):
        shutil.copytree(ROOT / folder, source / folder, ignore=LEFTOVERS)
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, source)
    expected = files_in(source / "src", source / "services")
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--no-index", "--no-compile", "--target", installed, source], check=True)
    assert expected <= files_in(installed)

    env = environment() | {"PYTHONPATH": str(installed), "HF_HUB_OFFLINE": "1"}
    said = run_cli("demo", "--rows", 1_000, "--budget", 100, "--out", out, env=env, cwd=tmp_path)
    assert "simulated" in said.stdout
    assert "Accuracy against the made-up truth" in said.stdout
    assert pl.read_csv(out / "labelled.csv")["predicted_label"].count() == 1_000
    assert "<svg" in (out / "report.html").read_text()


def test_the_benchmarks_need_neither_the_tests_nor_pytest():
    root = Path(__file__).parents[2]
    for path in [*root.glob("benchmarks/*.py"), *root.glob("harness/*.py")]:
        assert not re.search(r"^\s*(from|import) (tests|pytest)\b", path.read_text(), re.M), path
