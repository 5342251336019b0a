"""Lookups for predictions. The store caches them, and counts them outside the budget."""

import math
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache

import polars as pl

from askless.errors import NotFoundError, RateLimitedError
from askless.files.options import Layout
from askless.loading.catalog import fetch_spec
from askless.loading.rows import answers_to_messages, codes_to_messages, rows_from_messages
from askless.loading.sources import dispatch_for
from askless.runtime.storage import Storage
from askless.sources.asking import ask
from askless.sources.replies import Replies
from askless.sources.specs import LanguageModel, RuleSpec
from askless.sources.systems import open_rule_system
from askless.v1 import rules_pb2
from askless.v1 import store_pb2 as pb
from askless.v1.store_pb2_grpc import StoreStub
from askless_rules.departures import departure, tokens_message

# A call holds a thread while it waits, so one project's slow rule system gets only a share of them.
THREADS = 512
_CALLS_OF_A_PROJECT = 64
_LONGEST_WAIT = 60  # for another call that is asking about the same row


class LiveLookups:
    def __init__(self, store: StoreStub, storage: Storage) -> None:
        self.store, self.storage = store, storage
        self._spec = lru_cache(32)(self._fetch_spec)
        self._caller = lru_cache(32)(
            lambda source, briefing: open_rule_system(self._spec(*source), briefing)
        )
        self._calls: Counter[str] = Counter()
        self._counting = threading.Lock()
        self._in_flight = _InFlight()

    def look_up(self, request: rules_pb2.LookUpRequest) -> rules_pb2.RuleCodes:
        source = request.project, request.rule_system, request.revision
        if (spec := self._spec(*source)).is_remote:
            with self._admitted(request.project):
                codes = answers_to_messages(self._ask(request, spec))
        else:
            rows = rows_from_messages(request.rows, spec.columns)
            codes = codes_to_messages(self._caller(source, None).look_up(rows, ""))
        return rules_pb2.RuleCodes(rule_system=request.rule_system, codes=codes)

    def _ask(self, request: rules_pb2.LookUpRequest, spec: RuleSpec) -> pl.DataFrame:
        deadline = time.monotonic() + (request.seconds or math.inf)
        manifest, revision = pb.Manifest(project=pb.Catalog(name=request.project)), request.revision
        if isinstance(spec, LanguageModel):  # The policy of now counts, not that of the request.
            manifest = self.store.GetManifest(pb.ProjectRef(project=request.project))
            revision = _revision_in(manifest, request.rule_system)
        source = request.project, request.rule_system, revision
        spec = self._spec(*source)
        dispatch = dispatch_for(self.storage, manifest, spec)
        given = sorted({name for row in request.rows for name in row.columns})
        rows = rows_from_messages(request.rows, given if spec.reads_whole_row else spec.columns)
        layout = Layout.model_validate_json(request.layout) if request.layout else None
        caller = self._caller(source, dispatch.briefing)
        with ExitStack() as claims:
            books = _Store(self.store, manifest, source, self._in_flight, claims, deadline)
            # A suspended source gets new keys, or it might replay what it said while broken.
            afresh = request.suspended
            return ask(dispatch, caller, books, rows, layout, deadline=deadline, afresh=afresh)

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

    def _fetch_spec(self, project: str, rule_system: int, _revision: int) -> RuleSpec:
        return fetch_spec(self.store, project, rule_system)


class _InFlight:
    """Keeps calls that arrive together from each paying for the same row."""

    def __init__(self) -> None:
        self._keys: set[tuple[str, str]] = set()
        self._changed = threading.Condition()

    @contextmanager
    def claim(self, project: str, keys: Iterable[str], deadline: float) -> Iterator[None]:
        """All at once, so that no two calls wait for each other."""
        wanted = {(project, key) for key in keys}
        with self._changed:
            seconds = min(deadline - time.monotonic(), _LONGEST_WAIT)
            self._changed.wait_for(lambda: self._keys.isdisjoint(wanted), seconds)
            wanted -= self._keys
            self._keys |= wanted
        try:
            yield
        finally:
            with self._changed:
                self._keys -= wanted
                self._changed.notify_all()


@dataclass
class _Store:
    """The `asking.Books` of one call."""

    store: StoreStub
    manifest: pb.Manifest
    source: tuple[str, int, int]  # project, rule system, revision
    in_flight: _InFlight
    claims: ExitStack
    deadline: float
    clearance: pb.Clearance = field(default_factory=pb.Clearance)

    def remembered(self, keys: list[str]) -> Mapping[str, str | None]:
        known = self._cached(keys)
        if missing := [key for key in keys if key not in known]:
            self.claims.enter_context(self.in_flight.claim(self.source[0], missing, self.deadline))
            known |= self._cached(missing)
        return known

    def clear(self, batch: pl.DataFrame) -> int:
        self.clearance = self.store.ClearLookups(departure(self.manifest, *self.source[1:], batch))
        return self.clearance.rows

    def settle(self, keys: pl.Series, replies: Replies) -> None:
        ended = pb.LiveLookups(
            project=self.source[0],
            rule_system=self.source[1],
            codes=dict(zip(keys, answers_to_messages(replies.answers), strict=True)),
            tokens=tokens_message(replies.tokens),
            clearance=self.clearance,
        )
        self.store.SettleLiveLookups(ended)

    def _cached(self, keys: list[str]) -> dict[str, str | None]:
        wanted = pb.CacheKeys(project=self.source[0], rule_system=self.source[1], keys=keys)
        codes = self.store.GetCachedCodes(wanted).codes
        return {key: code.code or None for key, code in codes.items()}


def _revision_in(manifest: pb.Manifest, rule_system: int) -> int:
    for rules in manifest.project.rule_systems:
        if rules.id == rule_system:
            return rules.revision
    raise NotFoundError(f"The project has no rule system {rule_system}.")
