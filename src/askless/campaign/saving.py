"""A campaign's folder: JSON, Parquet and safetensors, and no pickle."""

import json
from collections.abc import Sequence
from hashlib import blake2b
from pathlib import Path
from typing import Any, Literal

import polars as pl
from pydantic import BaseModel, ValidationError

from askless.campaign.sources import Source, open_sources
from askless.campaign.status import History
from askless.domain.groups import NORMALISER_VERSION
from askless.errors import AsklessError, InvalidInputError
from askless.files.options import ReadOptions
from askless.files.outputs import replacing
from askless.learning.method import FeatureSpace, Pool, method_named
from askless.learning.snapshot import Snapshot

VERSION = 1
_MANIFEST = "campaign.json"
_EVIDENCE = ("answers", "lookups", "open_tasks")
_FILES = {_MANIFEST, "space", *(f"{name}.parquet" for name in (*_EVIDENCE, "features"))}


class SavedSource(BaseModel):
    name: str
    price: float | None
    batch: bool
    spec: dict[str, Any] | None  # none for a function, or for an address and its secrets


class Manifest(BaseModel):
    format: Literal["askless-campaign"] = "askless-campaign"
    version: int = VERSION
    normaliser: int = NORMALISER_VERSION
    rows: str  # their `fingerprint`
    classes: list[str] | list[int]
    id: str | None
    reading: ReadOptions
    settings: dict[str, Any]  # `NewProject`, without its rule systems
    sources: list[SavedSource]
    committed: int
    round: int
    memo: dict[str, Any]
    history: History
    unanswered: list[tuple[int, int]]


def fingerprint(ids: list[Any], texts: pl.Series) -> str:
    rows = pl.DataFrame({"id": [str(one) for one in ids], "text": texts})
    return blake2b(rows.write_csv().encode(), digest_size=16).hexdigest()


def restore_sources(
    saved: Sequence[SavedSource], given: Sequence[Any], columns: Sequence[str]
) -> list[Source]:
    """The campaign's sources in their order, with those that were not saved taken from `given`."""
    systems, functions = open_sources(given, columns)
    origins: dict[str, Any] = {new.name: new.spec for new in systems}
    origins |= {name: function.call for name, function in functions.items()}
    if extra := origins.keys() - {source.name for source in saved}:
        raise InvalidInputError(f"The saved campaign has no source named {min(extra)!r}.")
    if lacking := [s.name for s in saved if s.spec is None and s.name not in origins]:
        raise InvalidInputError(
            f"The source {lacking[0]!r} was not saved, as it is a function or is remote. "
            "Give it again in `sources`, under that name."
        )
    return [Source(s.spec or origins[s.name], s.price, s.name, s.batch) for s in saved]


def write(folder: Path, manifest: Manifest, pool: Pool, snapshot: Snapshot) -> None:
    """Replace an earlier save whole, or leave it as it was."""
    if folder.exists() and not (folder.is_dir() and {p.name for p in folder.iterdir()} <= _FILES):
        raise InvalidInputError(f"Cannot save the campaign to {folder}: it holds something else.")
    with replacing(folder) as draft:
        pool.space.save(draft / "space")
        pool.features.write_parquet(draft / "features.parquet")
        for name in _EVIDENCE:
            getattr(snapshot, name).write_parquet(draft / f"{name}.parquet")
        (draft / _MANIFEST).write_text(manifest.model_dump_json(), encoding="utf-8")


def read_manifest(folder: Path) -> Manifest:
    try:
        saved = json.loads((folder / _MANIFEST).read_bytes())
        if saved["version"] > VERSION or saved["normaliser"] > NORMALISER_VERSION:
            raise InvalidInputError(f"{folder} was saved by a newer askless. Upgrade to open it.")
        return Manifest.model_validate(saved)
    except (OSError, ValueError, ValidationError, KeyError, TypeError):
        raise InvalidInputError(
            f"{folder} is not a saved campaign: it has no readable {_MANIFEST}."
        ) from None


def read_state(folder: Path, method: str) -> tuple[FeatureSpace, pl.DataFrame, dict[str, Any]]:
    """The feature space, the groups' features, and the snapshot's tables by name."""

    def table(name: str) -> pl.DataFrame:
        return pl.read_parquet(folder / f"{name}.parquet", glob=False).rechunk()

    try:
        space = method_named(method).load_space(folder / "space")
        return space, table("features"), {name: table(name) for name in _EVIDENCE}
    except AsklessError:
        raise
    except Exception as error:  # each file format's library has errors of its own
        raise InvalidInputError(
            f"The campaign in {folder} is incomplete or damaged ({error})."
        ) from error
