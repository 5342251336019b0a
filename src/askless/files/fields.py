"""What a model may learn from beside an item's text, amount and date: its named fields.

A field has the same name whatever the bank calls its column, so that files of several layouts,
pushes and predictions feed one model. Values are text, and null where a row has none.

    payee, purpose        text   the text's columns apart, if there are several
    mcc                   code   the merchant category code
    counterparty_account  code   as `account_key` writes it
    creditor_id           code   from its own column, or from `CRED+` in the purpose
    booking_type          code
    currency              code
    any other name        either a `--feature` column, under the column's own name

    fields = fields_of(read.layout)                    # a file that was just read
    fields = fields_of(likely_layout(stored))          # a stored import, of any release
    fields = fields_of(pushed_layout(names), wanted)   # the `columns` of items to predict
    rows = read_fields(fields, original, items)        # lazy; one column for each field
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from askless.domain.accounts import account_key
from askless.domain.frames import by_distinct
from askless.files import vocabulary
from askless.files.currencies import currency_field
from askless.files.options import FieldKind, Layout, ReadOptions
from askless.files.tables import ITEM_COLUMN, converted
from askless.files.texts import readable_purpose, tidy
from askless.files.vocabulary import named, word_key

_AMOUNT = ITEM_COLUMN  # A name that no column of a file has.
_CREDITOR_ID = r"(?:CRED[+:]|Gläubiger-ID:) ?([A-Z]{2}[0-9]{2}[A-Z0-9]{3}[A-Z]{0,3}[0-9]+)"
_PURPOSES = vocabulary.DESCRIPTION + vocabulary.PURPOSE


@dataclass(frozen=True, eq=False)
class Field:
    """A `text` is made of words; a `code` is equal to another or not. `columns` are its sources."""

    name: str
    kind: FieldKind
    columns: tuple[str, ...]
    value: pl.Expr


def fields_of(layout: Layout, features: Mapping[str, FieldKind] | None = None) -> list[Field]:
    """The fields of a file with this layout. No row is read.

    `features` are those that a project or a model has from other files (see `Layout.features`).
    They are taken where this file has a column of that name, and keep the kind given here.
    """
    fields = {field.name: field for field in (*_texts(layout), *_codes(layout))}
    usual = {field.columns for field in fields.values()}
    for name, kind in (layout.features | dict(features or {})).items():
        found = [name] if name in layout.columns else named(layout.columns, [word_key(name)])
        if found and (found[0],) not in usual:
            fields[name] = Field(name, kind, (found[0],), _cells(found[0]))
    return list(fields.values())


def pushed_layout(columns: Sequence[str]) -> Layout:
    """The layout of items sent through the API. `columns` are `text` and their own columns."""
    options = ReadOptions(text=["text"], every_row=True)
    names = list(dict.fromkeys(["text", *columns]))
    return Layout(columns=names, options=options, used={"text": ["text"], "amount": []})


def source_columns(fields: Sequence[Field]) -> list[str]:
    """The original columns that `read_fields` needs."""
    return list(dict.fromkeys(name for field in fields for name in field.columns))


def read_fields(
    fields: Sequence[Field], original: pl.LazyFrame, items: pl.LazyFrame
) -> pl.LazyFrame:
    """A String column for each field, row for row; with no fields, an empty table.

    Of `items`, only `amount` is read, and only where its sign says who the counterparty is.
    """
    if any(_AMOUNT in field.value.meta.root_names() for field in fields):
        sides = [original.select(source_columns(fields)), items.select(**{_AMOUNT: "amount"})]
        original = pl.concat(sides, how="horizontal")
    return original.select(field.value.alias(field.name) for field in fields)


def _texts(layout: Layout) -> Iterator[Field]:
    columns = _text_columns(layout)
    payer, payee = (named(columns, names)[:1] for names in (vocabulary.PAYER, vocabulary.PAYEE))
    sides = list(layout.payer_payee or (payer + payee if payer and payee else ()))
    parties = named(columns, vocabulary.PARTY + vocabulary.PAYEE + vocabulary.SOMEBODY)
    party = sides or (parties or columns)[:1]
    purpose = [name for name in columns if name not in party]
    if not purpose:
        return
    who = _cells(party[-1])
    if sides:  # The other side is the holder.
        who = pl.when(pl.col(_AMOUNT) > 0).then(_cells(sides[0])).otherwise(who)
    yield Field("payee", "text", tuple(party), who)
    words = pl.concat_str(map(_words, purpose), separator=" ", ignore_nulls=True)
    yield Field("purpose", "text", tuple(purpose), words.replace("", None))


def _text_columns(layout: Layout) -> list[str]:
    """Those of the text. Where none were chosen or recorded, those with a usual name too."""
    columns, used, pushed = layout.columns, layout.used.get("text"), layout.options.every_row
    if used is not None and (used != ["text"] or (layout.options.text and not pushed)):
        return used
    either = named(columns, vocabulary.PAYER)[:1] + named(columns, vocabulary.PAYEE)[:1]
    return (named(columns, vocabulary.PARTY)[:1] or either) + named(columns, _PURPOSES)


def _codes(layout: Layout) -> Iterator[Field]:
    own = layout.used.get("account", [])
    columns = [name for name in layout.columns if name not in own]
    for name in named(columns, vocabulary.MCC)[:1]:
        code = _cells(name).str.replace(r"^0*([0-9]+)(?:\.0)?$", "${1}")
        yield Field("mcc", "code", (name,), code)
    for name in named(columns, vocabulary.COUNTERPARTY_ACCOUNT)[:1]:
        yield Field("counterparty_account", "code", (name,), account_key(_cells(name)))
    if stated := named(columns, vocabulary.CREDITOR_ID)[:1]:
        yield Field("creditor_id", "code", (*stated,), account_key(_cells(stated[0])))
    elif purposes := named(columns, vocabulary.PURPOSE + vocabulary.DETAILS):
        written = pl.concat_str(map(_cells, purposes), ignore_nulls=True, separator=" ")
        yield Field("creditor_id", "code", (*purposes,), written.str.extract(_CREDITOR_ID))
    rest = [name for name in columns if name not in layout.used.get("text", ())]
    for name in named(rest, vocabulary.BOOKING_TYPE)[:1]:
        yield Field("booking_type", "code", (name,), _cells(name).str.to_lowercase())
    if found := currency_field(columns, layout.used.get("amount", [])):
        name, heading = found
        written = pl.when(_cells(name).is_not_null()).then(pl.lit(heading, pl.String))
        code = written if heading else _cells(name).str.to_uppercase()
        yield Field("currency", "code", (name,), code)


def _cells(name: str) -> pl.Expr:
    return converted(name, tidy)


def _words(name: str) -> pl.Expr:
    return converted(name, lambda cells: by_distinct(tidy(cells), readable_purpose))
