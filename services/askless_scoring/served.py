"""The model versions that answer live predictions, and what each remembers of its items.

The store is asked about a project once a second, and whenever the gateway's epoch has ended. A
version leaves memory when the store no longer has it, or after ten idle minutes.
"""

from dataclasses import dataclass, field
from threading import Lock
from typing import Any, NamedTuple

from cachetools import LRUCache, TTLCache

from askless.errors import ConflictError, NotFoundError
from askless.learning.classifier import Classifier
from askless.v1 import serving_pb2
from askless.v1 import store_pb2 as pb
from askless_scoring.labellers import Services, classifier_for, doubt_in, with_corrections
from askless_scoring.monitoring import Meter

_FRESH_SECONDS = 1
_IDLE_SECONDS = 600
_VERSIONS = 16
_PREDICTIONS = 100_000  # of each version, at about 600 bytes


class Remembered(NamedTuple):
    json: str  # a `Prediction` without its id and its opening brace
    observation: tuple[Any, ...]  # a line of `decay.observe`


@dataclass
class Served:
    """`predictions` go by a 64-bit hash of the item, so no text is held."""

    made_from: bytes
    version: pb.ModelVersion
    classifier: Classifier
    meter: Meter
    predictions: LRUCache[int, Remembered] = field(default_factory=lambda: LRUCache(_PREDICTIONS))
    lock: Lock = field(default_factory=Lock)


class Versions:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._lock = Lock()
        self._fresh: TTLCache[Any, tuple[Served, Classifier]] = TTLCache(256, _FRESH_SECONDS)
        self._served: TTLCache[Any, Served] = TTLCache(_VERSIONS, _IDLE_SECONDS)
        self._loading: LRUCache[Any, Lock] = LRUCache(256)

    def get(self, project: str, version: int | None, epoch: str) -> tuple[Served, Classifier]:
        """The classifier has the store's present doubt in each rule system."""
        slot = project, version
        with self._lock:
            if found := self._fresh.get((slot, epoch)):
                return found
            loading = self._loading.setdefault(slot, Lock())
        with loading:
            with self._lock:
                found, earlier = self._fresh.get((slot, epoch)), self._served.pop(slot, None)
                if earlier:
                    self._served[slot] = earlier
            if found:
                return found
            try:
                found = self._load(
                    serving_pb2.VersionRef(project=project, version=version), earlier
                )
            except (ConflictError, NotFoundError):
                with self._lock:
                    self._served.pop(slot, None)
                raise
            with self._lock:
                self._fresh[slot, epoch], self._served[slot] = found, found[0]
        return found

    def read_again(self) -> None:
        with self._lock:
            self._fresh.clear()

    def drop_expired(self) -> None:
        with self._lock:
            self._fresh.expire()
            self._served.expire()

    def _load(
        self, wanted: serving_pb2.VersionRef, served: Served | None
    ) -> tuple[Served, Classifier]:
        stored = self._services.store.GetServing(wanted)
        project = stored.project
        doubts = {rules.id: doubt_in(rules) for rules in project.rule_systems}
        project.budget = 0
        for rules in project.rule_systems:
            rules.doubt = 0
        made_from = stored.SerializeToString(deterministic=True)
        if served is None or served.made_from != made_from:
            same = served and served.version.folder == project.model.folder
            model = served.classifier.model if served and same else None
            classifier = classifier_for(
                self._services, project, project.model, live=True, model=model
            )
            if stored.corrections:
                classifier = with_corrections(self._services, project.name, classifier)
            version = serving_pb2.VersionRef(project=project.name, version=project.model.version)
            meter = Meter(self._services, version, classifier)
            served = Served(made_from, project.model, classifier, meter)
        return served, served.classifier.doubting(doubts)
