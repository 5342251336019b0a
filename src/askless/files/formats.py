"""Telling a file's format from its content, since names and suffixes mislead."""

import re

from askless.files.camt import open_camt
from askless.files.delimited import open_delimited
from askless.files.headers import Expected
from askless.files.mt940 import open_mt940
from askless.files.records import open_json_lines, open_parquet
from askless.files.sources import SAMPLE_BYTES, Source
from askless.files.tables import Table
from askless.files.workbooks import open_workbook

_STARTS = {
    "parquet": rb"\APAR1[\x00-\x1f]",
    "workbook": rb"\A(?:PK\x03\x04|\xd0\xcf\x11\xe0)",
    "PDF": rb"\A%PDF-",
    "OFX": rb"(?s)\A\s*(?:OFXHEADER|<.{0,500}OFX)",
    "QIF": rb"\A!(?:Type|Account)",
    "HTML": rb"(?i)\A\s*<(?:!doctype html|html|table|meta)",
    "a JSON list": rb"\A\s*\[\s*[{\]]",
    "camt": rb"\A\s*<(?:[?!]|(?:\w+:)?Document\b|[\w:]+ xmlns|[\w:]+>\s*<)",
    "jsonl": rb'\A\s*(?:(?:```|#|//).*\s+)?\{\s*["}]',
    "mt940": rb"(?:\A|[\r\n\x01]|@@):25:[^\r\n]*(?:\s*[\r\n]|@@):(?:28|60|13|34|21|NS)",
}


def detect_format(source: Source) -> str:
    start = next(source.chunks(), b"")[:SAMPLE_BYTES]
    # Every mark of a text format is ASCII, so this finds it in UTF-16 too.
    plain = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    found = (
        name
        for name, mark in _STARTS.items()
        if re.search(mark, start if name == "parquet" else plain)
    )
    return next(found, "csv")


def open_table(
    source: Source, expected: Expected, *, separator: str | None = None, sheet: str | None = None
) -> Table:
    format = detect_format(source)
    if source.packed and format in ("parquet", "workbook"):
        raise source.error(f"it is a gzipped {format} file; unpack it first")
    if format == "csv":
        return open_delimited(source, expected, separator)
    if format == "workbook":
        return open_workbook(source, expected, sheet)
    self_named = {
        "parquet": open_parquet,
        "jsonl": open_json_lines,
        "camt": open_camt,
        "mt940": open_mt940,
    }
    if format not in self_named:
        raise source.error(
            f"it is {format}, which cannot be read; "
            "export it as CSV, Excel, Parquet, JSON Lines, CAMT or MT940"
        )
    return self_named[format](source)
