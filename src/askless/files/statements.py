"""What CAMT and MT940 statements have in common: the table that they are read into."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import polars as pl

from askless.files.balances import same
from askless.files.sources import Source
from askless.files.tables import Batch, Table

_BATCH_ENTRIES = 50_000
_MOST_NOTES = 10
_TRUSTED_ID_LENGTH = 6  # Shorter references are counters that start again with each statement.


class Entry(NamedTuple):
    """One transaction. The fields are the table's columns, named as the vocabulary knows them."""

    line: int
    transaction_id: str | None = None
    account: str | None = None
    booking_date: str | None = None
    value_date: str | None = None
    amount: float | None = None
    currency: str | None = None
    counterparty: str | None = None
    counterparty_account: str | None = None
    purpose: str | None = None
    booking_text: str | None = None
    end_to_end_reference: str | None = None
    status: str | None = None
    # Apart from the purpose, so that the other columns compare with those of release 0.1.0.
    further_details: str | None = None


_SCHEMA = dict.fromkeys(Entry._fields, pl.String) | {"line": pl.Int64, "amount": pl.Float64}


def statement_table(
    source: Source, format: str, entries: Iterable[Entry], notes: list[str]
) -> Table:
    """`notes` are filled as the entries are read."""
    remaining = iter(entries)
    parts = [pl.DataFrame(schema=_SCHEMA)]
    while part := list(islice(remaining, _BATCH_ENTRIES)):
        parts.append(pl.DataFrame(part, schema=_SCHEMA, orient="row"))
    rows = pl.concat(parts, rechunk=True)

    # A reference that repeats, such as NONREF, identifies nothing.
    reference = pl.col("transaction_id")
    identifies = (
        (pl.len().over("account", reference) == 1)
        & (reference.str.len_chars() >= _TRUSTED_ID_LENGTH)
        & reference.str.contains("[1-9]")
    )
    cells = rows.with_columns(pl.when(identifies).then(reference)).drop("line")

    def batches() -> Iterator[Batch]:
        yield Batch.even(cells, rows["line"])

    return Table(source, format, cells.columns, batches, notes=notes[:_MOST_NOTES])


def difference(what: str, line: int, stated: float, added: float) -> list[str]:
    """A note, if a sum that the statement gives is not that of its amounts."""
    if same(stated, added):
        return []
    return [f"The amounts add up to {added:.2f}, but the {what} on line {line} is {stated:.2f}."]


def turnover(sign: int, line: int, stated: float, amounts: list[float]) -> list[str]:
    """The same for the total of one side: -1 for the debits, and 1 for the credits."""
    added = sum(abs(amount) for amount in amounts if amount * sign > 0)
    return difference(f"total of {'credits' if sign > 0 else 'debits'}", line, stated, added)


def with_further(entry: Entry, *texts: str | None) -> Entry:
    """Add the texts that have a word which the entry lacks so far."""
    for text in filter(None, texts):
        said = joined(entry.counterparty, entry.purpose, entry.further_details) or ""
        if any(word not in said for word in re.findall(r"\b[^\W\d]{2,}\b", text)):
            entry = entry._replace(further_details=joined(entry.further_details, text))
    return entry


def joined(*parts: str | None) -> str | None:
    """The parts that there are, each once, with single spaces."""
    return " ".join(" ".join(dict.fromkeys(part for part in parts if part)).split()) or None
