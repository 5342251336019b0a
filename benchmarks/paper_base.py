"""Write a `.vec` base for the paper's method from a sentence encoder's vectors for a pool's words.

It stands in for a general fastText model, which is a download of several gigabytes.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from askless.learning.default.encoder import ENGLISH, load_encoder, resolve
from askless.learning.paper.vectors import DIMENSIONS, LENGTH
from askless.learning.paper.words import count_words, words_of


def write_base(texts: pl.Series, out: Path, encoder: str = ENGLISH) -> None:
    """Each word is encoded alone. The vectors are centred, and cut to their 300 main components."""
    words = count_words(words_of(texts))["word"].to_list()
    vectors = load_encoder(resolve(encoder, words, small_pool=True)).embed(words)[:, 0]
    vectors -= vectors.mean(axis=0)
    vectors = vectors @ np.linalg.svd(vectors, full_matrices=False).Vh[:DIMENSIONS].T
    vectors *= LENGTH / np.linalg.norm(vectors, axis=1, keepdims=True)
    with out.open("w", encoding="utf-8") as file:
        file.write(f"{len(words)} {vectors.shape[1]}\n")
        for word, vector in zip(words, vectors, strict=True):
            file.write(f"{word} ")
            np.savetxt(file, vector[np.newaxis], fmt="%.5f")


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("pool", type=Path, help="a CSV file with a `text` column")
    options.add_argument("out", type=Path, help="the .vec file to write")
    arguments = options.parse_args()
    write_base(pl.read_csv(arguments.pool, infer_schema=False)["text"], arguments.out)
