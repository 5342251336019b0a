import polars as pl

from askless.synthetic import write_sample
from harness.embedded import Project


def test_a_project_with_word_vectors_free_rules_and_an_audit_runs_to_its_end(system, tmp_path):
    truth, file = write_sample(tmp_path, 300, seed=2), tmp_path / "transactions.csv"
    inputs = ["--classes", tmp_path / "classes.csv", "--rules", tmp_path / "rules.csv"]
    method = ["--method", "paper", "--strategy", "random", "--first-rows", 60, "--batches", 2]
    system.cli("create", "paper", *inputs, *method, "--budget", 200, "--audit", 10)
    project = Project(system, "paper", truth, file)
    project.admin.import_files([file])
    person = project.annotator()
    project.admin.start()

    asked = project.work(person)

    assert project.settled().stop_reason == "last_batch"
    assert 60 < len(asked) < 60 + 2 * 32
    system.cli("export", "paper", tmp_path / "labels.csv")
    assert set(pl.read_csv(tmp_path / "labels.csv")["source"]) == {"person", "rule", "model"}
