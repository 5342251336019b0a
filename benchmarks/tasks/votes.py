"""crowd: real workers' votes on pictures, with the truth and no text."""

from pathlib import Path

import polars as pl

from benchmarks.tasks.task import Task, read_columns


def build(folder: Path) -> list[Task]:
    """Workers are renamed in the order in which they first vote."""
    tables = {}
    for name in ("dog", "face"):
        votes = read_columns(folder / f"{name}-answer.csv", "question", "worker", "answer")
        truth = read_columns(folder / f"{name}-truth.csv", "question", "truth")
        workers = votes["worker"].unique(maintain_order=True)
        tables[f"{name}.csv"] = votes.join(truth, on="question", maintain_order="left").select(
            item="question",
            worker=pl.col("worker").replace_strict(workers, [f"w{n}" for n in range(len(workers))]),
            answer="answer",
            label="truth",
        )
    return [Task("crowd", tables)]
