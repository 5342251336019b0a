"""What a push of one item costs as pushes add up, and what the status and an export then cost.

    python -m benchmarks.pushes [--pushes 10000] [--skip]

Costs are the CPU time of `askless up`. Its project has a model, and is fitted again as rows come;
that is the learner's time. With --skip, only the pushes that are timed are made one by one. One
push stands for those in between, and its finished job is copied once for each of them.
"""

import argparse
import sqlite3
import tempfile
from contextlib import closing, contextmanager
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


def skip(system, project, items):
    project.push(items)
    with closing(sqlite3.connect(next(system.data.glob("*.db")), timeout=60)) as db, db:
        names = [column[1] for column in db.execute("pragma table_info(jobs)")]
        same = ", ".join(name for name in names if name not in ("id", "token"))
        (last,) = db.execute("select max(id) from jobs where kind = 'import'").fetchone()
        copy = f"select hex(randomblob(12)), {same} from jobs where id = ?"
        db.executemany(f"insert into jobs (token, {same}) {copy}", [(last,)] * (len(items) - 1))


def measure(options, scratch):
    truth = generate(POOL + options.pushes, seed=1)
    keywords = [{"pattern": word, "label": label} for word, label in keyword_table().iter_rows()]
    rules = [{"name": "table", "spec": {"kind": "keywords", "keywords": keywords}}]
    rows = truth.slice(POOL).select("id", "text", "amount", "date", "account")
    items = [PushedItem(**row) for row in rows.iter_rows(named=True)]
    with Embedded(scratch / "data") as system:
        project = system.new_project(scratch, truth=truth.head(POOL), rule_systems=rules).admin
        project.start()
        export(system, project, scratch)
        done = 0
        for mark in sorted({n for n in (64, 800, 3_000, len(items)) if n <= len(items)}):
            between = items[done : mark - WINDOW]
            if options.skip and done:
                skip(system, project, between)
            else:
                # Old files are swept once a minute, which only a long stretch averages out.
                with cpu(system, f"Pushes {done + 1:,} to {mark - WINDOW:,}, each:", len(between)):
                    for item in between:
                        project.push([item])
            with cpu(system, f"Pushes {mark - WINDOW + 1:,} to {mark:,}, each:", WINDOW):
                for item in items[mark - WINDOW : (done := mark)]:
                    project.push([item])
            print(f"  the status: {len(project.status().model_dump_json()) / 1e3:.1f} kB")
            export(system, project, scratch)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pushes", type=int, default=10_000)
    parser.add_argument("--skip", action="store_true")
    with tempfile.TemporaryDirectory() as scratch:
        measure(parser.parse_args(), Path(scratch))


if __name__ == "__main__":
    main()
