"""What a push of one item costs as pushes add up, and what the status and an export then cost.

    python -m benchmarks.pushes [--pushes 10000] [--draft]

Costs are the CPU time of `askless up`. Its project has a model, and is fitted again as rows come;
that is the learner's time. With --draft the project is started only for the last export.
"""

import argparse
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil

from askless.api.predictions import PushedItem
from askless.synthetic import generate, keyword_table
from harness.embedded import Embedded, eventually

POOL = 1_000
WINDOW = 48  # pushes that are averaged: three times as many as are packed at once


@contextmanager
def cpu(system, what, count=1):
    processes = {"server": psutil.Process(system.process.pid), "learner": system.learner()}
    before = {name: sum(one.cpu_times()[:2]) for name, one in processes.items()}
    yield
    spent = {name: sum(one.cpu_times()[:2]) - before[name] for name, one in processes.items()}
    print(what, *(f"{name} {1e3 * s / count:.0f} ms" for name, s in spent.items()), flush=True)


def export(system, project, scratch):
    eventually(lambda: not project.status().jobs, 900)
    project.export(scratch / "labels.csv")
    with cpu(system, "  an export:", 3):
        for _ in range(3):
            project.export(scratch / "labels.csv")


def measure(options, scratch):
    truth = generate(POOL + options.pushes, seed=1)
    keywords = [{"pattern": word, "label": label} for word, label in keyword_table().iter_rows()]
    rules = [{"name": "table", "spec": {"kind": "keywords", "keywords": keywords}}]
    rows = truth.slice(POOL).select("id", "text", "amount", "date", "account")
    items = [PushedItem(**row) for row in rows.iter_rows(named=True)]
    with Embedded(scratch / "data") as system:
        project = system.new_project(scratch, truth=truth.head(POOL), rule_systems=rules).admin
        if not options.draft:
            project.start()
            export(system, project, scratch)
        done = 0
        for mark in sorted({n for n in (64, 800, 3_000, len(items)) if n <= len(items)}):
            for item in items[done : mark - WINDOW]:
                project.push([item])
            with cpu(system, f"Pushes {mark - WINDOW + 1:,} to {mark:,}, each:", WINDOW):
                for item in items[mark - WINDOW : (done := mark)]:
                    project.push([item])
            print(f"  the status: {len(project.status().model_dump_json()) / 1e3:.1f} kB")
            if not options.draft or done == len(items):
                project.start()
                export(system, project, scratch)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pushes", type=int, default=10_000)
    parser.add_argument("--draft", action="store_true")
    with tempfile.TemporaryDirectory() as scratch:
        measure(parser.parse_args(), Path(scratch))


if __name__ == "__main__":
    main()
