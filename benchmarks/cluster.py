"""A campaign and live predictions on a loopback cluster, with one scoring replica and with two.

    python -m benchmarks.cluster

It needs PostgreSQL and Redis. All services share this machine's cores, and the rows are made up.
"""

import itertools
import tempfile
from pathlib import Path

from askless.synthetic import generate
from benchmarks.speed import timed
from benchmarks.speed_load import Caller, run_load
from harness.compose import SERVICES, Cluster
from harness.servers import Postgres, Redis

ROWS = 100_000
BUDGET = 500
CLIENTS = 8
LOAD_SECONDS = 10


def measure(cluster, folder):
    with timed(f"Import {ROWS:,} rows, and a campaign of {BUDGET} answers"):
        project = cluster.new_project(folder, rows=ROWS, budget=BUDGET)
        annotator = project.annotator()
        project.admin.start()
        project.work(annotator, seconds=600)
        project.settled()
    with timed("Export"):
        project.admin.export(folder / "labels.csv")

    rows = generate(10 * ROWS, seed=2).select("text", "amount")
    port, path = cluster.of("gateway")[0].port, f"{project.path}/predictions"
    callers = [Caller(port, f"Bearer {cluster.key}") for _ in range(CLIENTS)]
    starts = itertools.count(0, 100)

    def predict(call):
        items = rows.slice(next(starts) % len(rows), 100).to_dicts()
        return len(call("POST", path, {"items": items})["predictions"])

    run_load(callers, predict, 2)  # Every replica loads the model.
    load = run_load(callers, predict, LOAD_SECONDS)
    print(
        f"Predictions, 100 a request: {load.tasks_a_second:,.0f} a second, p99 {load.p99_ms:.0f} ms"
    )


def main():
    for count in (1, 2):
        print(f"With {count} of the scoring service:")
        replicas = dict.fromkeys(SERVICES, 1) | {"scoring": count}
        with (
            tempfile.TemporaryDirectory() as folder,
            Postgres() as postgres,
            Redis() as redis,
            Cluster(folder, postgres.new_database(), redis.url, replicas) as cluster,
        ):
            measure(cluster, Path(folder))


if __name__ == "__main__":
    main()
