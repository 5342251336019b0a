"""Each feature's speed through the interface that people call, against `askless up`.

    python -m benchmarks.speed [--rows 7700000] [--encoder auto] [--label-studio PROGRAM]

The pool is made up, and kept under .cache/. Run it on an otherwise idle machine.
"""

import argparse
import itertools
import random
import shutil
import string
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from askless.api.feedback import FeedbackItem
from askless.api.projects import ProjectChange
from askless.synthetic import generate, write_sample
from askless.tuning import LIBRARY_SETTINGS
from benchmarks import speed_peers
from benchmarks.reading import write_pool
from benchmarks.speed_load import ANNOTATORS, Caller, lease_and_answer, run_load
from harness.embedded import Embedded, Project, eventually, run_cli
from harness.rule_server import RuleServer

CACHE = Path(".cache/speed")
NAME = "speed"
MORE_ROWS = 10_000
LOAD_SECONDS = 15
QUEUE = 8_000
BATCH = 10
PATIENCE = 900  # seconds


@contextmanager
def timed(name):
    took, started = [], time.perf_counter()
    yield took
    took.append(time.perf_counter() - started)
    print(f"{name}: {took[0]:.2f} s", flush=True)


def made_up_pool(rows):
    folder = CACHE / str(rows)
    if not (folder / "more.csv").exists():
        write_sample(folder, rows).write_csv(folder / "transactions.csv", float_precision=2)
        generate(MORE_ROWS, seed=1).write_csv(folder / "more.csv", float_precision=2)
    return folder


def peaks(system):
    """Of each process, since the last call. Files that are only mapped into memory count too."""
    found = []
    for process in (system.process, system.learner()):
        folder = Path(f"/proc/{process.pid}")
        peak = next(
            line for line in (folder / "status").read_text().splitlines() if "VmHWM" in line
        )
        (folder / "clear_refs").write_text("5")
        found.append(int(peak.split()[1]) / 2**20)
    return "peaks of {:.2f} GB serving and {:.2f} GB learning".format(*found)


def latency(name, call, times, method, path, body=lambda: None):
    call.seconds.clear()
    for _ in range(times + 1):
        call(method, path, body())
    median, p99 = np.percentile(call.seconds[1:], [50, 99]) * 1000
    print(f"{name}: median {median:.1f} ms, p99 {p99:.1f} ms", flush=True)


def importing(name, project, scratch):
    plain = min(_seconds_to_convert(project.file, scratch) for _ in range(2))
    peaks(project.system)
    with timed(f"Import {name} through the gateway") as ours:
        project.admin.import_files([project.file])
    print(f"  {ours[0] / plain:.1f} times polars' {plain:.2f} s; {peaks(project.system)}")


def _seconds_to_convert(file, scratch):
    started = time.perf_counter()
    pl.scan_csv(file).sink_parquet(scratch / "plain.parquet")
    return time.perf_counter() - started


def importing_toronto(system, options, scratch):
    """Into a project that is never started."""
    classes, file = options.data / "toronto" / "classes.txt", CACHE / f"toronto-{options.rows}.csv"
    if not classes.exists():
        print(f"toronto's columns are left out: {classes} is missing.")
        return
    if not file.exists():
        write_pool(options.data, file, 0, options.rows, ids=True)
    system.cli("create", "toronto", "--classes", classes, "--budget", 1)
    importing("toronto's columns", Project(system, "toronto", None, file), scratch)


def features(project, annotator):
    started = time.perf_counter()
    with timed("First task"):
        project.admin.start()
        eventually(lambda: annotator.lease(1, wait=5).tasks, 600)
    while (status := project.admin.status()).encoded_groups < status.groups:
        time.sleep(1)
    print(f"Features for all {status.groups:,} groups: {time.perf_counter() - started:.0f} s")
    project.settled(PATIENCE)
    with timed(f"Import {MORE_ROWS:,} more rows"):
        project.admin.import_files([project.file.with_name("more.csv")])
    print(f"  {project.settled(PATIENCE).groups - status.groups:,} new groups got features")


def annotating(project, label_of):
    """First at the pace that rounds supply tasks; then from a full queue, while rounds run."""
    system, admin = project.system, project.admin
    keys = [project.annotator(f"a{number}").key for number in range(ANNOTATORS)]
    callers = [Caller(system.port, f"Bearer {key}") for key in keys]
    load = run_load(callers, lease_and_answer(NAME, BATCH, label_of), 2 * LOAD_SECONDS)
    print(f"Lease and answer as fast as rounds choose: {load}", flush=True)
    for count, seconds in ((1, LOAD_SECONDS), (BATCH, 3), (32, 2)):
        admin.change(ProjectChange(buffer=QUEUE))
        queued = project.settled(PATIENCE).queued_tasks
        admin.change(ProjectChange(buffer=10 * QUEUE))
        admin.correct(0, "Cash")  # Starts a round now.
        load = run_load(callers, lease_and_answer(NAME, count, label_of), seconds)
        print(f"Lease and answer, {count} a request, {queued:,} queued: {load}", flush=True)
    admin.pause()
    project.settled(PATIENCE)
    with timed("A round"):
        admin.correct(1, "Cash")
        model = project.settled(PATIENCE).model
    print(f"  on {model.answers:,} answers and {model.lookups:,} lookups; {peaks(system)}")


def serving(project):
    call, chance = Caller(project.system.port, f"Bearer {project.system.key}"), random.Random(0)

    def unseen():
        words = ("".join(chance.choices(string.ascii_uppercase, k=6)) for _ in range(3))
        return {"items": [{"text": " ".join(words), "amount": -9.5}], "model_only": True}

    latency("Status", call, 50, "GET", f"{project.path}/status")
    latency("Dashboard", call, 50, "GET", f"/projects/{NAME}")
    latency("Search", call, 5, "POST", f"{project.path}/items/search", lambda: {"query": "market"})
    latency("One prediction", call, 500, "POST", f"{project.path}/predictions", unseen)

    def explained():
        return unseen() | {"explain": True}

    latency("The same, explained", call, 100, "POST", f"{project.path}/predictions", explained)


def commands(project, scratch):
    """With the time that it takes to start the command."""
    system, out = project.system, scratch / "predicted.csv"
    generate(MORE_ROWS, seed=2).write_csv(new := scratch / "new.csv")
    project.admin.export_model(model := scratch / "model")
    for name, arguments in {
        "status": [NAME],
        "inspect, the whole pool's file": [project.file],
        f"predict, {MORE_ROWS:,} new rows, by the server": [NAME, new, "-o", out, "--model-only"],
        f"predict, {MORE_ROWS:,} new rows, by a model folder": [model, new, "-o", out],
        f"evaluate, {MORE_ROWS:,} labelled rows": [NAME, new, "--model-only"],
    }.items():
        with timed(f"askless {name}"):
            system.cli(name.partition(",")[0], *arguments)


def taking_back(project):
    admin = project.admin
    for count in (1, 1_000):
        items = [FeedbackItem(id=f"T0-{number}", label="Cash") for number in range(1, count + 1)]
        with timed(f"Feedback on {count:,} items"):
            admin.feedback(items)
    project.settled(PATIENCE)
    with timed(f"Remove the import of {MORE_ROWS:,} rows"):
        admin.remove_import(admin.imports()[-1].id)
    with timed("  and then until a new version is measured"):
        project.settled(PATIENCE)
    print(f"  {peaks(project.system)}")


def exporting(project, scratch):
    theirs = speed_peers.fasttext_rows_a_second(project.truth, scratch)
    print(f"fastText's predict: {theirs:,.0f} rows a second")
    for name, when in itertools.product(("labels.parquet", "labels.csv"), ("first", "again")):
        if when == "first":  # A version remembers its scores, so each format gets a new one.
            project.admin.correct(2, "Cash" if "csv" in name else "Health")
            project.settled(PATIENCE)
        with timed(f"Label and export to {name}, {when}") as took:
            rows = project.admin.export(scratch / name).rows
        print(
            f"  {rows / took[0]:,.0f} rows a second, {rows / took[0] / theirs:.1f} times fastText"
        )
    with timed("The report of rule errors"):
        project.admin.rule_errors(scratch / "rule-errors.csv")
    print(f"  {peaks(project.system)}")


def measure(options, scratch):
    folder = made_up_pool(options.rows)
    sample = pl.read_csv(folder / "transactions.csv", n_rows=500_000)
    columns = ["label", "rule"]
    known = [
        pl.read_csv(
            folder / name, columns=columns, schema_overrides=dict.fromkeys(columns, pl.Categorical)
        )
        for name in ("transactions.csv", "more.csv")
    ]

    def cell(item_id, column):
        seed, row = item_id.removeprefix("T").split("-")
        return known[int(seed)][column][int(row) - 1]

    with timed("askless --help"):
        run_cli("--help")
    system = Embedded(scratch / "data", encoder=options.encoder, log_level=options.log_level)
    for name in ("OMP_NUM_THREADS", *LIBRARY_SETTINGS):  # As a user would start it.
        del system.env[name]
    with timed("askless up, until it answers"):
        system.__enter__()
    try:
        with RuleServer(lambda item: cell(item["id"], "rule")) as rules:
            settings = ["--budget", 200_000, "--batch-size", 1_000]
            system.cli(
                "create", NAME, "--classes", folder / "classes.csv", "--rules", rules.url, *settings
            )
            project = Project(system, NAME, sample, folder / "transactions.csv")
            importing_toronto(system, options, scratch)
            importing("the made-up pool", project, scratch)
            features(project, project.annotator())
            annotating(project, lambda item_id: cell(item_id, "label"))
        serving(project)
        exporting(project, scratch)
        commands(project, scratch)
        taking_back(project)
    finally:
        system.__exit__()
        shutil.copy(system.log, CACHE / "server.log")
    if options.label_studio:
        load = speed_peers.label_studio(options.label_studio, sample, scratch, LOAD_SECONDS)
        print(f"Label Studio, next task and submit: {load}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=7_700_000)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--encoder", default="auto")
    parser.add_argument("--log-level", default="WARNING", help=f"For {CACHE}/server.log.")
    parser.add_argument("--label-studio", help="The label-studio program, in its own environment.")
    with tempfile.TemporaryDirectory() as scratch:
        measure(parser.parse_args(), Path(scratch))


if __name__ == "__main__":
    main()
