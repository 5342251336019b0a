"""The paper's experiment on any task: its two tables and its plots."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from hashlib import blake2b
from importlib.metadata import version
from itertools import groupby, product
from pathlib import Path

import polars as pl
from pydantic import ValidationError

from askless.domain.project_settings import LearningOptions, PaperOptions
from askless.errors import InvalidInputError
from askless.simulation.campaign import build_pool
from askless.simulation.paper_plots import write_plots
from askless.simulation.paper_runs import CURVE, PaperTask, run_curve

CELL = ("transfer", "sampling", "scenario")
MEASURES = ("accuracy", "paper_cost", "ledger_cost")

_PUBLISHED = LearningOptions(method="paper")


@dataclass(frozen=True)
class Grid:
    """What to run. The defaults are the paper's: twelve cells, five seeds each."""

    seeds: int = 5
    transfer: tuple[bool, ...] = (False, True)
    samplings: tuple[str, ...] = ("random", "entropy")
    scenarios: tuple[str, ...] = ("full-human", "hybrid", "full-wsa")
    first_rows: int = _PUBLISHED.paper.first_rows
    batches: int = _PUBLISHED.paper.batches
    batch_size: int = _PUBLISHED.batch_size
    base_vectors: str | None = None
    score_every: int = 1  # batches between the points of a curve; it changes no run

    def runs(self) -> list[LearningOptions]:
        """Runs that share their word vectors are neighbours."""
        axes = (range(self.seeds), self.transfer, self.samplings, self.scenarios)
        try:
            runs = [self._run(*run) for run in dict.fromkeys(product(*axes))]
        except ValidationError as error:
            fault = error.errors()[0]
            raise InvalidInputError(": ".join([*map(str, fault["loc"]), fault["msg"]])) from None
        if not runs:
            raise InvalidInputError("There is nothing to run: choose at least one seed and cell.")
        return runs

    def _run(self, seed: int, transfer: bool, sampling: str, scenario: str) -> LearningOptions:
        paper = PaperOptions(
            scenario=scenario,
            transfer=transfer,
            base_vectors=self.base_vectors if transfer else None,
            first_rows=self.first_rows,
            batches=self.batches,
        )
        return LearningOptions(
            method="paper",
            strategy=sampling,
            seed=seed,
            batch_size=self.batch_size,
            audit=0,
            paper=paper,
        )


def write_paper_tables(
    task: PaperTask,
    out: Path,
    grid: Grid | None = None,
    on_progress: Callable[[int, int], None] = lambda done, runs: None,
) -> str:
    """Write tables.md, tables.csv, curves.csv and the plots, and return the tables' Markdown.

    Each finished run is kept under `out/runs`, and is not run again for the same task.
    """
    grid = grid or Grid()
    curves = run_grid(task, grid, out / "runs", on_progress)
    means = summarise(curves)
    ends = _with_saving(means.group_by(CELL, maintain_order=True).last())
    curves.write_csv(out / "curves.csv")
    ends.write_csv(out / "tables.csv", float_precision=4)
    write_plots(means, out)
    tables = "\n".join(_markdown(ends)) + "\n"
    (out / "tables.md").write_text(tables, encoding="utf-8")
    return tables


def run_grid(
    task: PaperTask, grid: Grid, cache: Path, on_progress: Callable[[int, int], None]
) -> pl.DataFrame:
    """Every run's curve, with its cell and `seed`."""
    runs, fingerprint = grid.runs(), f"{_fingerprint(task)} {grid.score_every}"
    if "rule" not in task.pool and set(grid.scenarios) != {"full-human"}:
        raise InvalidInputError("The scenarios hybrid and full-wsa need a rule system.")
    paths = {options: cache / _file_name(options, fingerprint) for options in runs}
    try:
        cache.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidInputError(f"The folder {cache} cannot be made: {error.strerror}.") from None
    missing = [options for options in runs if not paths[options].exists()]
    done = len(runs) - len(missing)
    on_progress(done, len(runs))
    for _, sharing in groupby(missing, lambda options: (options.seed, options.paper.transfer)):
        pool = None
        for options in sharing:
            pool = pool or build_pool(task.pool.select("text"), task.classes, options)
            unfinished = paths[options].with_suffix(".partial")
            run_curve(task, pool, options, grid.score_every).write_csv(unfinished)
            unfinished.replace(paths[options])
            done += 1
            on_progress(done, len(runs))
    return pl.concat(_read_run(path, options) for options, path in paths.items())


def summarise(curves: pl.DataFrame) -> pl.DataFrame:
    """Means over the seeds, with standard errors (`..._se`, null for one seed)."""
    measures = pl.col(MEASURES)
    return curves.group_by(*CELL, "rows", maintain_order=True).agg(
        pl.len().alias("seeds"),
        measures.mean(),
        (measures.std() / pl.len().sqrt()).name.suffix("_se"),
    )


def _fingerprint(task: PaperTask) -> str:
    parts = [
        version("askless"),
        repr([info.id for info in task.classes]),
        task.pool.select(pl.col("^(text|label|rule)$")).write_csv(),
        task.test.select("text", "label").write_csv(),
    ]
    return blake2b("\0".join(parts).encode()).hexdigest()


def _file_name(options: LearningOptions, fingerprint: str) -> str:
    paper, key = options.paper, fingerprint + options.model_dump_json()
    if paper.base_vectors is not None:
        try:
            base = Path(paper.base_vectors).stat()
        except OSError as error:
            raise InvalidInputError(
                f"The base vectors in {paper.base_vectors} cannot be read: {error.strerror}."
            ) from None
        key += f"{base.st_size} {base.st_mtime_ns}"
    cell = f"{options.strategy}-{paper.scenario}-{'transfer' if paper.transfer else 'plain'}"
    return f"{cell}-seed{options.seed}-{blake2b(key.encode(), digest_size=8).hexdigest()}.csv"


def _read_run(path: Path, options: LearningOptions) -> pl.DataFrame:
    return pl.read_csv(path, schema=CURVE).select(
        pl.lit(options.paper.transfer).alias("transfer"),
        pl.lit(options.strategy).alias("sampling"),
        pl.lit(options.paper.scenario).alias("scenario"),
        pl.lit(options.seed).alias("seed"),
        pl.all(),
    )


def _with_saving(ends: pl.DataFrame) -> pl.DataFrame:
    """`saved` is the share of full-human's cost that a cell does without, by the paper's rule."""
    full_human = pl.col("paper_cost").filter(pl.col("scenario") == "full-human").first()
    return ends.with_columns(
        saved=1 - pl.col("paper_cost") / full_human.over("transfer", "sampling")
    )


def _markdown(ends: pl.DataFrame) -> Iterator[str]:
    for (transfer,), cells in ends.group_by("transfer", maintain_order=True):
        yield f"## {'With' if transfer else 'Without'} transfer\n"
        yield "| Sampling | Scenario | Rows | Accuracy | Paper's cost | Saved | Ledger's cost |"
        yield "| --- | --- | ---: | ---: | ---: | ---: | ---: |"
        for cell in cells.iter_rows(named=True):
            figures = (
                f"{cell['rows']:,}",
                _with_error(cell["accuracy"], cell["accuracy_se"], ".3f"),
                _with_error(cell["paper_cost"], cell["paper_cost_se"], ",.0f"),
                f"{cell['saved']:.0%}" if cell["saved"] else "",
                _with_error(cell["ledger_cost"], cell["ledger_cost_se"], ",.0f"),
            )
            yield f"| {' | '.join((cell['sampling'], cell['scenario'], *figures))} |"
        yield ""
    seeds = ends["seeds"][0]
    yield f"Mean of {seeds} seeds ± standard error." if seeds > 1 else "One seed."
    yield "Accuracy is the model's alone, on the test rows. People are simulated and never err."
    yield "A person's answer costs 1. The paper adds 0.1 for each accepted rule label, and the"
    yield "ledger 0.1 for every lookup. Saved: against full-human, by the paper's cost."


def _with_error(mean: float, error: float | None, form: str) -> str:
    return format(mean, form) + ("" if error is None else f" ± {error:{form}}")
