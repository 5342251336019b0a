"""Importing a large file's labels as trusted, learning from them, and handing them on.

    python -m benchmarks.trusted [--rows 300000] [--encoder none] [--data ../shared/data]

The rows are those of toronto's large pool, and the first `--rows` have their labels.
"""

import argparse
import tempfile
import time
from pathlib import Path

import polars as pl

from askless.api.carrying import ProjectCopy
from askless.files.options import ReadOptions
from benchmarks.pushes import cpu
from benchmarks.services import accuracy
from harness.embedded import Embedded


def measure(options, scratch):
    task = options.data / "toronto"
    rows = pl.read_csv(task / "large.csv.gz", infer_schema=False)
    label = pl.when(pl.int_range(pl.len()) < options.rows).then("label")
    rows.with_columns(label=label).write_csv(file := scratch / "pool.csv")
    with Embedded(scratch / "data", encoder=options.encoder) as system:
        system.cli("create", "p", "--classes", task / "classes.txt", "--budget", 100)
        project = system.admin.project("p")
        for what in ("The import:", "The same again:"):
            with cpu(system, what):
                project.import_files([file], ReadOptions(label="label", trusted=True))
        with cpu(system, "Exporting the answers:"):
            project.export_answers(scratch / "answers.csv")
        with cpu(system, "Starting a project from it:"):
            project.copy(ProjectCopy(name="next", budget=100))
        with cpu(system, "Features, and the first rounds:"):
            project.start()
            while project.status().jobs:
                time.sleep(2)
        right = accuracy(system, "p", task / "test.csv", scratch / "out.csv")
        print(f"Test accuracy after {project.status().round} rounds: {right:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=300_000)
    parser.add_argument("--encoder", default="none")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    with tempfile.TemporaryDirectory() as scratch:
        measure(parser.parse_args(), Path(scratch))


if __name__ == "__main__":
    main()
