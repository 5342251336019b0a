"""Groups: items whose text is the same once references and store numbers are set aside."""

import re
from functools import reduce
from hashlib import blake2b

import numpy as np
import polars as pl
from numpy.typing import NDArray

from askless.domain import sepa
from askless.domain.frames import places_of

NORMALISER_VERSION = 1
LONG_NUMBER = re.compile("[0-9]{2,}")  # Its digits count only in a name that keeps them.

_REFERENCE_TAGS = sepa.REFERENCE_TAGS.lower()
_REFERENCE_LABELS = (
    r"(?:mandats|kunden|end-to-end-)?ref(?:erenz|erence)?\.?|mandat|gl(?:ä|ae)ubiger-? ?id|"
    r"kenmerk|machtiging"
)
_TEXT_TAGS = f"{sepa.TEXT_TAGS.lower()}|purp"
_MONTHS = (
    "january|february|march|april|june|july|august|september|october|november|december|"
    "januar|jänner|jaenner|februar|märz|maerz|mai|juni|juli|oktober|dezember|"
    "januari|februari|maart|mei|augustus|"
    "janvier|f[ée]vrier|avril|juin|juillet|ao[uû]t|septembre|octobre|novembre|d[ée]cembre|"
    "enero|febrero|marzo|abril|junio|julio|agosto|septiembre|octubre|noviembre|diciembre|"
    "gennaio|febbraio|aprile|maggio|giugno|luglio|settembre|ottobre|dicembre|"
    "janeiro|fevereiro|março|maio|junho|julho|setembro|outubro|novembro|dezembro"
)
# These are also words and names, so they count as months only beside a number or at the end.
_SHORT_MONTHS = "jan|feb|mar|mär|mrz|mars|apr|may|mayo|jun|jul|aug|sept?|o[ck]t|nov|de[cz]"

# Words end up between spaces of their own, so that neighbouring matches need not share one,
# and numbers and references become "#" until the months beside them have been found.
_REWRITES = (
    (r"['’`´]", ""),
    (rf"((?:{_REFERENCE_TAGS}|{_TEXT_TAGS})\+)", " $1"),  # banks run the fields together
    (rf" (?:{_REFERENCE_TAGS})[+:] ?\S*| (?:{_TEXT_TAGS})[+:]", " "),
    (rf" (?:{_REFERENCE_LABELS}): ?\S*|/(?:{_REFERENCE_TAGS}|marf|csid)/[^/]*|notprovided", " "),
    (r"[^\p{L}\p{M}\p{N}]+", "  "),
    (r"([^ -~])([0-9]+)|([0-9]+)([^ -~])", "$1  $2$3  $4"),  # references are plain ASCII
    (r"(\p{L}{5}| \p{L}{3,4})(\p{N}+ )|(\p{L}{5})(\p{N})", "$1$3  $2$4"),  # shell0123
    (r"( \p{N}+)(\p{L}{3,4} )|(\p{N})(\p{L}{5})", "$1$3  $2$4"),  # 0123shell
    (r" (?:\p{N}+|\S{2,}\p{N}\S*|\S\p{N}\S+|\p{N}\S{2,}) ", " # "),  # but not o2 or 3m
    (rf" (?:{_MONTHS}) ", ""),
    (rf"# +(?:{_SHORT_MONTHS}) | (?:{_SHORT_MONTHS}) +(?:#|$)", " "),
    (r"[# ]+", " "),
)
_WORDS = reduce(
    lambda words, rewrite: words.str.replace_all(*rewrite), _REWRITES, " " + pl.col("shape") + " "
).str.strip_chars()


def normalise(texts: pl.Series) -> pl.Series:
    """The words of each text. One with too few letters to go by keeps its digits and marks."""
    plain = texts.fill_null("")
    if len(odd := (plain.str.len_bytes() > plain.str.len_chars()).arg_true()):
        plain = plain.scatter(odd, plain.gather(odd).str.normalize("NFKC"))
    plain = plain.str.to_lowercase()
    # The rewrites are blind to a long number's digits, so texts of one shape share their work.
    shapes = plain.str.replace_all(LONG_NUMBER.pattern, "00").alias("shape")
    distinct = shapes.unique()
    names = distinct.to_frame().select(name=_WORDS)["name"].gather(places_of(shapes, distinct))
    if len(short := (names.str.len_chars() < 2).arg_true()):
        names.scatter(short, plain.gather(short).str.replace_all(r"\s+", " ").str.strip_chars())
    return names


def with_groups(rows: pl.DataFrame, *, named: bool = False) -> pl.DataFrame:
    """Add `group` (UInt64) to rows that have `text` and `amount`; if `named`, also the `name`."""
    texts = rows["text"].fill_null("")
    distinct = texts.unique()
    names = normalise(distinct)
    kinds = names.unique()
    # A group is a name and a sign.
    keys = places_of(names, kinds).to_numpy()[places_of(texts, distinct).to_numpy()]
    keys = 2 * keys.astype(np.int64) + rows.select(_negative()).to_series().to_numpy()
    used = np.flatnonzero(np.bincount(keys))
    ids = np.zeros(2 * len(kinds), np.uint64)
    ids[used] = _group_ids(kinds.gather(used // 2), used % 2)
    added = [pl.Series("group", ids[keys])]
    return rows.with_columns([*added, kinds.gather(keys // 2).alias("name")] if named else added)


def summarise_groups(items: pl.LazyFrame) -> pl.DataFrame:
    """One line for each group, heaviest first: `rows`, and the columns of `describe_groups`."""
    firsts = items.group_by("group").agg(pl.col("text", "amount").first(), rows=pl.len())
    groups = firsts.sort("rows", "group", descending=[True, False]).collect()
    return describe_groups(groups).insert_column(1, groups["rows"])


def describe_groups(firsts: pl.DataFrame) -> pl.DataFrame:
    """From a row of each group: `group`, `text`, `name` (normalised) and `negative` (the sign)."""
    name = firsts["name"] if "name" in firsts else normalise(firsts["text"])
    return firsts.select("group", "text", name=name, negative=_negative())


def _negative() -> pl.Expr:
    return (pl.col("amount").cast(pl.Float64) < 0).fill_null(False)


def _group_ids(names: pl.Series, negative: NDArray[np.int64]) -> NDArray[np.uint64]:
    signed = zip(negative.tolist(), names.to_list(), strict=True)
    keys = (f"{NORMALISER_VERSION}{'+-'[sign]}{name}".encode() for sign, name in signed)
    digests = b"".join([blake2b(key, digest_size=8).digest() for key in keys])
    return np.frombuffer(digests, ">u8").astype(np.uint64)
