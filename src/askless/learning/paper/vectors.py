"""The word vectors that both networks start from: fastText's, or random without transfer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import fasttext
import numpy as np
import polars as pl
from numpy.typing import NDArray

from askless.domain.classes import ClassInfo
from askless.domain.project_settings import LearningOptions
from askless.learning.paper import stored
from askless.learning.paper.base_vectors import Vectors, read_base
from askless.learning.paper.words import count_words, words_of

DIMENSIONS = 300
# Random vectors get this length too, so that transfer changes their direction alone. At length 1,
# Adam's first steps drown the initial vectors; far longer, the annotator model accepts too little.
LENGTH = 4
MAX_WORDS = 200_000
SUBWORD_LENGTHS = range(3, 7)
BUCKETS_PER_WORD = 20  # fastText's fixed two million would take 2.4 GB for any text
MAX_BUCKETS = 2_000_000
TRAINING_WORDS = 3_000_000  # a short text is read several times, to about this many words
MAX_EPOCHS = 50

_FILE = "word-vectors.safetensors"


@dataclass(frozen=True, eq=False)
class WordVectors:
    words: pl.Series
    vectors: NDArray[np.float32]  # words x dimensions

    def of(self, words: pl.Series) -> NDArray[np.float32]:
        """Words x dimensions. A word first seen in a later import starts at zero."""
        places = words.cast(pl.Enum(self.words), strict=False).to_physical()
        vectors = np.zeros((len(words), self.vectors.shape[1]), dtype=np.float32)
        vectors[places.is_not_null().to_numpy()] = self.vectors[places.drop_nulls().to_numpy()]
        return vectors

    def encode(self, groups: pl.DataFrame) -> pl.DataFrame:
        """The paper's method knows no groups: it reads each row's words."""
        return groups.select("group")

    def save(self, folder: Path, *, with_encoder: bool = False) -> None:
        stored.write(folder / _FILE, {"vectors": self.vectors}, {"words": self.words.to_list()})


def load_space(folder: Path) -> WordVectors:
    arrays, facts = stored.read(folder / _FILE)
    return WordVectors(pl.Series("word", facts["words"], pl.String), arrays["vectors"])


def build_space(
    items: pl.LazyFrame, classes: Sequence[ClassInfo], options: LearningOptions
) -> WordVectors:
    texts = items.select("text").collect().to_series()
    words = count_words(words_of(texts))["word"].head(MAX_WORDS)
    if options.paper.transfer and len(words):
        model = train_fasttext(texts, options.seed, options.paper.base_vectors)
        vectors = np.stack([model.get_word_vector(word) for word in words])
    else:
        shape = (len(words), DIMENSIONS)
        vectors = np.random.default_rng(options.seed).standard_normal(shape, dtype=np.float32)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return WordVectors(words, LENGTH * vectors / lengths.clip(min=1e-12))


def train_fasttext(texts: pl.Series, seed: int, base: str | None = None) -> Any:
    """A skip-gram model of the texts' `words_of`, trained on from the base if there is one."""
    lines = words_of(texts)
    # fastText takes no seed here, so chance comes from the order of the lines.
    lines = lines.filter(lines != "").sort()
    lines = lines.gather(np.random.default_rng(seed).permutation(len(lines)))
    counts = count_words(lines)
    kept = counts.head(MAX_WORDS)
    with TemporaryDirectory(prefix="askless-fasttext-") as folder:
        corpus, start = Path(folder, "corpus.txt"), Path(folder, "base.vec")
        lines.to_frame().write_csv(corpus, include_header=False, quote_style="never")
        settings: dict[str, Any] = {"dim": DIMENSIONS}
        if base is not None:
            dimensions = _write_start(start, read_base(Path(base), set(kept["word"])))
            settings = {"dim": dimensions, "pretrainedVectors": str(start)}
        return fasttext.train_unsupervised(
            str(corpus),
            model="skipgram",
            epoch=min(MAX_EPOCHS, math.ceil(TRAINING_WORDS / counts["count"].sum())),
            minCount=counts["count"][MAX_WORDS] + 1 if len(counts) > MAX_WORDS else 1,
            minn=min(SUBWORD_LENGTHS),
            maxn=max(SUBWORD_LENGTHS),
            bucket=min(MAX_BUCKETS, BUCKETS_PER_WORD * len(kept)),
            thread=1,  # its threads race, so more would give other vectors each time
            verbose=0,
            **settings,
        )


def _write_start(path: Path, base: Vectors) -> int:
    """Write the base in the form that fastText starts from, and return its dimensions."""
    dimensions = len(next(iter(base.values())))
    with path.open("w", encoding="utf-8") as file:
        file.write(f"{len(base)} {dimensions}\n")
        for word in sorted(base):
            # A word's vector is the mean of its own row and its subwords' rows, which start near
            # zero. Without this factor the base would be watered down about twentyfold.
            rows = 1 + sum(max(0, len(f"<{word}>") - length + 1) for length in SUBWORD_LENGTHS)
            file.write(f"{word} ")
            np.savetxt(file, rows * base[word][np.newaxis], fmt="%.6g")
    return dimensions
