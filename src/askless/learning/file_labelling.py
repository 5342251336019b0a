"""Labelling a file part by part, so that its size does not matter."""

from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from askless.files.options import ReadOptions, ReadSummary
from askless.files.outputs import check_output
from askless.files.transactions import TransactionReader
from askless.files.writing import with_labels, write_table
from askless.learning.labeller import Labeller

_ROWS_AT_ONCE = 200_000

Onlooker = Callable[[pl.DataFrame, pl.DataFrame], None]  # takes the evidence and what was decided


def label_file(
    labeller: Labeller,
    path: Path,
    options: ReadOptions,
    out: Path,
    name: str | None = None,
    onlooker: Onlooker | None = None,
) -> ReadSummary:
    """The parts wait beside `out`, since a fault in the file may show only at its end."""
    check_output(out)
    reader = TransactionReader(path, options, name=name, layouts=labeller.layouts)
    parts: list[Path] = []
    notes: list[str] = []
    with TemporaryDirectory(prefix=".askless-", dir=out.parent) as folder:
        for original, items in _parts(reader):
            layout = reader.layout()
            evidence, left_out, doubts = labeller.consult(
                labeller.rows(items, original, layout), layout
            )
            labeller, decided = labeller.doubting(doubts), labeller.decide(evidence)
            if onlooker:
                onlooker(evidence, decided)
            notes += left_out + labeller.unused(original.columns, evidence.columns)
            parts.append(Path(folder, f"{len(parts)}.arrow"))
            labelled = with_labels(original, labeller.as_exported(decided)).collect()
            labelled.write_ipc(parts[-1], compression="lz4")
        summary = reader.summary()
        write_table(pl.scan_ipc(parts, glob=False), out, amounts=summary.amount_columns())
    return summary.model_copy(update={"notes": [*summary.notes, *dict.fromkeys(notes)]})


def _parts(reader: TransactionReader) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Original rows and their items. Rows that are alike share their work within a part."""
    originals: list[pl.DataFrame] = []
    items: list[pl.DataFrame] = []
    for original, read in reader.batches():
        if len(read) and sum(map(len, items)) >= _ROWS_AT_ONCE:
            yield pl.concat(originals), pl.concat(items)
            originals, items = [], []
        originals.append(original)
        items.append(read)
    yield pl.concat(originals), pl.concat(items)
