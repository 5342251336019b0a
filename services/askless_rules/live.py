"""Lookups for predictions. They are counted outside the budget, and cached by the store."""

import secrets
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from hashlib import sha256

import polars as pl

from askless.errors import RateLimitedError
from askless.loading.catalog import fetch_spec
from askless.loading.rows import codes_to_messages, rows_from_messages
from askless.sources.specs import RuleSpec
from askless.sources.systems import RuleCaller, cache_keys, open_rule_system
from askless.v1 import rules_pb2
from askless.v1 import store_pb2 as pb
from askless.v1.store_pb2_grpc import StoreStub

# A call holds a thread while it waits, so one project's slow rule system gets only a share of them.
THREADS = 512
_CALLS_OF_A_PROJECT = 64


class LiveLookups:
    def __init__(self, store: StoreStub) -> None:
        self.store = store
        self._opened = lru_cache(32)(self._open)
        self._calls: Counter[str] = Counter()
        self._counting = threading.Lock()

    def look_up(self, request: rules_pb2.LookUpRequest) -> rules_pb2.RuleCodes:
        spec, caller = self._opened(request.project, request.rule_system, request.revision)
        rows = rows_from_messages(request.rows, spec.columns)
        if spec.is_remote:
            with self._admitted(request.project):
                codes = self._through_cache(request, caller, rows, cache_keys(spec, rows))
        else:
            codes = codes_to_messages(caller.look_up(rows, ""))
        return rules_pb2.RuleCodes(rule_system=request.rule_system, codes=codes)

    @contextmanager
    def _admitted(self, project: str) -> Iterator[None]:
        with self._counting:
            if self._calls[project] >= _CALLS_OF_A_PROJECT:
                raise RateLimitedError("The project's rule systems have too many calls waiting.")
            self._calls[project] += 1
        try:
            yield
        finally:
            with self._counting:
                self._calls[project] -= 1

    def _open(self, project: str, rule_system: int, _revision: int) -> tuple[RuleSpec, RuleCaller]:
        spec = fetch_spec(self.store, project, rule_system)
        return spec, open_rule_system(spec)

    def _through_cache(
        self,
        request: rules_pb2.LookUpRequest,
        caller: RuleCaller,
        rows: pl.DataFrame,
        keys: pl.Series,
    ) -> list[pb.Code]:
        project, rule_system = request.project, request.rule_system
        wanted = pb.CacheKeys(project=project, rule_system=rule_system, keys=keys.unique())
        known = dict(self.store.GetCachedCodes(wanted).codes)
        is_new = keys.is_first_distinct() & ~keys.is_in(list(known))
        for batch in rows.with_columns(key=keys).filter(is_new).iter_slices(caller.batch_size):
            # The same rows go under the same idempotency key, whoever retries them.
            # A suspended rule system gets a new one, or it might replay what it said while broken.
            same = sha256("".join(batch["key"]).encode()).hexdigest()[:32]
            key = secrets.token_hex(16) if request.suspended else same
            codes = codes_to_messages(caller.look_up(batch, key))
            found = dict(zip(batch["key"], codes, strict=True))
            self.store.RecordLiveLookups(
                pb.CachedCodes(project=project, rule_system=rule_system, codes=found)
            )
            known |= found
        return [known[key] for key in keys]
