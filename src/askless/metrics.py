"""Prometheus metrics. Labels are names from the code, never from users."""

from prometheus_client import Gauge, Histogram

_BUCKETS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 120, 600)

HTTP_SECONDS = Histogram(
    "askless_http_seconds", "HTTP requests", ["method", "route", "status"], buckets=_BUCKETS
)
RPC_SECONDS = Histogram("askless_rpc_seconds", "gRPC calls", ["method", "code"], buckets=_BUCKETS)
JOB_SECONDS = Histogram("askless_job_seconds", "Jobs run", ["kind", "outcome"], buckets=_BUCKETS)
JOBS = Gauge("askless_jobs", "Jobs that are queued, running or failed", ["queue", "state"])
# An autoscaler reads one number, and must not take a worker away from a running job.
LIVE_JOBS = Gauge("askless_live_jobs", "Jobs that are queued or running", ["queue"])
