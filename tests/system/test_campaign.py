"""Whole campaigns, through the commands and endpoints that users call."""

import json

import polars as pl
import pytest

from askless.api.people import NewAnswer
from askless.api.projects import ProjectChange
from askless.client import Client
from askless.synthetic import generate, write_sample
from harness.embedded import Embedded, Project, eventually, run_cli
from harness.rule_server import RuleServer


def read(path):
    return pl.read_csv(path, infer_schema=False)


def rule_server(truth):
    said = dict(truth.select("id", "rule").iter_rows())
    return RuleServer(lambda item: said.get(item["id"]))


def remote(server):
    return [{"name": "legacy", "spec": {"kind": "http", "url": server.url}}]


def test_the_ledger_is_what_the_annotator_and_the_rule_system_counted(system, tmp_path):
    truth = write_sample(tmp_path, 1_500, seed=3)
    with rule_server(truth) as rules:
        classes = tmp_path / "classes.csv"
        created = system.cli(
            "create", "whole", "--classes", classes, "--budget", 150, "--rules", rules.url
        )
        assert "interval will be" in created.stdout
        system.cli("import", "whole", tmp_path / "transactions.csv")
        key = json.loads(system.cli("annotator", "add", "whole", "ann", "--json").stdout)["key"]
        system.cli("start", "whole")
        project = Project(system, "whole", truth, tmp_path / "transactions.csv")
        asked = project.work(Client(system.url, key).project("whole"))

    status = json.loads(system.cli("status", "whole", "--json").stdout)
    assert (status["state"], status["stop_reason"]) == ("finished", "budget")
    assert status["spent"] == pytest.approx(len(asked) + rules.lookups / 10)
    assert 149 <= status["spent"] <= 150
    assert rules.lookups > 0

    system.cli("export", "whole", tmp_path / "labelled.csv")
    labelled = read(tmp_path / "labelled.csv")
    assert labelled.drop("predicted_label", "confidence", "source").equals(read(project.file))
    assert set(labelled.filter(source="person")["id"]) == set(asked)
    accuracy = (labelled["predicted_label"] == truth["label"]).mean()
    assert accuracy > 0.75
    assert status["accuracy"]["low"] <= accuracy <= status["accuracy"]["high"]

    log = system.log.read_text()
    assert '"request"' in log
    assert not [secret for secret in (key, system.key, *truth["text"].head(300)) if secret in log]


@pytest.mark.parametrize(
    "options",
    [
        ["--rules", "column:rule", "--rule-price", 0.1],
        ["--rules", "column:rule", "--audit", 0],
        ["--rules", "column:rule", "--rule-price", 0.1, "--audit", 0, "--method", "paper",
         "--no-transfer", "--first-rows", 40],
    ],
    ids=["priced rules and an audit", "free rules", "the paper's method"],
)  # fmt: skip
def test_simulate_and_the_services_buy_the_same_things(system, tmp_path, options):
    truth = write_sample(tmp_path, 600, seed=5)
    pool, name = tmp_path / "pool.csv", tmp_path.name[-20:].strip("_")
    truth.write_csv(pool)
    options = ["--classes", tmp_path / "classes.csv", "--budget", 90, "--seed", 7, *options]
    run_cli("simulate", pool, "--test", pool, "--out", tmp_path / "run", *options)

    system.cli("create", name, "--buffer", 0, *options)
    project = Project(system, name, truth, pool)
    project.admin.import_files([pool])
    person = project.annotator("person")
    project.admin.start()
    project.work(person)

    bought = sorted((c.item_id, c.source, c.label or "", c.price) for c in project.admin.ledger())
    simulated = pl.read_csv(tmp_path / "run/ledger.csv").fill_null("")
    assert simulated.columns == ["item_id", "source", "label", "price"]
    assert bought == sorted(simulated.rows())
    assert simulated["price"].sum() > 85


def test_labels_that_nobody_was_asked_about_change_nothing(tmp_path):
    truth = write_sample(tmp_path, 600, seed=5)
    generate(300, seed=6).write_csv(tmp_path / "test.csv")

    def simulate(rows, out):
        rows.write_csv(tmp_path / "pool.csv")
        common = ["--classes", "classes.csv", "--rules", "rules.csv", "--rule-price", 0.1]
        run = ["simulate", "pool.csv", "--test", "test.csv", "--budget", 80, "--out", out, "--json"]
        outcome = json.loads(run_cli(*run, *common, cwd=tmp_path).stdout)
        return read(tmp_path / out / "ledger.csv"), outcome

    ledger, outcome = simulate(truth, "first")
    asked = pl.col("id").is_in(ledger.filter(source="person")["item_id"].implode())
    scrambled = truth.with_columns(label=pl.when(asked).then("label").otherwise(pl.lit("Cash")))
    again, outcome_again = simulate(scrambled, "second")
    assert again.equals(ledger)
    assert outcome_again == outcome

    run_cli("predict", "first/model", "test.csv", "-o", "out.csv", "--model-only", cwd=tmp_path)
    out = read(tmp_path / "out.csv")
    assert (out["predicted_label"] == out["label"]).mean() == outcome["model_accuracy"] > 0.5
    assert "<svg" in (tmp_path / "first/report.html").read_text()


@pytest.mark.slow
def test_it_carries_on_after_kill_9(tmp_path):
    truth = generate(600, seed=1)
    with Embedded(tmp_path / "data") as system, rule_server(truth) as rules:
        project = system.new_project(tmp_path, truth=truth, budget=60, rule_systems=remote(rules))
        ann = project.annotator()
        project.admin.start()
        system.kill_and_restart()  # While features are being built.
        tasks = project.tasks(ann)
        answered, held = project.right_answers(tasks[:5]), project.right_answers(tasks[5:])
        ann.answer(answered)
        system.kill_and_restart()  # While leases are open and a round runs.
        assert {result.status for result in ann.answer(answered)} == {"repeat"}
        assert {result.status for result in ann.answer(held)} == {"accepted"}
        asked = len(tasks) + len(project.work(ann))
        assert project.admin.status().spent == pytest.approx(asked + rules.lookups / 10)

        second = run_cli("up", "--port", 0, env=system.env, check=False)
        assert (second.returncode, "already running" in second.stderr) == (1, True)
    assert system.process.returncode == 0


def test_an_outage_is_shown_costs_nothing_and_keeps_people_from_spending_the_budget(
    system, tmp_path
):
    truth = generate(600, seed=1)
    with rule_server(truth) as rules:
        rules.mode = "500"
        project = system.new_project(tmp_path, truth=truth, budget=120, rule_systems=remote(rules))
        ann = project.annotator()
        project.admin.start()
        planned = project.tasks(ann, 200)
        ann.answer(project.right_answers(planned))
        (problem,) = eventually(lambda: project.admin.status().problems)
        assert "'legacy'" in problem
        assert "500" in problem
        waiting = ann.lease(wait=1)
        assert (waiting.state, "lookups" in waiting.reason) == ("waiting", True)
        assert project.admin.status().spent == len(planned)

        failed_key = rules.requests[0].key
        rules.mode, rules.retry_after = "429", "2"
        turned_away = eventually(lambda: [r for r in rules.requests if r.mode == "429"])[0]
        rules.mode = "ok"
        asked = len(planned) + len(project.work(ann))
    first_answered = next(request for request in rules.requests if request.mode == "ok")
    assert first_answered.key == failed_key
    assert first_answered.at - turned_away.at >= 2
    status = project.admin.status()
    assert (status.spent, status.problems) == (pytest.approx(asked + rules.lookups / 10), [])


def test_an_encoder_that_cannot_be_loaded_is_an_error_that_names_the_choices(system, tmp_path):
    (tmp_path / "empty").mkdir()
    project = system.new_project(tmp_path, options={"encoder": str(tmp_path / "empty")})
    failed = system.cli("start", project.name, check=False)
    assert failed.returncode == 1
    assert all(choice in failed.stderr for choice in ("name", "folder", "none"))
    project.admin.change(ProjectChange(encoder="none"))
    assert project.tasks(project.annotator())


def test_skips_do_not_loop_and_what_nobody_can_tell_is_exported_so(system, tmp_path):
    project = system.new_project(tmp_path, rows=30, budget=100)
    ann = project.annotator()
    project.admin.start()
    seen = {}
    while (leases := ann.lease(wait=30)).state != "finished":
        for task in leases.tasks:
            assert task.fields["id"] not in seen
            seen[task.fields["id"]] = kind = ("skip", "cannot_tell")[len(seen) % 2]
            ann.answer([NewAnswer(task=task.id, kind=kind)])
    project.admin.export(tmp_path / "out.csv")
    unclear = {item for item, kind in seen.items() if kind == "cannot_tell"}
    exported = read(tmp_path / "out.csv").filter(predicted_label="unclassifiable")
    assert unclear <= set(exported["id"])
    assert project.admin.status().spent == len(unclear) > 0


def test_a_target_stops_the_project_once_the_audit_shows_it(system, tmp_path):
    free = [{"name": "old", "spec": {"kind": "column", "column": "rule"}}]
    options = {"audit": None, "target_accuracy": 0.7}
    project = system.new_project(tmp_path, 3_000, 1_000, options, rule_systems=free)
    ann = project.annotator()
    project.admin.start()
    project.work(ann)
    status = project.admin.status()
    assert (status.stop_reason, status.measured_against) == ("target", ["ann"])
    assert status.accuracy.low >= 0.7
    assert status.spent < 800
    assert status.rule_systems[0].accuracy is not None
