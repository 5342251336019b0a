"""How to read a file, and what was read. Free of polars, so that the CLI starts fast."""

import datetime
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

LISTED = 100  # How many left-out rows and changed ids a summary names.
NO_COLUMN = "none"

# The options that decide each field of an item, and those that turn a file into cells.
FIELD_OPTIONS = {
    "text": ("text",),
    "amount": (
        "amount",
        "debit",
        "credit",
        "direction",
        "debit_mark",
        "fee",
        "flip_signs",
        "decimal",
    ),
    "date": ("date", "date_order"),
    "id": ("id",),
    "account": ("account", "account_number"),
    "label": ("label",),
}
OPENING_OPTIONS = ("encoding", "separator", "header", "sheet")

DecimalMark = Literal["point", "comma"]
DateOrder = Literal["dmy", "mdy", "ymd"]
FieldKind = Literal["text", "code"]


class ReadOptions(BaseModel):
    """A column is given by its name or its number from 1; `none` says that there is none."""

    model_config = ConfigDict(extra="forbid")

    text: list[str] = Field(
        default_factory=list, description="Column with the text; repeat it to join several."
    )
    amount: str | None = Field(None, description="Column with the signed amount, or 'none'.")
    debit: str | None = Field(None, description="Column with money out, in place of --amount.")
    credit: str | None = Field(None, description="Column with money in, in place of --amount.")
    direction: str | None = Field(
        None, description="Column that marks unsigned amounts as debit or credit, or 'none'."
    )
    debit_mark: list[str] = Field(
        default_factory=list,
        description="A value of --direction that means money out; all others then mean money in.",
    )
    fee: str | None = Field(None, description="Column with a fee charged on top, or 'none'.")
    flip_signs: bool | None = Field(
        None, description="Turn the signs round, for a card statement whose charges are positive."
    )
    date: str | None = Field(None, description="Column with the booking date, or 'none'.")
    id: str | None = Field(None, description="Column with the bank's transaction id, or 'none'.")
    account: str | None = Field(None, description="Column with the holder's account, or 'none'.")
    account_number: str | None = Field(
        None, min_length=1, description="The holder's account, for a file that does not name it."
    )
    label: str | None = Field(None, description="Column with labels that the bank already has.")
    trusted: bool = Field(
        False, description="On import: the --label column counts as an expert's answers, free."
    )
    feature: list[str] = Field(
        default_factory=list,
        description="A further column to learn from, such as a cost centre; repeat it for several.",
    )
    encoding: str | None = Field(
        None, description="Text encoding, if not UTF-8, UTF-16 or Windows-1252."
    )
    separator: str | None = Field(
        None, pattern=r"^(tab|[\t!#-/:-@|~^])$", description="What separates fields, or 'tab'."
    )
    header: int | None = Field(
        None, ge=0, description="Line that holds the column names; 0 if there is none."
    )
    sheet: str | None = Field(None, description="Sheet of a workbook, by name or number.")
    decimal: DecimalMark | None = Field(
        None, description="Decimal mark of the amounts: point (1,234.56) or comma (1.234,56)."
    )
    date_order: DateOrder | None = Field(
        None, description="Order of day, month and year in dates such as 01/02/24."
    )
    matches: Literal["skip", "keep"] | None = Field(
        None,
        description="For rows with no id or account that match an earlier file: "
        "skip them as the same transactions, or keep them as other people's.",
    )
    every_row: bool = Field(
        False, description="Leave out no row, such as a pending one: take them all, or none."
    )

    @model_validator(mode="after")
    def _trusted_needs_labels(self) -> Self:
        if self.trusted and self.label in (None, NO_COLUMN):
            raise ValueError("--trusted needs --label, to name the column of labels")
        return self


class Layout(BaseModel):
    """A file's columns and how they were read. `used` lacks a field whose reading is unknown."""

    columns: list[str]
    options: ReadOptions = Field(default_factory=ReadOptions, description="Those that were given.")
    used: dict[str, list[str]] = Field(default_factory=dict, description="The columns, by field.")
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    money: dict[str, str] = Field(
        default_factory=dict, description="The amount's columns, by role."
    )
    marks: dict[str, int] = Field(default_factory=dict, description="Signs that were worked out.")
    flipped: bool = False
    payer_payee: tuple[str, str] | None = Field(
        None, description="Two of the text's columns, of which the amount's sign picks one."
    )
    features: dict[str, FieldKind] = Field(
        default_factory=dict, description="The --feature columns, and what they hold."
    )


class LeftOut(BaseModel):
    line: int
    reason: str


class ReadSummary(BaseModel):
    format: str
    encoding: str | None = None
    used: dict[str, list[str]] = Field(description="The columns used, by role.")
    columns: list[str] = Field(description="All of the file's columns.")
    taken: int
    left_out: list[LeftOut] = Field(default_factory=list, description="The first of them.")
    left_out_total: int = 0
    pending: int = Field(0, description="How many of the rows left out are not yet booked.")
    notes: list[str] = Field(
        default_factory=list, description="What else was decided, such as the decimal mark."
    )
    feature_candidates: list[str] = Field(
        default_factory=list, description="Unused columns that may be worth learning from."
    )

    def amount_columns(self) -> list[str]:
        return [name for role in ("amount", "debit", "credit") for name in self.used.get(role, ())]


class ChangedId(BaseModel):
    """A known id that came with another text, amount or date. The stored item is kept."""

    id: str
    line: int


class ImportSummary(ReadSummary):
    """Each row taken is added, known, changed or erased."""

    added: int
    known: int
    changed: list[ChangedId] = Field(default_factory=list, description="The first of them.")
    changed_total: int = 0
    labelled: int = Field(0, description="How many known rows take a label from this file.")
    trusted: int = Field(0, description="How many rows, new or known, it gives a trusted label.")
    erased: int = Field(0, description="Rows of erased accounts, which stay out.")
    digest: str


class InspectedRow(BaseModel):
    text: str
    amount: float | None
    date: datetime.date | None
    id: str | None
    account: str | None
    line: int


class Inspection(ReadSummary):
    """The result of an inspection."""

    rows: list[InspectedRow]
