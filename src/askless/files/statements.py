"""What CAMT and MT940 statements have in common: the table that they are read into."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import polars as pl

from askless.files.sources import Source
from askless.files.tables import Batch, Table

STATEMENT_FORMATS = ("camt", "mt940")
_BATCH_ENTRIES = 50_000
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


_SCHEMA = dict.fromkeys(Entry._fields, pl.String) | {"line": pl.Int64, "amount": pl.Float64}


def statement_table(source: Source, format: str, entries: Iterable[Entry]) -> Table:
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
        yield Batch(cells, rows["line"])

    return Table(source, format, cells.columns, batches)


def joined(*parts: str | None) -> str | None:
    """The parts that there are, each once, with single spaces."""
    return " ".join(" ".join(dict.fromkeys(part for part in parts if part)).split()) or None
