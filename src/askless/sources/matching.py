"""Finds the keyword that speaks for each text, in time linear in the text."""

import polars as pl


def match_keywords(texts: pl.Series, table: pl.DataFrame) -> pl.Series:
    """The `label` of the winning line of `table` (pattern, label, regex), or null if none matches.

    The first line that matches wins. A keyword that contains an earlier one ("city gas station"
    after "gas") could then never win, so it takes that one's place, just ahead of it.
    """
    table = _by_priority(table)
    distinct = texts.unique().alias("text").to_frame()
    plain = table.filter(~pl.col("regex"))
    found = distinct.with_columns(rank=_best(fold(pl.col("text")), plain["folded"], plain["rank"]))
    for pattern, rank in table.filter("regex").select("pattern", "rank").iter_rows():
        hit = pl.when(_matches_regex(pl.col("text"), pattern)).then(pl.lit(rank, pl.UInt32))
        found = found.with_columns(rank=pl.min_horizontal("rank", hit))
    labels = table["label"].gather(found["rank"])
    return texts.replace_strict(found["text"], labels, default=None, return_dtype=pl.String)


def is_usable_regex(pattern: str) -> bool:
    try:
        pl.select(_matches_regex(pl.lit("text"), pattern))
    except pl.exceptions.ComputeError:
        return False
    return True


def _matches_regex(text: pl.Expr, pattern: str) -> pl.Expr:
    return text.str.contains(f"(?i){pattern}")


def _by_priority(table: pl.DataFrame) -> pl.DataFrame:
    table = table.with_row_index("line").with_columns(folded=fold(pl.col("pattern")))
    plain = table.filter(~pl.col("regex"))
    first_inside = _best(pl.col("folded"), plain["folded"], plain["line"])
    place = pl.when("regex").then("line").otherwise(first_inside)
    shortness = -pl.col("folded").str.len_chars().cast(pl.Int64)
    return table.sort(place, shortness, "line").with_row_index("rank")


def _best(text: pl.Expr, keywords: pl.Series, ranks: pl.Series) -> pl.Expr:
    """The lowest rank among the keywords that occur in the text."""
    if keywords.is_empty():
        return pl.lit(None, pl.UInt32)
    lowest = pl.DataFrame({"keyword": keywords, "rank": ranks}).group_by("keyword").min()
    rank = pl.element().replace_strict(lowest["keyword"], lowest["rank"], return_dtype=pl.UInt32)
    found = text.str.extract_many(lowest["keyword"].to_list(), overlapping=True)
    return found.list.eval(rank).list.min()


def fold(text: pl.Expr) -> pl.Expr:
    """Sets aside case, spacing and the way in which accents are stored."""
    # Upper case, because it turns ß into SS, as banks' own capitals do.
    return text.str.normalize("NFKC").str.to_uppercase().str.replace_all(r"\s{2,}|[^\S ]", " ")
