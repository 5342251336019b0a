"""Class lists, keyword tables and other small spreadsheets."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from askless.classes import ClassInfo


@dataclass(frozen=True)
class Keyword:
    pattern: str
    label: str
    line: int
    regex: bool = False


def read_table(path: Path, *, name: str | None = None) -> pl.DataFrame:
    return pl.read_csv(path, infer_schema=False)


def read_classes(path: Path, *, name: str | None = None) -> list[ClassInfo]:
    lines = path.read_text().splitlines()
    rows = read_table(path).rows() if lines[0] == "name,description" else [(n, "") for n in lines]
    return [ClassInfo(number, *row) for number, row in enumerate(rows, start=1)]


def read_keyword_table(path: Path, *, name: str | None = None) -> list[Keyword]:
    rows = read_table(path).rows()
    return [Keyword(row[0], row[1], line) for line, row in enumerate(rows, start=2)]
