"""A campaign through `askless up`, with the rule system behind HTTP and a script that answers.

python -m benchmarks.services [--task toronto] [--budget 500] [--data ../shared/data]
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import polars as pl

from askless.client import Client
from harness.embedded import Embedded, Project
from harness.rule_server import RuleServer


def accuracy(system, model, test, out, *options):
    system.cli("predict", model, test, "-o", out, *options)
    rows = pl.read_csv(out, infer_schema=False)
    return (rows["predicted_label"] == rows["label"]).mean()


def measure(options, scratch):
    task = options.data / options.task
    pool, test = task / "pool.csv", task / "test.csv"
    truth = pl.read_csv(pool, infer_schema=False)
    said = dict(pl.concat([truth, pl.read_csv(test, infer_schema=False)])["id", "rule"].rows())
    system = Embedded(scratch / "data", encoder=options.encoder)
    del system.env["OMP_NUM_THREADS"]
    with system, RuleServer(lambda item: said[item["id"]]) as rules:
        started = time.perf_counter()
        settings = ["--budget", options.budget, "--audit", 0, "--seed", options.seed]
        system.cli(
            "create", "p", "--classes", task / "classes.txt", "--rules", rules.url, *settings
        )
        system.cli("import", "p", pool)
        key = json.loads(system.cli("annotator", "add", "p", "script", "--json").stdout)["key"]
        system.cli("start", "p")
        project = Project(system, "p", truth, pool)
        asked = project.work(Client(system.url, key).project("p"), seconds=900)
        status = project.admin.status()
        print(
            f"{status.round} rounds in {time.perf_counter() - started:.0f} s; spent {status.spent}"
        )
        print("The ledger:", {line.source: line.count for line in project.admin.statement().lines})
        print(f"The script counted {len(asked)} answers, the rule system {rules.lookups} lookups")
        out = scratch / "out.csv"
        print(f"The model alone: {accuracy(system, 'p', test, out, '--model-only'):.4f}")
        print(f"Model and rules: {accuracy(system, 'p', test, out):.4f}")
        system.cli("model", "export", "p", scratch / "model")
    system.env |= {"HF_HUB_OFFLINE": "1", "HF_HOME": str(scratch / "no-models")}
    print(f"Exported, offline: {accuracy(system, scratch / 'model', test, out):.4f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", default="toronto")
    parser.add_argument("--budget", type=float, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--encoder", default="auto")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    with tempfile.TemporaryDirectory() as scratch:
        measure(parser.parse_args(), Path(scratch))


if __name__ == "__main__":
    main()
