"""Confirmed rule errors as a keyword table.

A pattern is its texts' words without their numbers, so it need not occur in any of them. A keyword
is cut from the texts themselves, and kept only if no row that it matches has another label, or a
doubtful one.
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby

import polars as pl

from askless.domain.groups import normalise
from askless.learning import cycle
from askless.learning.method import Model, Pool
from askless.learning.rule_errors import VERY_LIKELY, find_rule_errors
from askless.learning.snapshot import Snapshot
from askless.sources.matching import fold, match_keywords
from askless.sources.specs import MAX_KEYWORDS, MAX_REGEXES

_SHORTEST_KEYWORD = 5  # A shorter one is too often part of another word.
_LONGEST_SPAN, _MOST_SPANS = 150, 4  # so that a regex stays within what a rule system takes
_DOUBTFUL = -1  # in place of a class id
_TOKEN = re.compile(r"[^\W_]+(?:['’`´][^\W_]+)*")
_LETTERS = re.compile(r"[^\W\d_]+|\d+")
_CANDIDATES = {"place": pl.UInt32, "keyword": pl.String, "regex": pl.Boolean, "probe": pl.String}


def find_rule_fixes(model: Model, pool: Pool, snapshot: Snapshot) -> tuple[pl.DataFrame, int]:
    """`keywords_for` the confirmed errors, and how many of those got none."""
    errors = find_rule_errors(model, pool, snapshot).filter("confirmed")
    groups = pool.index.named(errors["item"]).select("item", "group")
    wanted = errors.join(groups, "item", maintain_order="left").select("group", "class_id")
    wanted = wanted.unique(maintain_order=True)
    labels = cycle.label(model, pool, snapshot).select("class_id", "confidence")
    # A guess about another merchant must not vouch for a keyword that catches it too.
    is_known = pl.col("group").is_in(wanted["group"].implode()) | (
        pl.col("confidence") >= VERY_LIKELY
    )
    rows = pool.index.rows.select("group", "text").hstack(labels)
    rows = rows.with_columns(pl.when(is_known).then("class_id").otherwise(_DOUBTFUL))
    texts = rows.group_by("group", "text", "class_id").agg(rows=pl.len())
    table = keywords_for(wanted, texts)
    own = texts.join(wanted, wanted.columns, "semi")
    served = own.filter(_winners(own["text"], table).is_not_null())
    return table, wanted.height - served.n_unique(wanted.columns)


def keywords_for(wanted: pl.DataFrame, texts: pl.DataFrame) -> pl.DataFrame:
    """`keyword`, `regex`, `class_id`, how many `rows` it decides, and an `example`.

    `texts` has each `text` of the pool, with its `group`, its label's `class_id`, and its `rows`.
    `wanted` has the `group` and `class_id` of each fix, the weightiest first.
    """
    own = wanted.join(texts.sort("text"), wanted.columns, maintain_order="left_right")
    spans = list(map(_spans, own["text"], normalise(own["text"])))
    own = own.with_columns(spans=pl.Series(spans, dtype=pl.List(pl.String)))
    own = own.unique(["spans", "class_id"], keep="first", maintain_order=True)
    own = own.select("class_id", "spans", example="text").with_row_index("place")
    ideas = [(n, *idea) for n, spans in enumerate(own["spans"]) for idea in _ideas(list(spans))]
    candidates = pl.DataFrame(ideas, _CANDIDATES, orient="row")
    candidates = candidates.join(own.drop("spans"), "place", maintain_order="left")
    candidates = candidates.with_columns(probe=fold(pl.col("probe"))).with_row_index("candidate")

    regex = pl.col("regex")
    table = (
        _clean(candidates, texts.drop_nulls("class_id"))
        .unique("place", keep="first", maintain_order=True)
        .filter(fold(pl.col("keyword")).is_first_distinct())
        .filter(~regex | (regex.cum_sum() <= MAX_REGEXES))
        .head(MAX_KEYWORDS)
        .select("keyword", "regex", "class_id", "example")
    )
    won = texts.select("rows", keyword=_winners(texts["text"], table)).group_by("keyword").sum()
    return table.join(won, "keyword", maintain_order="left")


def _spans(text: str, name: str) -> list[str]:
    """The stretches of a text between its numbers, dates and references."""
    words = set(name.split())

    def is_kept(token: re.Match[str]) -> bool:
        return re.sub("['’`´]", "", unicodedata.normalize("NFKC", token[0]).lower()) in words

    tokens = [
        part
        for token in _TOKEN.finditer(text)
        for part in ([token] if is_kept(token) else _LETTERS.finditer(text, *token.span()))
    ]
    runs = (list(run) for kept, run in groupby(tokens, is_kept) if kept)
    spans = [text[run[0].start() : run[-1].end()] for run in runs] or [text]
    return [" ".join(span[:_LONGEST_SPAN].split()) for span in spans[:_MOST_SPANS] if span.strip()]


def _ideas(spans: list[str]) -> Iterator[tuple[str, bool, str]]:
    """Keywords, the plainest first; whether each is a regex; and a span that its matches hold."""
    if not spans:
        return
    longest = max(spans, key=len)
    for span in dict.fromkeys((spans[0], longest)):
        if len(span) >= _SHORTEST_KEYWORD:
            yield span, False, span
    parts = [
        re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", span).replace(" ", r"\s+") for span in spans
    ]
    yield r"(^|\P{L})" + ".*".join(parts) + r"(\P{L}|$)", True, longest
    yield r"^\P{L}*" + r"\P{L}*".join(parts) + r"\P{L}*$", True, longest


def _clean(candidates: pl.DataFrame, texts: pl.DataFrame) -> pl.DataFrame:
    """The candidates that match their own example, and no text with another label."""
    if candidates.is_empty():
        return candidates
    probes = candidates["probe"].unique().to_list()
    probe = fold(pl.col("text")).str.extract_many(probes, overlapping=True).list.unique()
    holders = texts.select("text", other="class_id", probe=probe)
    holders = holders.filter(pl.col("probe").list.len() > 0).explode("probe")
    at_odds = pl.col("other") != pl.col("class_id")

    plain = candidates.filter(~pl.col("regex"))
    caught = plain.join(holders.unique(["probe", "other"]), "probe").filter(at_odds)
    plain = plain.join(caught, "candidate", "anti")

    def matches(column: str) -> pl.Expr:
        return pl.col(column).str.contains("(?i)" + pl.col("keyword"))

    regexes = candidates.filter("regex").join(plain, "place", "anti").filter(matches("example"))
    pairs = regexes.join(holders, "probe").filter(at_odds).sort("candidate")
    regexes = regexes.join(pairs.filter(matches("text")), "candidate", "anti")
    return pl.concat([plain, regexes]).sort("candidate")


def _winners(texts: pl.Series, table: pl.DataFrame) -> pl.Series:
    """The keyword that decides each text, as a rule system with this table finds it."""
    if table.is_empty():
        return texts.clear(len(texts))
    return match_keywords(texts, table.select("regex", pattern="keyword", label="keyword"))
