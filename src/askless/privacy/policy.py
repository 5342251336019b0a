"""The one policy of what leaves the bank, for a vendor or for an outside language model.

a row that `share_when` declares a business's   its masked payee and its merchant code
a text that many account holders share          that text, masked
any other row                                   nothing
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

import polars as pl

from askless.errors import InvalidInputError
from askless.files import vocabulary
from askless.files.fields import fields_of
from askless.files.options import Layout
from askless.files.tables import ITEM_COLUMN, converted, lowered
from askless.files.vocabulary import named, word_key
from askless.privacy.payees import is_put_together, payee, texts_are_payees
from askless.privacy.sharing import as_shown, held_by_many

# What banks write where a row has no merchant code, or a flag is off.
_NO_VALUE = (*vocabulary.NOTHING, "0", "false", "no", "n", "nein")
# The names that `--share-when` takes whatever the bank calls the column.
_USUAL_NAMES = {"mcc": vocabulary.MCC, "bookingtype": vocabulary.BOOKING_TYPE}


@dataclass(frozen=True, eq=False)
class Policy:
    """`layouts` are those of the project's files. `common_texts` are masked."""

    share_when: Sequence[str] = ()
    layouts: Sequence[Layout] = ()
    common_texts: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))

    @classmethod
    def of_pool(
        cls, items: pl.DataFrame, share_when: Sequence[str], layouts: Sequence[Layout]
    ) -> Self:
        """`items` has `text` and `account`."""
        texts = as_shown(items["text"])
        common = texts.filter(held_by_many([texts], items["account"]))
        return cls(share_when, layouts, common.unique())

    def outgoing(
        self,
        items: pl.DataFrame,
        original: pl.DataFrame | pl.LazyFrame,
        layout: Layout,
        *,
        show_all_texts: bool = False,
    ) -> pl.DataFrame:
        """Each row as it may leave: `text` (null if it may not), `mcc`, and `is_payee`."""
        businesses = self.businesses(items, original, layout)
        if show_all_texts:
            return businesses.select(text=as_shown(items["text"]), mcc="mcc", is_payee=False)
        texts = pl.lit(as_shown(items["text"]))
        common = pl.when(texts.is_in(self.common_texts.implode())).then(texts)
        return businesses.select(
            text=pl.coalesce("payee", common), mcc="mcc", is_payee=pl.col("payee").is_not_null()
        )

    def businesses(
        self, items: pl.DataFrame, original: pl.DataFrame | pl.LazyFrame, layout: Layout
    ) -> pl.DataFrame:
        """The masked `payee` and `mcc` of the declared rows, and nulls for all others."""
        conditions = [c for rule in self.share_when for c in _conditions(rule, layout.columns)]
        if not conditions or (is_put_together(layout) and not texts_are_payees(self.layouts)):
            nothing = pl.repeat(None, len(items), dtype=pl.String, eager=True)
            return pl.DataFrame({"payee": nothing, "mcc": nothing})
        amounts = items.lazy().select(**{ITEM_COLUMN: "amount"})
        rows = pl.concat(
            [original.lazy().drop(ITEM_COLUMN, strict=False), amounts], how="horizontal"
        )
        name = pl.when(pl.any_horizontal(conditions)).then(payee(layout, pl.col(ITEM_COLUMN)))
        code = pl.when(name.is_not_null()).then(merchant_code(layout))
        found = rows.select(payee=name, mcc=code).collect()
        return pl.DataFrame({column.name: as_shown(column) for column in found})


def merchant_code(layout: Layout) -> pl.Expr:
    codes = (own.value for own in fields_of(layout) if own.name == "mcc")
    return next(codes, pl.lit(None, pl.String))


def check_share_when(share_when: Iterable[str], columns: Collection[str]) -> None:
    """`columns` are those of the project's files, if it has any yet."""
    for rule in share_when:
        name, value = _parts(rule, columns)
        if not name or value == "":
            raise InvalidInputError(f"--share-when takes COL or COL=VALUE, not {rule!r}.")
        if columns and not _columns_called(name, columns):
            raise InvalidInputError(
                f"--share-when names the column {name!r}, which the rows do not have. "
                f"Their columns are: {', '.join(sorted(columns))}."
            )


def _conditions(rule: str, columns: Collection[str]) -> Iterable[pl.Expr]:
    name, value = _parts(rule, columns)
    for column in _columns_called(name, columns)[:1]:
        cells = converted(column, _comparable)
        if value is None:
            yield ~cells.is_in(_NO_VALUE)
        else:
            yield cells == _comparable(pl.Series([value])).item()


def _parts(rule: str, columns: Collection[str]) -> tuple[str, str | None]:
    name, equals, value = (rule, "", "") if rule in columns else rule.partition("=")
    return name.strip(), value.strip() if equals else None


def _columns_called(name: str, columns: Collection[str]) -> list[str]:
    if name in columns:
        return [name]
    key = word_key(name)
    return named(columns, [key, *_USUAL_NAMES.get(key, ())]) if key else []


def _comparable(cells: pl.Series) -> pl.Series:
    """Case and spacing do not count, and a spreadsheet's 742.0 is the code 0742."""
    spaced = lowered(cells).str.replace_all(r"\s+", " ")
    return spaced.str.replace(r"^0*([0-9]+)(?:\.0+)?$", "${1}")
