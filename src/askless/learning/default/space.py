"""The feature space: term weights and dense views, frozen at the first import."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file
from scipy.sparse import csr_array

from askless.domain.classes import ClassInfo
from askless.domain.groups import normalise, summarise_groups
from askless.domain.project_settings import LearningOptions
from askless.errors import InvalidInputError
from askless.learning.default import encoder as encoders
from askless.learning.default.terms import BUCKETS, FIRST_WORD_BUCKET, hash_terms, hash_texts
from askless.learning.default.views import VIEWS, WIDTH, Floats, Views, fit_views, latent_terms

VERSION = 1
GROUPS_FOR_TERMS = 40_000
# A small pool is all landmarks. A large one takes its heaviest groups, so that work starts soon.
MOST_LANDMARKS = 16_000
LANDMARKS_OF_A_LARGE_POOL = 4096
_CHUNK = 16_384


@dataclass(frozen=True)
class Reader:
    """From names to weighted terms and to raw dense vectors."""

    encoder: str
    rarity: NDArray[np.float16]  # each bucket's inverse document frequency
    latent_buckets: NDArray[np.int64]  # these two stand in for the encoder where there is none
    latent_vectors: NDArray[np.float16]

    def terms(self, names: pl.Series) -> csr_array:
        """Names x buckets. The n-grams have unit length, and so have the words."""
        rows, buckets = hash_terms(names)
        weights = self.rarity[buckets].astype(np.float32)
        kinds = 2 * rows + (buckets >= FIRST_WORD_BUCKET)
        weights /= np.sqrt(np.bincount(kinds, weights**2))[kinds]
        offsets = np.searchsorted(rows, np.arange(len(names) + 1))
        return csr_array((weights, buckets, offsets), shape=(len(names), BUCKETS))

    def embed(self, names: pl.Series, terms: csr_array) -> Floats:
        if self.encoder != encoders.NONE:
            return encoders.load_encoder(self.encoder).embed(names.to_list())
        terms = terms[:, self.latent_buckets]
        used = np.unique(terms.indices)
        meaning = terms[:, used] @ self.latent_vectors[used].astype(np.float32)
        return np.stack([meaning, np.zeros_like(meaning)], axis=1)


@dataclass(frozen=True)
class Space:
    reader: Reader
    views: Views
    # The landmarks' and the classes' views, by the hash of the name: neither the first features
    # nor a fit have to wait for the encoder.
    ready_names: NDArray[np.uint64]
    ready_views: NDArray[np.float16]

    def encode(self, groups: pl.DataFrame) -> pl.DataFrame:
        """Columns: `group`, `negative`, `terms` with their `weights`, and `views`."""
        starts = range(0, max(groups.height, 1), _CHUNK)
        features = pl.concat(self._features(groups["name"].slice(at, _CHUNK)) for at in starts)
        return groups.select("group", "negative").hstack(features.rechunk())

    def describe(self, classes: Sequence[ClassInfo]) -> pl.DataFrame:
        """Features of each class's name and description, as if they were a transaction's text."""
        return self._features(_class_names(tuple(classes))).with_columns(
            negative=pl.lit(None, pl.Boolean)
        )

    def save(self, folder: Path, *, with_encoder: bool = False) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        encoder = self.reader.encoder
        own_encoder = with_encoder and encoder != encoders.NONE
        if own_encoder:
            encoders.load_encoder(encoder).save(folder / "encoder")
        parts = vars(self) | vars(self.reader) | vars(self.views)
        arrays = {k: np.ascontiguousarray(v) for k, v in parts.items() if isinstance(v, np.ndarray)}
        save_file(arrays, folder / "space.safetensors")
        settings = {"version": VERSION, "encoder": None if own_encoder else encoder}
        (folder / "space.json").write_text(json.dumps(settings), encoding="utf-8")

    def _features(self, names: pl.Series) -> pl.DataFrame:
        keys = hash_texts(names)
        places = np.searchsorted(self.ready_names, keys) % len(self.ready_names)
        views, new = self.ready_views[places], self.ready_names[places] != keys
        terms = self.reader.terms(names)
        if new.any():
            views[new] = self.views.of(self.reader.embed(names.filter(new), terms[new]))
        rows = np.repeat(np.arange(len(names), dtype=np.int32), np.diff(terms.indptr))
        flat = pl.DataFrame(
            {"terms": terms.indices.astype(np.int32), "weights": terms.data.astype(np.float16)}
        )
        lists = flat.group_by(row=pl.Series(rows).set_sorted(), maintain_order=True).all()
        shape = pl.Array(pl.Float16, VIEWS * WIDTH)
        return lists.drop("row").with_columns(views=pl.Series(views, dtype=shape))


def build_space(
    items: pl.LazyFrame, classes: Sequence[ClassInfo], options: LearningOptions
) -> Space:
    sizes = items.group_by("group").len().sort("len", "group", descending=[True, False]).collect()
    sample = pl.col("group").is_in(sizes["group"].head(GROUPS_FOR_TERMS).implode())
    names = summarise_groups(items.filter(sample))["name"].unique(maintain_order=True)
    small = len(names) <= MOST_LANDMARKS
    landmarks = names if small else names.head(LANDMARKS_OF_A_LARGE_POOL)
    ready = pl.concat([landmarks, _class_names(tuple(classes))]).unique(maintain_order=True)

    encoder = encoders.resolve(options.encoder, landmarks.to_list(), small_pool=small)
    reader = _fit_reader(encoder, names)
    raw = reader.embed(ready, reader.terms(ready))
    views = fit_views(raw[: len(landmarks) or None])
    order = np.argsort(keys := hash_texts(ready))
    return Space(reader, views, keys[order], views.of(raw)[order])


def load_space(folder: Path) -> Space:
    settings = json.loads((folder / "space.json").read_bytes())
    if settings["version"] != VERSION:
        raise InvalidInputError("These features were written by a newer askless. Upgrade it.")
    arrays = load_file(folder / "space.safetensors")
    encoder = settings["encoder"] or str((folder / "encoder").resolve())
    reader = Reader(encoder, *(arrays[field.name] for field in fields(Reader)[1:]))
    views = Views(*(arrays[field.name] for field in fields(Views)))
    return Space(reader, views, arrays["ready_names"], arrays["ready_views"])


def _fit_reader(encoder: str, names: pl.Series) -> Reader:
    counts = np.bincount(hash_terms(names)[1], minlength=BUCKETS)
    rarity = (1 + np.log((1 + len(names)) / (1 + counts))).astype(np.float16)
    rarity[FIRST_WORD_BUCKET:] = 1  # common words say what kind of text it is
    reader = Reader(encoder, rarity, np.zeros(0, np.int64), np.zeros((0, WIDTH), np.float16))
    shared = np.flatnonzero(counts[:FIRST_WORD_BUCKET] > 1 + len(names) // 10_000)
    if encoder != encoders.NONE or not len(shared):
        return reader
    vectors = latent_terms(reader.terms(names.head(MOST_LANDMARKS))[:, shared])
    return Reader(encoder, rarity, shared, vectors.astype(np.float16))


@lru_cache(16)
def _class_names(classes: tuple[ClassInfo, ...]) -> pl.Series:
    texts = [f"{info.path} {info.description}" for info in classes]
    return normalise(pl.Series(texts, dtype=pl.String))
