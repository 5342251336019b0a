"""The feature space: term weights and the encoder's centre, frozen at the first import."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from askless.classes import ClassInfo
from askless.errors import InvalidInputError
from askless.learning.default import encoder as encoders
from askless.learning.default.terms import BUCKETS, hash_terms
from askless.learning.groups import normalise, summarise_groups
from askless.options import LearningOptions

VERSION = 1
GROUPS_FOR_TERMS = 50_000
GROUPS_FOR_CENTRE = 512
_CHUNK = 20_000


@dataclass(frozen=True)
class Space:
    encoder: str
    rarity: NDArray[np.float32]  # the inverse document frequency of each bucket of terms
    centre: NDArray[np.float32]  # empty without an encoder
    # Kept so that fitting need not load the encoder while the classes stay as they are.
    class_features: pl.DataFrame

    def encode(self, groups: pl.DataFrame) -> pl.DataFrame:
        """Columns: `group`, `terms` and their `weights`, `embedding`, and `negative`."""
        starts = range(0, max(groups.height, 1), _CHUNK)
        features = pl.concat(self._features(groups["name"].slice(at, _CHUNK)) for at in starts)
        return groups.select("group", "negative").hstack(features)

    def describe(self, classes: Sequence[ClassInfo]) -> pl.DataFrame:
        """Features of each class's name and description, as if they were a transaction's text."""
        wanted = _class_names(classes).to_frame()
        new = wanted.join(self.class_features, on="name", how="anti").unique(maintain_order=True)
        described = pl.concat([self.class_features, new.hstack(self._features(new["name"]))])
        return wanted.join(described, on="name", how="left", maintain_order="left")

    def save(self, folder: Path, *, with_encoder: bool = False) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        own_encoder = with_encoder and self.encoder != encoders.NONE
        if own_encoder:
            encoders.load_encoder(self.encoder).save(folder / "encoder")
        save_file({"rarity": self.rarity, "centre": self.centre}, folder / "space.safetensors")
        self.class_features.write_parquet(folder / "classes.parquet")
        settings = {"version": VERSION, "encoder": None if own_encoder else self.encoder}
        (folder / "space.json").write_text(json.dumps(settings), encoding="utf-8")

    def _features(self, names: pl.Series) -> pl.DataFrame:
        rows, terms = hash_terms(names)
        weights = self.rarity[terms]
        weights = weights / np.sqrt(np.bincount(rows, weights**2))[rows]
        counts = np.bincount(rows, minlength=len(names))
        return pl.DataFrame(
            {
                "terms": _lists(terms.astype(np.int32), counts),
                "weights": _lists(weights.astype(np.float32), counts),
                "embedding": self._embed(names),
            }
        )

    def _embed(self, names: pl.Series) -> pl.Series:
        vectors = np.zeros((len(names), max(len(self.centre), 1)), np.float32)
        if len(self.centre) and len(names):
            vectors = encoders.load_encoder(self.encoder).embed(names.to_list()) - self.centre
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-6)
        return pl.Series(vectors, dtype=pl.Array(pl.Float32, vectors.shape[1]))


def build_space(
    items: pl.LazyFrame, classes: Sequence[ClassInfo], options: LearningOptions
) -> Space:
    # A group's id is a hash, so the lowest ids are a fair sample.
    lowest = items.select("group").unique().bottom_k(GROUPS_FOR_TERMS, by="group")
    sample = items.join(lowest, on="group", how="semi", maintain_order="left")
    names = summarise_groups(sample).sort("group")["name"]
    _, terms = hash_terms(names)
    rarity = 1 + np.log((1 + len(names)) / (1 + np.bincount(terms, minlength=BUCKETS)))

    class_names = _class_names(classes).unique(maintain_order=True)
    texts = names.head(GROUPS_FOR_CENTRE).to_list()
    encoder = encoders.resolve(options.encoder, texts)
    centre = np.zeros(0, np.float32)
    if encoder != encoders.NONE:
        vectors = encoders.load_encoder(encoder).embed(texts or [""])
        centre = vectors.sum(0) / (len(vectors) + 4)  # a few texts say little about the centre
    space = Space(encoder, rarity.astype(np.float32), centre, pl.DataFrame())
    return replace(
        space, class_features=class_names.to_frame().hstack(space._features(class_names))
    )


def load_space(folder: Path) -> Space:
    settings = json.loads((folder / "space.json").read_bytes())
    if settings["version"] != VERSION:
        raise InvalidInputError("These features were written by a newer askless. Upgrade it.")
    arrays = load_file(folder / "space.safetensors")
    encoder = settings["encoder"] or str((folder / "encoder").resolve())
    class_features = pl.read_parquet(folder / "classes.parquet", glob=False)
    return Space(encoder, arrays["rarity"], arrays["centre"], class_features)


def _class_names(classes: Sequence[ClassInfo]) -> pl.Series:
    texts = [f"{info.name} {info.description}" for info in classes]
    return normalise(pl.Series(texts, dtype=pl.String)).alias("name")


def _lists(values: np.ndarray, counts: np.ndarray) -> pl.Series:
    """Cut values into consecutive lists; none is empty, as each name has at least one term."""
    rows = pl.Series(np.repeat(np.arange(len(counts), dtype=np.int32), counts)).set_sorted()
    frame = pl.DataFrame({"row": rows, "value": values})
    return frame.group_by("row", maintain_order=True).agg("value")["value"]
