"""Keeping the store's doubt in a rule system up to date, from the labels that it gives."""

from collections import deque
from threading import Lock

import polars as pl
from cachetools import LRUCache

from askless.learning.conduct import Doubt
from askless.v1 import store_pb2 as pb
from askless.v1.store_pb2_grpc import StoreStub

_MERCHANTS_BETWEEN = 5  # that must have counted before a merchant counts again

_lock = Lock()
_last_counted: LRUCache[tuple[str, int], deque[int]] = LRUCache(1024)


def judge(
    store: StoreStub, project: str, rules: pb.RuleSystem, doubt: Doubt, evidence: pl.DataFrame
) -> Doubt:
    """`evidence` is from `conduct.observe`. A healthy rule system costs no write."""
    change = _new_change(project, rules, evidence)
    if doubt.after(change) == doubt:
        return doubt
    now = store.RecordConduct(
        pb.Conduct(project=project, rule_system=rules.id, revision=rules.revision, change=change)
    )
    return Doubt(now.doubt, now.suspended)


def _new_change(project: str, rules: pb.RuleSystem, evidence: pl.DataFrame) -> float:
    """A run of one merchant counts once, also when it comes a row at a time."""
    total = 0.0
    with _lock:
        counted = _last_counted.setdefault((project, rules.id), deque(maxlen=_MERCHANTS_BETWEEN))
        for group, change in evidence.iter_rows():
            if group not in counted:
                counted.append(group)
                total += change
    return total
