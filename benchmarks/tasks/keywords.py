"""A simulated rule system: keywords induced from labelled rows, so its errors are systematic."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Keywords:
    table: pl.DataFrame  # `word` and `rule`, the most reliable first
    catch_all: str | None  # for a text with no keyword; without one, it abstains

    @classmethod
    def induce(cls, rows: pl.DataFrame, *, catch_all: bool = True) -> "Keywords":
        """From `text` and `label`. Every word is a keyword of the class that it mostly has."""
        words = _words(rows["text"])
        counts = words.group_by("word", rule=rows["label"].gather(words["row"])).len()
        # Smoothed, so that a word seen once does not outrank one seen a hundred times.
        purity = pl.col("len") / (pl.sum("len").over("word") + 1)
        ranked = counts.sort(purity, "word", "rule", descending=[True, False, False])
        table = ranked.unique("word", keep="first", maintain_order=True).select("word", "rule")
        return cls(table, rows["label"].mode().sort()[0] if catch_all else None)

    def label(self, texts: pl.Series) -> pl.Series:
        """The class of each text's most reliable keyword."""
        found = _words(texts).join(self.table.with_row_index("rank"), on="word")
        best = found.sort("rank").unique("row", keep="first")
        labels = pl.repeat(self.catch_all, len(texts), dtype=pl.String, eager=True)
        return labels.scatter(best["row"], best["rule"]) if len(best) else labels


def _words(texts: pl.Series) -> pl.DataFrame:
    words = texts.str.to_lowercase().str.extract_all(r"\p{L}{3,}").list.unique(maintain_order=True)
    return words.to_frame("word").with_row_index("row").explode("word").drop_nulls()
