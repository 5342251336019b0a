"""Reads the City of Toronto's monthly card files: CSV or Excel, loose or in a ZIP archive."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from askless.errors import InvalidInputError
from askless.files.amounts import parse_amounts
from askless.files.dates import parse_dates
from askless.files.formats import open_table
from askless.files.headers import Expected
from askless.files.sources import Source
from askless.files.tables import as_text
from askless.files.texts import tidy

_TABLES = (".csv", ".xls", ".xlsx")
# The City words its headers differently from month to month. The first that matches is taken.
_HEADERS = {
    "transaction": r"batch.*id",
    "text": r"merchant name",
    "amount": r"trans\w* (amount|amt)",
    "date": r"trans\w* (date|dt)",
    "ledger": r"g/l.*desc",
    "purpose": r"purpose",
    "mcc": r"merchant type(?!.*desc)",
    "division": r"divis",
    "cost_centre": r"cost cent(?!.*desc)",
}


def read_pcard(folder: Path) -> pl.DataFrame:
    """The columns of `_HEADERS`, without subtotals, and with each transaction once."""
    months = []
    for name, path in _tables_in(folder):
        try:
            months.append(_read_month(Source(path, name)))
        except InvalidInputError as error:
            print(f"  Left out: {error}")
    if not months:
        raise InvalidInputError(f"{folder} holds none of the City's monthly files.")
    rows = pl.concat(months).drop_nulls(["text", "amount", "date", "mcc"])
    # A month may be there twice. The order must not depend on the files' names.
    return rows.sort(pl.all()).unique(
        ["transaction", "text", "amount", "date"], keep="first", maintain_order=True
    )


def _tables_in(folder: Path) -> Iterator[tuple[str, Path]]:
    for path in sorted(folder.rglob("[!.]*")):
        if path.suffix.lower() in _TABLES:
            yield path.name, path
        elif path.suffix.lower() == ".zip":
            if not zipfile.is_zipfile(path):
                raise InvalidInputError(f"{path} is not a whole ZIP archive. Download it again.")
            with zipfile.ZipFile(path) as archive, TemporaryDirectory() as scratch:
                for member in archive.namelist():
                    if member.lower().endswith(_TABLES):
                        (copy := Path(scratch, "month")).write_bytes(archive.read(member))
                        yield Path(member).name, copy


def _read_month(source: Source) -> pl.DataFrame:
    table = open_table(source, Expected(usual=(), given=["Merchant Name"]))
    columns = {}
    for name, pattern in _HEADERS.items():
        found = [header for header in table.columns if re.match(pattern, header, re.IGNORECASE)]
        if not found:
            raise source.error(f"no column is headed like the City's {name}")
        columns[name] = found[0]
    cells = pl.concat([table.head.clear(), *(batch.cells for batch in table.batches())])
    rows = pl.DataFrame({name: tidy(as_text(cells[header])) for name, header in columns.items()})
    dates = [parse_dates(rows["date"], order) for order in ("mdy", "dmy")]
    return rows.with_columns(
        amount=parse_amounts(rows["amount"], "point"),
        date=max(dates, key=pl.Series.count),
        mcc=pl.col("mcc").str.strip_suffix(".0").cast(pl.Int64, strict=False),
    )
