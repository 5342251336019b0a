"""Which further columns a model may learn from, and which would be worth it."""

import polars as pl

from askless.files import vocabulary
from askless.files.dates import could_be_dates
from askless.files.options import FieldKind, Layout
from askless.files.vocabulary import named, word_key

_MANY = 20  # More different values than a small file's codes would have.


def is_the_holders(name: str) -> bool:
    return word_key(name) in vocabulary.HOLDER + vocabulary.HOLDER_NAME + vocabulary.ACCOUNT


def kind_of(cells: pl.Series) -> FieldKind:
    """Phrases that seldom repeat are a text. Anything else is a code."""
    cells = cells.drop_nulls()
    phrases = cells.str.contains(r"\p{L}{2}.* .*\p{L}{2}").sum() * 2 > len(cells)
    return "text" if phrases and cells.n_unique() > max(_MANY, len(cells) / 4) else "code"


def candidates(head: pl.DataFrame, layout: Layout, taken: list[str]) -> list[str]:
    """Unused columns of words or of codes that repeat, other than the holder's and labels."""
    unfit = vocabulary.CATEGORY + vocabulary.STATUS + vocabulary.BALANCE + vocabulary.SOMEBODY
    barred = {*taken, *layout.features, *named(head.columns, unfit)}

    def worth(cells: pl.Series) -> bool:
        if not 1 < cells.n_unique() <= len(cells) * 0.8 and kind_of(cells) == "code":
            return False
        figures = cells.str.contains(r"^[-+]?[0-9.,' ]*[0-9][.,][0-9]{1,2}$")
        return not (figures | could_be_dates(cells)).sum() * 2 > len(cells)

    free = (c for c in head if c.name not in barred and not is_the_holders(c.name))
    return [cells.name for cells in free if worth(cells.drop_nulls())]
