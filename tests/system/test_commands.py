"""Bad input gets a message that names the cause, a non-zero exit, and changes nothing."""

import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from askless.api.projects import ProjectChange
from askless.cli import app
from askless.domain.project_settings import ProjectSettings, flat_fields, flat_values
from askless.files.options import ReadOptions
from askless.synthetic import write_sample
from harness.embedded import environment, run_cli

CREATE = "create other --classes classes.csv"
SIMULATE = "simulate labelled.csv --classes classes.csv --budget 9 --out run"


@pytest.fixture(scope="module")
def folder(system, tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    write_sample(folder, 50).write_csv(folder / "labelled.csv")
    (folder / "broken.csv").write_text("text,amount\nSHOP,1.50\nOTHER,lots\n")
    (folder / "odd.csv").write_text("text,label\nSHOP,Unheard of\n")
    (folder / "typo.csv").write_text("keyword,class\nshop,Grocerys\n")
    create = "create kept --classes classes.csv --budget 50 --rules column:rule"
    system.cli(*create.split(), cwd=folder)
    return folder


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("create kept --classes classes.csv --budget 5", "already a project"),
        ("create a/b --classes classes.csv --budget 5", "name: start with a letter"),
        ("create other --classes missing.txt --budget 5", "missing.txt"),
        (f"{CREATE} --budget -5", "budget"),
        (f"{CREATE} --budget nan", "budget"),
        (f"{CREATE} --budget 5 --rules typo.csv", "'Grocerys'"),
        (f"{CREATE} --budget 5 --audit 100", "more than the budget"),
        (f"{CREATE} --budget 100 --target-accuracy 0.99", "could never show"),
        ("import missing transactions.csv", "no project 'missing'"),
        ("import kept labelled.csv broken.csv", "line 3"),
        ("import kept labelled.csv --text nothing", "nothing"),
        ("import kept transactions.csv", "column 'rule'"),
        ("start kept", "no items"),
        ("export kept out.csv", "no model yet"),
        ("export kept out.txt", ".csv"),
        ("annotator add kept vendor --external", "--show-all-texts"),
        ("annotator add kept ann --price 0.0000001", "six decimals"),
        ("class merge kept Cash Nothing", "no class 'Nothing'"),
        ("predict ./nowhere labelled.csv -o out.csv", "not a model folder"),
        ("predict kept labelled.csv -o labelled.csv", "overwrite"),
        (f"{SIMULATE} --test odd.csv", "line 2: the label 'Unheard of'"),
        (f"{SIMULATE} --test transactions.csv", "label"),
    ],
)
def test_bad_input(system, folder, command, cause):
    def state():
        names = {one.name for one in system.admin.projects()}  # Other tests' may still be running.
        kept = system.admin.project("kept")
        return names, kept.get(), kept.status(), set(folder.iterdir())

    before = state()
    failed = system.cli(*command.split(), cwd=folder, check=False)
    assert failed.returncode == 1
    assert failed.stderr.startswith("Error: ")
    assert cause in failed.stderr
    assert state() == before


def test_a_command_says_how_to_start_askless_when_none_runs(tmp_path):
    failed = run_cli("status", "any", env=environment(data=tmp_path), check=False)
    assert (failed.returncode, "askless up" in failed.stderr) == (1, True)


def test_inspect_shows_the_rows_and_keeps_control_characters_off_the_terminal(tmp_path):
    file = tmp_path / "bank.csv"
    file.write_text("Buchungstag;Verwendungszweck;Betrag\n31.01.2026;[b]Miete\x1b[2J;-1.200,50\n")
    (row,) = json.loads(run_cli("inspect", file, "--json").stdout)["rows"]
    assert (row["amount"], row["date"]) == (-1200.5, "2026-01-31")
    shown = run_cli("inspect", file).stdout
    assert ("[b]Miete" in shown, "\x1b" in shown) == (True, False)


def test_output_does_not_depend_on_the_locale(tmp_path):
    (tmp_path / "bank.csv").write_text("text\nCafé Zoë\n", encoding="utf-8")
    ascii_only = environment() | {"PYTHONIOENCODING": "ascii"}
    assert "Café Zoë" in run_cli("inspect", tmp_path / "bank.csv", env=ascii_only).stdout


@pytest.mark.parametrize(
    ("command", "model"),
    [("import", ReadOptions), ("simulate", ProjectSettings), ("configure", ProjectChange)],
)
def test_every_field_has_an_option_that_says_what_it_is_for(command, model):
    said = " ".join(CliRunner().invoke(app, [command, "--help"]).output.split())
    for name, field in flat_fields(model).items():
        assert f"--{name.replace('_', '-').replace('fields', 'field')} " in said
        assert field.description[:12] in said


def test_a_setting_goes_from_its_flag_to_the_project_and_can_be_changed(system, tmp_path):
    (tmp_path / "classes.txt").write_text("food\nfuel\n")
    (tmp_path / "notes.txt").write_text("Be brief.\n")
    flags = "--budget 50 --lease-seconds 60 --seed 3 --no-transfer --guidelines notes.txt --field a"
    system.cli("create", "flagged", "--classes", "classes.txt", *flags.split(), cwd=tmp_path)
    system.cli("configure", "flagged", "--audit", "5", "--batch-size", "8")
    values = flat_values(system.admin.project("flagged").get())
    expected = {"lease_seconds": 60, "seed": 3, "transfer": False, "guidelines": "Be brief."}
    expected |= {"fields": ["a"], "audit": 5, "batch_size": 8, "encoder": "none"}
    assert {name: values[name] for name in expected} == expected
    for refused, cause in (("--audit 51", "more than the budget"), ("--seed 4", "No such option")):
        assert cause in system.cli("configure", "flagged", *refused.split(), check=False).stderr


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "askless", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"torch", "polars", "pydantic", "grpc", "httpx"}
