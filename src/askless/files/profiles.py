"""What a column holds, judged by its first rows, whatever it is called."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from askless.files import vocabulary
from askless.files.amounts import MINUS_SIGNS, likely_amounts
from askless.files.dates import could_be_dates
from askless.files.options import FieldKind

_FEW = 20  # No more different values than this are codes, however short the file.
_WORD = r"(?:^|[^\p{L}0-9])\p{L}{2,}(?:[^\p{L}0-9]|$)|[\p{L}--\p{Latin}]{2}|\p{L}{7}"
_CURRENCY_OR_BIC = "^(?:[A-Z]{2,3}|[a-z]{2}|[A-Z]{6}[A-Z0-9]{2}(?:[A-Z0-9]{3})?)$"
_ANY_MONTH = r"^[0-9]{1,2}[-. ]+\p{L}{3,12}[-. ]+(?:19|20)[0-9]{2}$"
_CODE = r"^(?:[A-Z]{2}[0-9]{2}[A-Z0-9 ]+|\S*(?:[0-9]{5}|@)\S*)$"


@dataclass(frozen=True, eq=False)
class Column:
    """`cells` are trimmed text, with null for an empty one."""

    cells: pl.Series

    @property
    def name(self) -> str:
        return self.cells.name

    @property
    def key(self) -> str:
        return vocabulary.word_key(self.name)

    @cached_property
    def filled(self) -> pl.Series:
        return self.cells.filter(~self.cells.str.to_lowercase().is_in(vocabulary.NOTHING))

    @cached_property
    def distinct(self) -> int:
        return self.filled.n_unique()

    @property
    def variety(self) -> float:
        return self.distinct / max(len(self.filled), 1)

    @property
    def constant(self) -> bool:
        return self.distinct == 1 and len(self.filled) == len(self.cells) > 1

    def mostly(self, pattern: str) -> bool:
        return self._most(self.filled.str.contains(pattern))

    @cached_property
    def dates(self) -> bool:
        if not self.mostly(r"\d.{2,}\d"):
            return False
        return self.mostly(_ANY_MONTH) or self._most(could_be_dates(self.filled))

    @cached_property
    def numbers(self) -> np.ndarray:
        """Zero where a cell is no number."""
        return likely_amounts(self.cells).fill_null(0).to_numpy()

    @property
    def signed(self) -> bool:
        return bool((self.numbers < 0).any())

    @cached_property
    def figures(self) -> bool:
        short = self.mostly(r"^\D{0,8}\d(?:(?:E[-+]|\D)?\d){0,18}\D{0,8}$")
        if not short or self.dates or self.mostly(r"^\p{L}+-?[0-9]+$"):
            return False
        return self._most(likely_amounts(self.filled).is_not_null())

    @cached_property
    def money(self) -> bool:
        """Figures with a sign, cents or a currency. Whole numbers alone are more often ids."""
        marked = rf"\d[.,٫]\d|^[-{MINUS_SIGNS}(+]|-$|\p{{Sc}}|{vocabulary.CURRENCIES}"
        return self.figures and bool(self.filled.str.contains(marked).any())

    @cached_property
    def words(self) -> bool:
        """Neither figures, dates, account numbers, currencies nor marks of debit and credit."""
        cells = self.filled
        worded = cells.str.contains(_WORD) & ~cells.str.contains(_CODE)
        if worded.sum() * 4 <= len(cells) or self.dates or self.figures:
            return False
        marks = self.distinct < _FEW and all(m in vocabulary.MARKS for m in self.marks())
        return not marks and not cells.str.contains(_CURRENCY_OR_BIC).all()

    @property
    def kind(self) -> FieldKind:
        """Phrases that seldom repeat are a text. Anything else is a code."""
        varied = self.distinct > _FEW and self.variety > 0.25
        return "text" if varied and self.mostly(r"\p{L}{2}.* .*\p{L}{2}") else "code"

    @property
    def of_the_holder(self) -> bool:
        return self.key in vocabulary.HOLDER + vocabulary.HOLDER_NAME + vocabulary.ACCOUNT

    @property
    def set_apart(self) -> bool:
        """Whether its name says that it is no part of a transaction, such as a label."""
        listed = vocabulary.CATEGORY + vocabulary.STATUS + vocabulary.PENDING_FLAG
        like_labels = re.search("[ck]ategor|label|^rule", self.key)
        return self.of_the_holder or self.key in listed or bool(like_labels)

    def marks(self) -> list[str]:
        return self.filled.str.to_lowercase().unique(maintain_order=True).to_list()

    def pairs_with(self, other: "Column") -> int:
        """How many different pairs of cells the two have."""
        return pl.DataFrame({"own": self.cells, "other": other.cells}).n_unique()

    def _most(self, holds: pl.Series) -> bool:
        return holds.sum() * 2 > len(self.filled)


def feature_candidates(unused: list[Column]) -> list[str]:
    """The columns of words, or of codes that repeat."""
    return [
        column.name
        for column in unused
        if column.distinct > 1 and not column.set_apart and column.key not in vocabulary.SOMEBODY
        if column.words or (column.variety <= 0.8 and not column.dates and not column.money)
    ]
