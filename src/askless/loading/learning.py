"""Feature spaces, pools and models, loaded from storage and kept for the next job."""

from threading import Lock
from typing import Any

import polars as pl
from cachetools import TTLCache, cached

from askless.domain.project_settings import LearningOptions
from askless.learning.item_index import ItemIndex
from askless.learning.method import FeatureSpace, Model, Pool, method_named
from askless.loading.catalog import class_names, code_spec
from askless.loading.evidence import to_rule_system
from askless.loading.rows import CODES_FILE, SHARING_FILE, scan_currencies, with_stored_fields
from askless.runtime.storage import Storage
from askless.sources.codes import to_class_ids
from askless.v1 import store_pb2 as pb

SPACE_FOLDER = "space"
MODEL_FOLDER = "model"
FEATURES_FILE = "features.parquet"

# Folders never change, so an entry cannot go stale. It expires so that erased rows leave memory.
_KEPT_SECONDS = 600
_lock = Lock()
_spaces: TTLCache[Any, FeatureSpace] = TTLCache(8, _KEPT_SECONDS)
_models: TTLCache[Any, Model] = TTLCache(4, _KEPT_SECONDS)
# A project's items and features are large, so only the latest of each is kept.
_items: TTLCache[str, tuple[bytes, ItemIndex]] = TTLCache(4, _KEPT_SECONDS)
_features: TTLCache[str, tuple[list[str], pl.DataFrame]] = TTLCache(4, _KEPT_SECONDS)
_loading_pool = Lock()


def drop_expired() -> None:
    with _lock:
        _spaces.expire()
        _models.expire()
    with _loading_pool:
        _items.expire()
        _features.expire()


@cached(_spaces, key=lambda _storage, _method, folder: folder, lock=_lock)
def load_space(storage: Storage, method: str, folder: str) -> FeatureSpace:
    return method_named(method).load_space(storage.read(folder) / SPACE_FOLDER)


@cached(_models, key=lambda _storage, version: version.folder, lock=_lock)
def load_model(storage: Storage, version: pb.ModelVersion) -> Model:
    space = load_space(storage, version.method, version.space_folder)
    folder = storage.read(version.folder) / MODEL_FOLDER
    return method_named(version.method).load_model(folder, space)


def load_pool(storage: Storage, manifest: pb.Manifest) -> Pool:
    method = LearningOptions.model_validate_json(manifest.project.options).method
    space = load_space(storage, method, manifest.space_folder)
    with _loading_pool:
        return Pool.of(_load_items(storage, manifest), space, _load_features(storage, manifest))


def _load_features(storage: Storage, manifest: pb.Manifest) -> pl.DataFrame:
    """Blocks arrive one by one while a large pool is encoded; only the new ones are read."""
    name, folders = manifest.project.name, list(manifest.feature_folders)
    known, features = _features.pop(name, ([], pl.DataFrame()))
    parts = [features] if known and known == folders[: len(known)] else []
    for folder in folders[len(known) if parts else 0 :]:
        parts.append(pl.read_parquet(storage.read(folder) / FEATURES_FILE, glob=False))
    _features[name] = folders, (features := pl.concat(parts))
    return features


def _load_items(storage: Storage, manifest: pb.Manifest) -> ItemIndex:
    project = manifest.project
    made_from = pb.Manifest(
        project=pb.Catalog(classes=project.classes, rule_systems=project.rule_systems),
        imports=manifest.imports,
        coverage=manifest.coverage,
        sharing_folder=manifest.sharing_folder,
    ).SerializeToString()
    kept = _items.pop(project.name, None)
    if kept is None or kept[0] != made_from:
        del kept  # Two copies need not be in memory at once.
        kept = made_from, ItemIndex(_read_items(storage, manifest))
    _items[project.name] = kept
    return kept[1]


def _read_items(storage: Storage, manifest: pb.Manifest) -> pl.DataFrame:
    columns = ("item", "group", "text", "amount", "date")
    items = with_stored_fields(storage, list(manifest.imports), columns)
    currency = scan_currencies(storage, manifest.imports).cast(pl.Categorical).collect()["currency"]
    labels = [_rule_column(storage, manifest.project, covered) for covered in manifest.coverage]
    shareable: pl.Series | bool = False
    if manifest.sharing_folder:
        file = storage.read(manifest.sharing_folder) / SHARING_FILE
        shareable = pl.read_parquet(file, glob=False).to_series()
    return items.with_columns(currency, *labels, shareable=shareable).rechunk()


def _rule_column(storage: Storage, project: pb.Catalog, covered: pb.Coverage) -> pl.Series:
    rules = next(row for row in project.rule_systems if row.id == covered.rule_system)
    codes = pl.scan_parquet([storage.read(f) / CODES_FILE for f in covered.folders], glob=False)
    class_ids = to_class_ids(pl.col("code"), code_spec(rules), class_names(project).ids)
    return codes.select(class_ids.alias(to_rule_system(rules).column)).collect().to_series()
