"""Measuring what a version predicts and what is imported after it. Only sums reach the store."""

import logging
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np
import polars as pl
from cachetools import TTLCache, cached
from google.protobuf.json_format import MessageToJson

from askless.errors import AsklessError, NotFoundError
from askless.learning import decay
from askless.learning.consulting import Rules
from askless.learning.corrections import Corrections
from askless.learning.labeller import Labeller
from askless.loading.rows import scan_items
from askless.runtime.jobs.runner import Work
from askless.runtime.storage import Storage
from askless.v1 import serving_pb2
from askless.v1 import store_pb2 as pb
from askless_scoring.labellers import Services, classifier_for
from askless_scoring.stored_rows import find_rows

log = logging.getLogger(__name__)

_pools: TTLCache[Any, Any] = TTLCache(8, 600)
_pools_lock = Lock()


class Meter:
    """Adds up `decay.observe`'s rows for one version. One thread uses it at a time.

    The version's pool is what was imported before it, and before the item `pool_ends_by`.
    """

    def __init__(
        self,
        services: Services,
        version: serving_pb2.VersionRef,
        labeller: Labeller,
        pool_ends_by: int | None = None,
    ) -> None:
        self._services, self._version, self._pool_ends_by = services, version, pool_ends_by
        self.schema = decay.schema(labeller)
        # Measuring buys no lookup, and adds nothing to the doubt in a rule system.
        free = [Rules(r.system, r.spec, r.ask) for r in labeller.rules if r.system.covers_pool]
        self._free = replace(labeller, rules=free, corrections=Corrections())
        self._rows: Counter[str] = Counter()
        self._totals: defaultdict[str, float] = defaultdict(float)
        self._untested = self.schema.to_frame()
        self._draws = np.random.default_rng(version.version)

    def add(self, seen: pl.DataFrame) -> None:
        if self._pool is None:
            return
        seen = self._pool[0].marked(seen)
        for cells in seen.drop("group"):
            self._rows[cells.name] += cells.count()
            self._totals[cells.name] += float(cells.sum())
        drawn = seen.with_columns(draw=self._draws.random(len(seen)))
        both = pl.concat([self._untested, drawn], how="diagonal")
        self._untested = both.top_k(decay.SAMPLE, by="draw")

    def observe_stored(self, items: list[int]) -> pl.DataFrame:
        """Predict some of the project's own items."""
        manifest = self._services.store.GetManifest(pb.ProjectRef(project=self._version.project))
        rows = find_rows(self._services.storage, manifest, items, self._free)
        evidence = self._free.consult(rows).evidence
        return decay.observe(self._free, evidence, self._free.decide(evidence))

    def take(self) -> serving_pb2.Traffic:
        """The sums since the last call. Rows wait to be tested until they have enough merchants."""
        tested = {}
        if self._untested["group"].n_unique() >= decay.FEWEST_MERCHANTS:
            batch, self._untested = self._untested, self.schema.to_frame()
            tested = decay.compare(batch, self._means)
        traffic = serving_pb2.Traffic(project=self._version.project, version=self._version.version)
        for signal, rows in self._rows.items():
            tally = traffic.tallies.add(signal=signal, rows=rows, total=self._totals[signal])
            if signal in tested:
                tally.expected, tally.change = tested[signal]
        self._rows.clear()
        self._totals.clear()
        return traffic

    def report(self) -> None:
        self._services.store.RecordTraffic(self.take())

    @cached_property
    def _pool(self) -> tuple[decay.Merchants, list[int]] | None:
        """None if the version or its pool is gone."""
        try:
            manifest = self._services.store.GetFittedPool(self._version)
        except NotFoundError:
            return None
        stop = min(manifest.next_item, self._pool_ends_by or manifest.next_item)
        imports = [row for row in manifest.imports if row.items and row.first_item < stop]
        return _read_pool(self._services.storage, imports, stop) if imports else None

    @cached_property
    def _means(self) -> dict[str, decay.Mean]:
        assert self._pool is not None
        merchants, sample = self._pool
        return merchants.expect(self.observe_stored(sample))


class Meters:
    """A request only leaves its rows here. They are added up and reported in the background."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._waiting: dict[Meter, list[tuple[Any, ...]]] = {}

    def count(self, meter: Meter, observations: list[tuple[Any, ...]]) -> None:
        with self._lock:
            self._waiting.setdefault(meter, []).extend(observations)

    def report(self) -> None:
        with self._lock:
            waiting, self._waiting = self._waiting, {}
        with _pools_lock:
            _pools.expire()
        for meter, observations in waiting.items():
            try:
                meter.add(pl.DataFrame(observations, meter.schema, orient="row"))
                meter.report()
            except (AsklessError, OSError) as error:
                log.warning("Some predictions were not counted: %s", error)


def watch_import(work: Work) -> pb.JobOutput:
    """Predict a sample of the new items, with the version that served when they came."""
    params, manifest = work.params, work.manifest()
    services = Services(work.settings, work.store, work.storage)
    is_new = pl.col("item").is_between(params.start, params.stop, closed="left")
    items = scan_items(work.storage, manifest.imports).filter(is_new).select("item").collect()
    if items.is_empty():
        return pb.JobOutput()
    with suppress(NotFoundError):  # A rule system has just been removed.
        version = serving_pb2.VersionRef(project=work.job.project, version=params.model.version)
        classifier = classifier_for(services, manifest.project, params.model)
        meter = Meter(services, version, classifier, params.start)
        meter.add(meter.observe_stored(_sample(items["item"])))
        return pb.JobOutput(result=MessageToJson(meter.take()))
    return pb.JobOutput()


@cached(
    _pools,
    key=lambda _, imports, stop: (stop, *(row.folder for row in imports)),
    lock=_pools_lock,
)
def _read_pool(
    storage: Storage, imports: list[pb.Import], stop: int
) -> tuple[decay.Merchants, list[int]] | None:
    """Its merchants and a sample of its items. One round's version after another shares them."""
    pool = scan_items(storage, imports).filter(pl.col("item") < stop).select("item", "group")
    rows = pool.collect()
    return (decay.Merchants.of(rows["group"]), _sample(rows["item"])) if len(rows) else None


def _sample(items: pl.Series) -> list[int]:
    return items.sample(min(len(items), decay.SAMPLE), seed=0).sort().to_list()
