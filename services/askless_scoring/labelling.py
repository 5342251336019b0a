"""A model version applied to the pool as it is now, which may be newer than the model."""

from dataclasses import dataclass

import polars as pl

from askless.domain.classes import ClassNames
from askless.domain.groups import summarise_groups
from askless.learning import cycle
from askless.learning.labels import delivered
from askless.learning.method import Model, Pool
from askless.learning.snapshot import Snapshot
from askless.loading.catalog import class_names
from askless.loading.evidence import to_snapshot
from askless.loading.learning import load_model, load_pool, load_space
from askless.runtime.storage import Storage
from askless.v1 import store_pb2 as pb


@dataclass(frozen=True)
class Labelling:
    model: Model
    pool: Pool
    snapshot: Snapshot
    names: ClassNames

    @classmethod
    def of(cls, storage: Storage, stored: pb.Snapshot, version: pb.ModelVersion) -> "Labelling":
        pool = load_pool(storage, stored.manifest)
        if version.space_folder != stored.manifest.space_folder:
            # The stored features are of a later space; the model encodes what it is not given.
            space = load_space(storage, version.method, version.space_folder)
            pool = Pool.of(pool.index, space, space.encode(summarise_groups(pool.items.head(1))))
        snapshot = to_snapshot(stored).with_only(version.rule_systems)
        return cls(
            load_model(storage, version), pool, snapshot, class_names(stored.manifest.project)
        )

    def labels(self, items: pl.Series | None = None) -> pl.DataFrame:
        """The columns of an export's labels, for some items or for all, in order."""
        return delivered(cycle.label(self.model, self.pool, self.snapshot, items), self.names)
