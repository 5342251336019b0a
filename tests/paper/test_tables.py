from dataclasses import replace

import polars as pl
import pytest

from askless.errors import InvalidInputError
from askless.learning.paper import network
from askless.simulation import paper_tables
from askless.simulation.paper_tables import Grid, run_grid, write_paper_tables

GRID = Grid(seeds=2, first_rows=20, batches=1, batch_size=10)
ONE_CELL = replace(GRID, transfer=(False,), samplings=("random",), scenarios=("hybrid",))


@pytest.fixture(scope="module")
def out(task, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(network, "MIN_STEPS", 25)
        write_paper_tables(task, folder, GRID)
    return folder


def test_it_writes_two_tables_and_the_plots(out):
    tables = (out / "tables.md").read_text(encoding="utf-8")
    halves = tables.split("## With transfer")
    assert [half.count("| random |") + half.count("| entropy |") for half in halves] == [6, 6]
    assert "| 30 ± 0 |  | 30 ± 0 |" in tables
    for name in ("accuracy", "cost", "accuracy-at-cost"):
        assert (out / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_the_figures_are_means_and_standard_errors_of_the_runs(out):
    ends = pl.read_csv(out / "curves.csv").filter(rows=30)
    for cell in pl.read_csv(out / "tables.csv").iter_rows(named=True):
        runs = ends.filter(**{name: cell[name] for name in paper_tables.CELL})
        first, second = runs["paper_cost"]
        assert cell["paper_cost"] == pytest.approx((first + second) / 2, abs=1e-4)
        assert cell["paper_cost_se"] == pytest.approx(abs(first - second) / 2, abs=1e-4)
        assert cell["saved"] == pytest.approx(1 - cell["paper_cost"] / 30, abs=1e-4)
        assert cell["accuracy"] == pytest.approx(runs["accuracy"].mean(), abs=1e-4)


def test_the_paper_pays_for_accepted_rule_labels_and_the_ledger_for_all(out):
    ends = pl.read_csv(out / "curves.csv").filter(rows=30)
    assert ends.filter(scenario="full-wsa")["ledger_cost"].unique().to_list() == [21]
    hybrid = ends.filter(scenario="hybrid")
    answers = hybrid["ledger_cost"] - 3
    assert answers.min() < 30
    assert hybrid["paper_cost"].to_numpy() == pytest.approx(answers + 0.1 * (30 - answers))


@pytest.mark.usefixtures("short_training")
def test_only_the_missing_runs_are_run(task, tmp_path):
    def progress(task, grid):
        steps = []
        run_grid(task, grid, tmp_path, lambda done, runs: steps.append(done))
        return steps

    assert progress(task, replace(ONE_CELL, seeds=1)) == [0, 1]
    assert progress(task, ONE_CELL) == [1, 2]
    assert progress(task, ONE_CELL) == [2]
    assert progress(task, replace(ONE_CELL, batch_size=5)) == [0, 1, 2]
    assert progress(replace(task, test=task.test[1:]), ONE_CELL) == [0, 1, 2]


@pytest.mark.usefixtures("short_training")
def test_scoring_less_often_changes_no_run(task, tmp_path):
    grid = replace(ONE_CELL, seeds=1, batches=3)
    every, fewer = (
        run_grid(task, replace(grid, score_every=step), tmp_path, lambda *_: None)
        for step in (1, 2)
    )
    assert fewer["rows"].to_list() == [20, 40, 50]
    assert fewer.equals(every[[0, 2, 3]])


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"seeds": 0}, "nothing to run"),
        ({"batches": -1}, "batches: Input should be greater"),
        ({"samplings": ("margin",)}, "entropy or random"),
        ({"scenarios": ("half-human",)}, "scenario: Input should be"),
        ({"base_vectors": "absent.bin"}, "cannot be read"),
    ],
)
def test_a_bad_grid_is_refused_before_anything_runs(task, tmp_path, changes, problem):
    with pytest.raises(InvalidInputError, match=problem):
        write_paper_tables(task, tmp_path / "out", replace(GRID, **changes))
    assert not (tmp_path / "out").exists()


def test_a_task_needs_its_labels_and_its_rule_system(task, tmp_path):
    with pytest.raises(InvalidInputError, match="60 rows of the test set have no label"):
        replace(task, test=task.test.with_columns(label=99))
    with pytest.raises(InvalidInputError, match="need a rule system"):
        write_paper_tables(replace(task, pool=task.pool.drop("rule")), tmp_path, GRID)
