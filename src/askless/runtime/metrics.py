"""Prometheus metrics. Labels are names of the code, of projects or of sources, never of rows."""

from types import SimpleNamespace

from prometheus_client import Gauge, Histogram

_BUCKETS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 120, 600)

_HISTOGRAMS = {
    name: Histogram(f"askless_{name}_seconds", what, labels, buckets=_BUCKETS)
    for name, what, labels in (
        ("http", "HTTP requests", ["method", "route", "status"]),
        ("rpc", "gRPC calls", ["method", "code"]),
        ("job", "Jobs run", ["kind", "outcome"]),
    )
}


def observe(histogram: str, seconds: float, *labels: object) -> None:
    _HISTOGRAMS[histogram].labels(*labels).observe(seconds)


TIMINGS = SimpleNamespace(record=observe)  # A child process puts its parent's `record` here.
JOBS = Gauge("askless_jobs", "Jobs that are queued, running or failed", ["queue", "state"])
# An autoscaler reads one number, and must not take a worker away from a running job.
LIVE_JOBS = Gauge("askless_live_jobs", "Jobs that are queued or running", ["queue"])

WATCHED = {
    name: Gauge(f"askless_{name}", what, ["project", "origin", *labels])
    for name, what, *labels in (
        (
            "watched_rows",
            "Rows predicted on the latest day, or sampled from the latest import",
        ),
        ("confidence", "Their mean confidence"),
        ("unseen_share", "The share of them whose merchant the pool did not have"),
        ("disagreement", "The share of a source's labels that were overruled", "source"),
    )
}
QUALITY_DROPPED = Gauge("askless_quality_dropped", "1 while the status says so", ["project"])
