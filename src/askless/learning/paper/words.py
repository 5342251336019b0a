"""Text as the paper's networks see it: a bag of lower-case words."""

import polars as pl


def words_of(texts: pl.Series) -> pl.Series:
    """Each text's words, joined by single spaces. Digits and punctuation only separate them."""
    letters = texts.fill_null("").str.normalize("NFKC").str.to_lowercase()
    return letters.str.replace_all(r"[^\p{L}\p{M}]+", " ").str.strip_chars()


def count_words(lines: pl.Series) -> pl.DataFrame:
    """`word` and `count` for lines from `words_of`, commonest first."""
    words = lines.filter(lines != "").str.split(" ").explode().alias("word")
    return words.value_counts().sort("count", "word", descending=[True, False])


def word_ids(lines: pl.Series, vocabulary: pl.Series) -> pl.Series:
    """Each line as a list of places in the vocabulary, without the words that it lacks."""
    place = pl.element().cast(pl.Enum(vocabulary), strict=False).to_physical().cast(pl.Int64)
    return lines.str.split(" ").list.eval(place).list.drop_nulls()
