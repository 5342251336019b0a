"""Hashed character n-grams, words and pairs of words, for a whole column of names at once."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

BITS = 21
BUCKETS = 1 << BITS
FIRST_WORD_BUCKET = BUCKETS // 2  # n-grams lie below it

_MAX_LETTERS = 300
_LONGEST_NGRAM = 5
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

Hashes = NDArray[np.uint64]
Indices = NDArray[np.int64]


def hash_terms(names: pl.Series) -> tuple[Indices, Indices]:
    """The distinct (row, bucket) pairs, ordered by row."""
    names = names.str.slice(0, _MAX_LETTERS)
    letters, lengths = _letters(" " + names + " ")
    ngrams = _runs(letters, lengths, _LONGEST_NGRAM)[1:]
    words = ("^ " + names + " $").str.split(" ")
    hashes = hash_texts(words.explode(empty_as_null=False))
    phrases = _runs(hashes, words.list.len().to_numpy(), 2)
    keys = np.sort(np.concatenate(ngrams + [keys + FIRST_WORD_BUCKET for keys in phrases]))
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return keys >> BITS, keys & (BUCKETS - 1)


def hash_texts(texts: pl.Series) -> Hashes:
    """Unlike a library's hash, this stays the same in every release, so a model may store it."""
    letters, lengths = _letters(texts + " ")
    starts = np.cumsum(lengths) - lengths
    places = (np.arange(len(letters)) - np.repeat(starts, lengths)).astype(np.uint64)
    return np.add.reduceat(mix_bits((letters + (places << np.uint64(21))) * _MULTIPLIER), starts)


def _runs(symbols: Hashes, lengths: np.ndarray, longest: int) -> list[Indices]:
    """For each size from one up, a key of row and bucket for every run of that many symbols."""
    rows = np.repeat(np.arange(len(lengths)), lengths)
    keys, hashes = [], np.zeros_like(symbols)
    for last in range(longest):
        hashes = mix_bits(mix_bits(hashes[: len(symbols[last:])]) + symbols[last:] * _MULTIPLIER)
        first_rows = rows[: len(hashes)]
        buckets = (hashes >> np.uint64(65 - BITS)).astype(np.int64)
        keys.append((first_rows << BITS | buckets)[first_rows == rows[last:]])
    return keys


def mix_bits(values: Hashes) -> Hashes:
    return (values ^ values >> np.uint64(29)) * _MULTIPLIER


def _letters(texts: pl.Series) -> tuple[Hashes, Indices]:
    """All code points end to end, and each text's length."""
    joined = texts.str.join("").item().encode("utf-32-le")
    lengths = texts.str.len_chars().to_numpy().astype(np.int64)
    return np.frombuffer(joined, np.uint32).astype(np.uint64), lengths
