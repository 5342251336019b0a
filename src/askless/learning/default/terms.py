"""Hashed character n-grams and words, for a whole column of names at once."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

BITS = 20
BUCKETS = 1 << BITS

_MAX_LETTERS = 300
_NGRAM_SIZES = (2, 3, 4, 5)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def hash_terms(names: pl.Series) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The distinct (row, bucket) pairs, ordered by row."""
    letters, lengths = _letters(" " + names.str.slice(0, _MAX_LETTERS) + " ")
    rows = np.repeat(np.arange(len(names)), lengths)
    pairs, hashes = [], letters * _MULTIPLIER
    for size in range(2, max(_NGRAM_SIZES) + 1):
        hashes = ((hashes[:-1] >> np.uint64(29)) ^ hashes[:-1] ^ letters[size - 1 :]) * _MULTIPLIER
        if size in _NGRAM_SIZES:
            starts = rows[: len(hashes)]
            buckets = (hashes >> np.uint64(64 - BITS)).astype(np.int64)
            pairs.append((starts << BITS | buckets)[starts == rows[size - 1 :]])
    keys = np.sort(np.concatenate(pairs))
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return keys >> BITS, keys & (BUCKETS - 1)


def hash_texts(texts: pl.Series) -> NDArray[np.uint64]:
    """Unlike a library's hash, this stays the same in every release, so a model may store it."""
    letters, lengths = _letters(texts + " ")
    starts = np.cumsum(lengths) - lengths
    places = (np.arange(len(letters)) - np.repeat(starts, lengths)).astype(np.uint64)
    mixed = (letters + (places << np.uint64(21))) * _MULTIPLIER
    return np.add.reduceat((mixed >> np.uint64(29) ^ mixed) * _MULTIPLIER, starts)


def _letters(texts: pl.Series) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    """All code points end to end, and each text's length."""
    joined = texts.str.join("").item().encode("utf-32-le")
    lengths = texts.str.len_chars().to_numpy().astype(np.int64)
    return np.frombuffer(joined, np.uint32).astype(np.uint64), lengths
