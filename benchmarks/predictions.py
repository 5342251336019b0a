"""The speed of predictions, over HTTP and from a saved model, beside fastText.

    python -m benchmarks.predictions [--only http folder large] [--rows 7700000]

The model is toronto's at a cost of 500, with its rule system as a free column. Run it on an
otherwise idle machine; the CPU times say most where that cannot be had.
"""

import argparse
import os
import random
import string
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import fasttext
import numpy as np
import polars as pl

from askless.tuning import LIBRARY_SETTINGS
from benchmarks.speed_load import Caller, run_load
from harness.embedded import ASKLESS, Embedded, Project, environment

BATCH_ROWS = 100_000
CLIENTS = 16
FASTTEXT = """
import sys, fasttext, polars as pl
rows = pl.read_csv(sys.argv[2], infer_schema=False)
labels, chances = fasttext.load_model(sys.argv[1]).predict(rows["text"].fill_null("").to_list())
rows.with_columns(
    predicted_label=pl.Series([one[0] for one in labels]),
    confidence=pl.Series([float(one[0]) for one in chances]),
).write_csv(sys.argv[3])
"""


def as_a_user(env):
    return {k: v for k, v in env.items() if k not in ("OMP_NUM_THREADS", *LIBRARY_SETTINGS)}


def trained(system, name, folder, encoder):
    settings = ["--budget", 500, "--audit", 0, "--rules", "column:rule", "--encoder", encoder]
    system.cli("create", name, "--classes", folder / "classes.txt", *settings)
    truth = pl.read_csv(folder / "pool.csv")
    project = Project(system, name, truth, system.data.with_name("pool.csv"))
    truth.drop("label").write_csv(project.file)
    project.admin.import_files([project.file])
    annotator = project.annotator()
    project.admin.start()
    project.work(annotator, seconds=900)
    project.settled()
    return project


def trained_fasttext(rows, scratch):
    """A supervised model with the default settings."""
    lines = rows.head(5_000).select(pl.format("__label__{} {}", "label", "text")).to_series()
    (scratch / "train.txt").write_text("\n".join(lines))
    model = fasttext.train_supervised(str(scratch / "train.txt"), verbose=0, thread=2)
    model.save_model(str(scratch / "fasttext.bin"))
    return model


@contextmanager
def cpu_of(system, count):
    """Prints the server's CPU time for each of so many rows."""

    def used():
        learner = system.learner()
        return sum(sum(process.cpu_times()[:2]) for process in (learner, learner.parent()))

    before = used()
    yield
    print(f"  the server's CPU: {(used() - before) / count * 1000:.3f} ms a row", flush=True)


def items_of(rows):
    return rows.select("id", "text", "amount", columns=pl.struct("rule")).to_dicts()


def over_http(project, rows, theirs):
    system, path = project.system, f"{project.path}/predictions"
    call, chance = Caller(system.port, f"Bearer {system.key}"), random.Random(0)
    texts = rows["text"].head(BATCH_ROWS).to_list()
    started = time.perf_counter()
    theirs.predict(texts)
    their_rate = len(texts) / (time.perf_counter() - started)
    print(f"fastText's predict: {their_rate:,.0f} rows a second")

    call("POST", path, {"items": [{"text": "warm up"}]})
    batches = [items_of(part) for part in rows.head(BATCH_ROWS).iter_slices(1_000)]
    for name in ("the first time", "again"):
        with cpu_of(system, len(texts)):
            started = time.perf_counter()
            for items in batches:
                call("POST", path, {"items": items})
            rate = len(texts) / (time.perf_counter() - started)
            print(f"1,000 a request, {name}: {rate:,.0f} rows a second, {rate / their_rate:.2f}")

    def known():
        return chance.choice(chance.choice(batches))

    def other_store():
        return (item := known()) | {"text": f"{item['text']} #{chance.randrange(10**6)}"}

    def unseen():
        words = ("".join(chance.choices(string.ascii_uppercase, k=6)) for _ in range(3))
        return {"text": " ".join(words), "amount": 9.5}

    for name, item in {
        "a text that came before": known,
        "a known merchant, with a new store number": other_store,
        "an unseen merchant": unseen,
    }.items():
        call.seconds.clear()
        with cpu_of(system, 500):
            for _ in range(500):
                call("POST", path, {"items": [item()]})
            median, p99 = np.percentile(call.seconds, [50, 99]) * 1000
            print(f"One prediction, {name}: median {median:.1f} ms, p99 {p99:.1f} ms")

    callers = [Caller(system.port, f"Bearer {system.key}") for _ in range(CLIENTS)]
    load = run_load(
        callers, lambda one: len(one("POST", path, {"items": [known()]})["predictions"]), 5
    )
    print(
        f"{CLIENTS} clients, texts that came before: {load.tasks_a_second:,.0f} a second, "
        f"p99 {load.p99_ms:.0f} ms"
    )


def timed(name, *command):
    started = time.perf_counter()
    env = as_a_user(environment())
    child = subprocess.Popen(list(map(str, command)), env=env, stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(child.pid, 0)
    seconds, child.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
    assert child.returncode == 0, name
    cpu, peak = used.ru_utime + used.ru_stime, used.ru_maxrss / 2**20
    print(f"{name}: {seconds:.2f} s, {cpu:.2f} s of CPU, peak {peak:.2f} GB", flush=True)
    return seconds


def from_folders(rows, scratch):
    file, out = scratch / "rows.csv", scratch / "out.csv"
    rows.drop("label").write_csv(file)
    command = [sys.executable, "-c", FASTTEXT, scratch / "fasttext.bin", file, out]
    theirs = timed("fastText, from file to file", *command)
    command = [*ASKLESS, "predict", scratch / "auto", file, "-o", out]
    print(
        f"  {timed(f'askless predict, {len(rows):,} rows', *command) / theirs:.1f} times fastText"
    )
    rows.drop("label").tail(10_000).write_csv(file)
    command = [*ASKLESS, "predict", scratch / "none", file, "-o", out]
    timed("askless predict, 10,000 rows, no encoder", *command)


def large(rows, count, scratch):
    """Copies of the rows, in which one text in twenty is made a new merchant's."""
    file, out = scratch / "large.csv", scratch / "out.csv"
    letters = pl.Series([a + b + c for a in "bcdfg" for b in "aeiou" for c in "klmnprst"])
    written = 0
    for target in (count, 2 * count):
        with file.open("ab") as sink:
            while written < target:
                mark = f" {letters[written // len(rows) % len(letters)]}x"
                new = (
                    pl.when(pl.int_range(pl.len()) % 20 == 0)
                    .then(pl.lit(mark))
                    .otherwise(pl.lit(""))
                )
                part = rows.drop("label").head(target - written)
                part = part.with_columns(pl.col("id") + f"-{written}", pl.col("text") + new)
                part.write_csv(sink, include_header=not written)
                written += len(part)
        command = [*ASKLESS, "predict", scratch / "none", file, "-o", out]
        timed(f"askless predict, {target:,} rows, no encoder", *command)


def measure(options, scratch):
    folder = options.data / "toronto"
    rows = pl.read_csv(folder / "large.csv.gz").with_columns(pl.col("rule").fill_null(""))
    theirs = trained_fasttext(rows, scratch)
    system = Embedded(scratch / "data", encoder="auto", requests_per_second=100_000)
    system.env = as_a_user(system.env)
    with system:
        for encoder in ("none", "auto"):
            project = trained(system, encoder, folder, encoder)
            project.admin.export_model(scratch / encoder)
        if "http" in options.only:
            over_http(project, rows, theirs)
    if "folder" in options.only:
        from_folders(rows, scratch)
    if "large" in options.only:
        large(rows, options.rows, scratch)


def main():
    parts = ["http", "folder", "large"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--rows", type=int, default=7_700_000)
    with tempfile.TemporaryDirectory() as scratch:
        measure(parser.parse_args(), Path(scratch))


if __name__ == "__main__":
    main()
