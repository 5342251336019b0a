"""A kernel for each field of a row: the cosine of the hashed terms that its value consists of.

    group     the group itself
    wording   within a group, the exact text and its words, with the digits that grouping drops
    amount    two overlapping bins of log |amount|, alone and within the group
    code:...  the value, and a short one's first two and three characters, which name its family
    text:...  its character n-grams and words

A missing value has no terms. These kernels are linear, so a fitted function is a table of terms.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

from askless.domain.frames import places_of
from askless.learning.default.space import Reader
from askless.learning.default.tensors import array, floats
from askless.learning.default.terms import Hashes, hash_texts, mix_bits

OWN_FIELDS = ("wording", "group", "amount")
HALF = 0.5**0.5  # the weight of each of two terms
# Of a hash, 24 bits are kept: enough to tell values apart, too few to find an account number by.
_DROPPED_BITS = np.uint64(40)
_SHORT_CODE = 6  # characters


@dataclass(frozen=True)
class Terms:
    """The entries of a sparse matrix, rows x terms."""

    rows: int
    row: NDArray[np.integer]
    key: Hashes
    weight: NDArray[np.floating]

    @classmethod
    def joined(cls, parts: Iterable["Terms"]) -> "Terms":
        rows, *entries = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(rows[0], *map(np.concatenate, entries))

    def scaled(self, factor: float) -> "Terms":
        return Terms(self.rows, self.row, self.key, self.weight * factor)

    def over(self, keys: Hashes) -> csr_array:
        """The matrix with a column for each of the sorted keys. Other terms are dropped."""
        places = np.searchsorted(keys, self.key)
        found = np.append(keys, np.uint64(0))[places] == self.key
        entries = self.weight[found].astype(np.float32), (self.row[found], places[found])
        return csr_array(entries, shape=(self.rows, len(keys)))


@dataclass(frozen=True)
class Table:
    """A linear function of the terms."""

    keys: Hashes  # sorted
    values: NDArray[np.float32]  # keys x outputs

    @classmethod
    def of(cls, *parts: tuple[Terms, Tensor]) -> "Table":
        """The sum of the functions sum_i kernel(x, row i) duals_i."""
        keys = np.unique(np.concatenate([terms.key for terms, _ in parts]))
        return cls(keys, np.sum([terms.over(keys).T @ array(duals) for terms, duals in parts], 0))

    def at(self, rows: pl.DataFrame, weights: Mapping[str, float], reader: Reader) -> Tensor:
        """The part of the function that these fields make up."""
        total = np.zeros((len(rows), self.values.shape[1]), np.float32)
        if own := {name: weights[name] for name in OWN_FIELDS if name in weights}:
            total += weighted_terms(rows, own, reader).over(self.keys) @ self.values
        for name in (name for name in weights if name not in OWN_FIELDS):
            distinct = rows[name].fill_null("").unique()
            terms = weighted_terms(distinct.to_frame(), {name: weights[name]}, reader)
            places = places_of(rows[name].fill_null(""), distinct).to_numpy()
            total += (terms.over(self.keys) @ self.values)[places]
        return floats(total)


def weighted_terms(rows: pl.DataFrame, weights: Mapping[str, float], reader: Reader) -> Terms:
    """Terms whose inner product is the weighted sum of the fields' kernels."""
    return Terms.joined(terms_of(rows, name, reader).scaled(w**0.5) for name, w in weights.items())


def terms_of(rows: pl.DataFrame, field: str, reader: Reader) -> Terms:
    """`rows` have `group`, `text`, the `magnitude` of the amount, and a column's field by name."""
    if field == "group":
        return one_term(rows, field)
    if field == "wording" and not rows["text"].count():
        return Terms(len(rows), np.zeros(0, np.int64), np.zeros(0, np.uint64), np.zeros(0))
    if field == "wording":
        return Terms.joined([one_term(rows, "text", exact_texts(rows["text"])), _words(rows)])
    if field == "amount":
        bins = {"bin": rows["magnitude"] // 2, "shifted bin": (rows["magnitude"] + 1) // 2}
        return Terms.joined(
            one_term(rows, name, values, in_group=in_group).scaled(HALF)
            for name, values in bins.items()
            for in_group in (False, True)
        )
    values = rows[field].replace("", None)
    if field.startswith("code:"):
        return Terms.joined(_code(rows, field, values, length) for length in (0, 2, 3))
    matrix = reader.terms(values.drop_nulls()).tocoo()
    row = values.is_not_null().arg_true().to_numpy()[matrix.row]
    return Terms(len(rows), row, _salt(field) ^ matrix.col.astype(np.uint64), HALF * matrix.data)


def one_term(
    rows: pl.DataFrame, name: str, values: pl.Series | None = None, *, in_group: bool = True
) -> Terms:
    """A term for each row that has one of these whole numbers; with no numbers, for its group."""
    if values is None:
        return one_term(rows, name, pl.Series(np.zeros(len(rows), np.uint32))).scaled(1 / HALF)
    row = np.flatnonzero(values.is_not_null().to_numpy())
    numbers = values.drop_nulls() if values.has_nulls() else values
    key = _salt(name) ^ numbers.to_numpy().astype(np.uint64)
    if in_group:
        key ^= mix_bits(rows["group"].to_numpy()[row])
    return Terms(len(rows), row, key, np.full(len(row), HALF, np.float32))


def exact_texts(texts: pl.Series) -> pl.Series:
    """Stands for each text, without holding it."""
    distinct = texts.drop_nulls().unique()
    return shortened(hash_texts(distinct)).gather(places_of(texts, distinct))


def shortened(hashes: Hashes) -> pl.Series:
    return pl.Series("exact", hashes >> _DROPPED_BITS, pl.UInt32)


def magnitudes(amounts: pl.Expr) -> pl.Expr:
    """log(1 + |amount|), in half steps."""
    steps = 2 * amounts.cast(pl.Float64).abs().log1p().clip(0, 30)
    return steps.fill_nan(None).floor().cast(pl.UInt8).alias("magnitude")


def magnitude(amount: float) -> int:
    """`magnitudes`, for one amount and in a hundredth of the time."""
    return int(2 * min(math.log1p(abs(amount)), 30))


def _code(rows: pl.DataFrame, field: str, values: pl.Series, length: int) -> Terms:
    """The whole value, or its start. That of a long code would help to find an account number."""
    if not length:
        return one_term(rows, field, exact_texts(values), in_group=False)
    starts = values.str.head(length).zip_with(values.str.len_chars() <= _SHORT_CODE, values)
    return one_term(rows, f"{field}:{length}", exact_texts(starts), in_group=False).scaled(HALF)


def _words(rows: pl.DataFrame) -> Terms:
    words = pl.col("text").str.to_lowercase().str.extract_all(r"[\p{L}\p{N}]+").list.head(64)
    table = rows.with_row_index("row").select("row", "group", word=words.list.unique().list.sort())
    table = table.with_columns(count=pl.col("word").list.len()).filter(pl.col("count") > 0)
    table = table.explode("word", empty_as_null=False)
    terms = one_term(table, "word", exact_texts(table["word"]))
    weight = terms.weight / np.sqrt(table["count"].to_numpy())
    return Terms(len(rows), table["row"].to_numpy(), terms.key, weight)


def _salt(name: str) -> np.uint64:
    return np.uint64(int.from_bytes(blake2b(name.encode(), digest_size=8).digest()))
