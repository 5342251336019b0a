"""Reading a file of transactions into items."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from askless.errors import InvalidInputError
from askless.files.options import ReadOptions, ReadSummary


@dataclass(frozen=True)
class Transactions:
    original: pl.DataFrame
    items: pl.DataFrame
    summary: ReadSummary


def read_transactions(path: Path, options: ReadOptions, *, name: str | None = None) -> Transactions:
    lines = path.read_bytes().startswith(b"{")
    rows = pl.read_ndjson(path) if lines else pl.read_csv(path, infer_schema=False)
    used = {role: [getattr(options, role) or role] for role in ("id", "amount", "date", "account")}
    used = {role: names for role, names in used.items() if names[0] in rows.columns}
    used["text"] = options.text or ["text"]
    if options.label:
        used["label"] = [options.label]
    if missing := {c for names in used.values() for c in names} - set(rows.columns):
        raise InvalidInputError(f"{name or path.name} has no column {missing.pop()!r}.")
    cell = {role: pl.concat_str(names, separator=" ") for role, names in used.items()}
    none = pl.lit(None, pl.String)
    items = rows.select(
        id=cell.get("id", none),
        text=cell["text"],
        amount=cell.get("amount", none).cast(pl.Float64),
        date=cell.get("date", none).str.to_date("%Y-%m-%d"),
        account=cell.get("account", none),
        label=cell.get("label", none),
        line=pl.int_range(2, pl.len() + 2),
    )
    summary = ReadSummary(format="csv", used=used, columns=rows.columns, taken=rows.height)
    return Transactions(rows, items, summary)
