"""Feature spaces, pools and models, loaded from storage and kept for the next job."""

from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any, TypeVar

import polars as pl
from cachetools import TTLCache, cached

from askless.learning.method import FeatureSpace, Model, Pool, method_named
from askless.options import LearningOptions
from askless.rules.codes import to_class_ids
from askless.storage import Storage
from askless.stored.catalog import class_names, code_spec
from askless.stored.evidence import to_rule_system
from askless.stored.rows import CODES_FILE, SHARING_FILE, scan_items
from askless.v1 import store_pb2 as pb

SPACE_FOLDER = "space"
MODEL_FOLDER = "model"
FEATURES_FILE = "features.parquet"

F = TypeVar("F", bound=Callable[..., Any])

# Folders never change, so an entry cannot go stale. It expires so that erased rows leave memory.
_KEPT_SECONDS = 600
_caches: list[tuple[TTLCache[Any, Any], Lock]] = []


def _kept(size: int) -> Callable[[F], F]:
    cache: TTLCache[Any, Any] = TTLCache(size, _KEPT_SECONDS)
    lock = Lock()
    _caches.append((cache, lock))
    return cached(cache, key=lambda _storage, *rest: rest, lock=lock)  # type: ignore[return-value]


def drop_expired() -> None:
    for cache, lock in _caches:
        with lock:
            cache.expire()


@_kept(8)
def load_space(storage: Storage, method: str, folder: str) -> FeatureSpace:
    return method_named(method).load_space(storage.read(folder) / SPACE_FOLDER)


def load_model(storage: Storage, version: pb.ModelVersion) -> Model:
    return _load_model(storage, version.method, version.folder, version.space_folder)


@_kept(4)
def _load_model(storage: Storage, method: str, folder: str, space_folder: str) -> Model:
    space = load_space(storage, method, space_folder)
    return method_named(method).load_model(storage.read(folder) / MODEL_FOLDER, space)


@_kept(2)
def _load_features(storage: Storage, folders: Sequence[str]) -> pl.DataFrame:
    paths = [storage.read(folder) / FEATURES_FILE for folder in folders]
    return pl.scan_parquet(paths, glob=False).collect().rechunk()


def load_pool(storage: Storage, manifest: pb.Manifest) -> Pool:
    essentials = pb.Manifest()
    essentials.CopyFrom(manifest)
    for changing in ("model", "state", "budget"):
        essentials.project.ClearField(changing)
    return _load_pool(storage, essentials.SerializeToString(deterministic=True))


@_kept(2)
def _load_pool(storage: Storage, essentials: bytes) -> Pool:
    manifest = pb.Manifest.FromString(essentials)
    method = LearningOptions.model_validate_json(manifest.project.options).method
    items = scan_items(storage, manifest.imports).select("item", "group", "text", "amount")
    if manifest.sharing_folder:
        sharing = pl.scan_parquet(storage.read(manifest.sharing_folder) / SHARING_FILE, glob=False)
        items = pl.concat([items, sharing], how="horizontal")
    else:
        items = items.with_columns(shareable=False)
    # Class ids are small, and mapping codes to them again in every scan is not.
    labels = [_rule_column(storage, manifest.project, covered) for covered in manifest.coverage]
    if labels:
        items = pl.concat([items, pl.DataFrame(labels).lazy()], how="horizontal")
    space = load_space(storage, method, manifest.space_folder)
    return Pool(items, space, _load_features(storage, tuple(manifest.feature_folders)))


def _rule_column(storage: Storage, project: pb.Project, covered: pb.Coverage) -> pl.Series:
    rules = next(row for row in project.rule_systems if row.id == covered.rule_system)
    codes = pl.scan_parquet([storage.read(f) / CODES_FILE for f in covered.folders], glob=False)
    class_ids = to_class_ids(pl.col("code"), code_spec(rules), class_names(project).ids)
    return codes.select(class_ids.alias(to_rule_system(rules).column)).collect().to_series()
