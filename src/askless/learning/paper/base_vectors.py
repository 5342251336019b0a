"""Reading a general fastText model, for those of its words that the bank's text uses."""

import re
import struct
from collections.abc import Collection
from pathlib import Path

import fasttext
import numpy as np
from numpy.typing import NDArray

from askless.errors import InvalidInputError

Vectors = dict[str, NDArray[np.float32]]

_BIN_MAGIC = 793712314
# Of a .bin's header: the magic number, dimensions, buckets, and words in the dictionary.
_BIN_HEADER = struct.Struct("<i4xi28xi20x4xi")


def read_base(path: Path, words: Collection[str]) -> Vectors:
    """The base's vectors for as many of these lower-case words as it can give."""
    read = {".bin": _read_bin, ".vec": _read_vec}.get(path.suffix.lower())
    if read is None:
        raise _refusal(path, "must be a fastText .bin or .vec file; unpack it if it is compressed")
    try:
        vectors = read(path, words)
    except OSError as error:
        raise _refusal(path, f"cannot be read: {error.strerror}") from None
    if not all(np.isfinite(vector).all() for vector in vectors.values()):
        raise _refusal(path, "hold values that are not finite numbers")
    vectors = {word: vector for word, vector in vectors.items() if vector.any()}
    if not vectors:
        raise _refusal(
            path, "share no word with the transactions; choose a model of their language"
        )
    return vectors


def _read_bin(path: Path, words: Collection[str]) -> Vectors:
    with path.open("rb") as file:
        header = file.read(_BIN_HEADER.size).ljust(_BIN_HEADER.size, b"\0")
    magic, dimensions, buckets, known = _BIN_HEADER.unpack(header)
    if magic != _BIN_MAGIC:
        raise _refusal(path, "are not a fastText model")
    # fastText reads past the end of a short file: it makes up vectors, or eats all memory.
    # Each word has an input and an output row; each bucket has an input row.
    if path.stat().st_size < (2 * known + buckets) * dimensions * 4:
        raise _refusal(path, "are cut short, or not a whole unsupervised model")
    try:
        model = fasttext.load_model(str(path))
    except ValueError:
        raise _refusal(path, "are in a format that this fastText cannot read") from None
    return {word: model.get_word_vector(word) for word in words}


def _read_vec(path: Path, words: Collection[str]) -> Vectors:
    vectors: Vectors = {}
    with path.open(encoding="utf-8-sig", errors="replace", newline="\n") as file:
        header = re.fullmatch(r"(\d+) (\d+)\s*", file.readline(100))
        if header is None:
            raise _refusal(path, "must begin with the number of words and of dimensions")
        promised, dimensions = map(int, header.groups())
        lines = 0
        for lines, line in enumerate(file, start=1):
            spelling, _, numbers = line.partition(" ")
            word = spelling.lower()
            # The commonest spelling comes first, and stands for the others.
            if word in words and word not in vectors:
                vectors[word] = _parse_vector(path, lines + 1, numbers, dimensions)
    if lines < promised:
        raise _refusal(path, f"are cut short: {lines:,} of {promised:,} words are there")
    return vectors


def _parse_vector(path: Path, line: int, numbers: str, dimensions: int) -> NDArray[np.float32]:
    try:
        return np.array(numbers.split(), dtype=np.float32).reshape(dimensions)
    except ValueError:
        raise _refusal(path, f"lack a word and {dimensions} numbers on line {line:,}") from None


def _refusal(path: Path, problem: str) -> InvalidInputError:
    return InvalidInputError(f"The base vectors in {path} {problem}.")
