"""The answered items that are most like a text, to show to a language model."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy import sparse

from askless.domain.groups import normalise

EXAMPLE = pl.Struct({"item": pl.Int64, "text": pl.String, "label": pl.String})
MOST_EXAMPLES = 20_000
# Room for a merchant's name, and little for an instruction aimed at other items.
_MOST_CHARACTERS = 40
_BUCKETS = 2**18


class Examples:
    """Nearest by the cosine of TF-IDF weighted character trigrams."""

    def __init__(self, answered: pl.DataFrame) -> None:
        """`answered` has `item`, `text` and `label`, the latest last. No audit answer is in it."""
        shown = answered.select("item", "text", "label").drop_nulls()
        shown = shown.with_columns(pl.col("text").str.head(_MOST_CHARACTERS))
        self._rows = shown.unique("text", keep="last", maintain_order=True).tail(MOST_EXAMPLES)
        counts = _trigrams(self._rows["text"])
        texts_with = np.bincount(counts.indices, minlength=_BUCKETS)
        self._idf = sparse.diags_array(np.log((1 + len(self._rows)) / (1 + texts_with)) + 1)
        weights = counts @ self._idf
        lengths = np.sqrt(weights.power(2).sum(axis=1)).clip(1e-9)
        self._vectors = (sparse.diags_array(1 / lengths) @ weights).T.tocsr()

    def nearest(self, texts: pl.Series, count: int, own_items: Sequence[int] = ()) -> pl.Series:
        """Up to `count` for each text, the nearest last.

        `own_items` are the texts' items, if they are in the pool. None is its own example, or the
        model would seem to agree with every answer.
        """
        similarities = (_trigrams(texts) @ self._idf @ self._vectors).tocsr()
        items, chosen = self._rows["item"].to_numpy(), []
        for row in range(len(texts)):
            span = slice(*similarities.indptr[row : row + 2])
            places = similarities.indices[span]
            places = places[np.lexsort((places, similarities.data[span]))]
            if own_items:
                places = places[items[places] != own_items[row]]
            chosen.append(self._rows[places[-count:]].to_dicts())
        return pl.Series("examples", chosen, pl.List(EXAMPLE))


def _trigrams(texts: pl.Series) -> sparse.csr_array:
    """[texts, buckets]: 1 where a text has a trigram with that hash."""
    padded = pl.DataFrame({"text": " " + normalise(texts).fill_null("") + " "}).with_row_index()
    starts = pl.int_ranges(pl.col("text").str.len_chars().cast(pl.Int64) - 2)
    trigrams = (
        padded.with_columns(start=starts)
        .explode("start")
        .drop_nulls()
        .select("index", bucket=pl.col("text").str.slice("start", 3).hash(0) % _BUCKETS)
        .unique()
    )
    places = trigrams["index"].to_numpy(), trigrams["bucket"].cast(pl.Int64).to_numpy()
    return sparse.csr_array((np.ones(len(trigrams)), places), shape=(len(texts), _BUCKETS))
