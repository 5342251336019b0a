"""Writing aside the rows of a file that a project does not have yet."""

import hashlib
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from askless.files import identity
from askless.files.options import LISTED, ChangedId, ImportSummary, ReadOptions
from askless.files.sources import Source, quoted
from askless.files.tables import ITEM_COLUMN
from askless.files.transactions import TransactionReader
from askless.learning.groups import with_groups

__all__ = ["ITEM_COLUMN", "EarlierImport", "stage_import"]

ROW_GROUP = 100_000  # Small enough that fetching a few items by number is quick.
FORMAT = {"askless_format": "1"}
_ITEM_COLUMNS = (
    "item",
    "group",
    "id",
    "text",
    "amount",
    "date",
    "account",
    "label",
    "occurrence",
    "line",
)


@dataclass(frozen=True)
class EarlierImport:
    items: Path
    digest: str


@dataclass(frozen=True)
class _Spill:
    """A file's rows on disk, in the batches that they were read in, and their keys."""

    originals: list[Path]
    items: list[Path]
    keys: pl.DataFrame
    wordings: pl.Series  # A hash of all that a row's group depends on: its text and its sign.

    def lookup(self, rows: pl.Series) -> pl.DataFrame:
        """The `id` and `line` of a few rows, in the file's order."""
        numbered = pl.scan_ipc(self.items, glob=False).select("id", "line").with_row_index("row")
        return numbered.filter(pl.col("row").is_in(rows.implode())).collect(engine="streaming")


def stage_import(
    path: Path,
    options: ReadOptions,
    *,
    name: str,
    earlier: Sequence[EarlierImport],
    first_item: int,
    folder: Path,
) -> ImportSummary:
    """Write the new rows as items.parquet and original.parquet; on a fault, write nothing."""
    reader = TransactionReader(path, options, name=name)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as scratch_name, ThreadPoolExecutor(1) as pool:
        scratch = Path(scratch_name)
        hashing = pool.submit(_digest, path, options)
        spill = _spill(reader, scratch)
        digest = hashing.result()
        # The same file adds nothing, not even the items that have been erased since.
        fresh = pl.repeat(
            all(digest != old.digest for old in earlier), spill.keys.height, eager=True
        )
        changed = spill.keys["row"].clear()
        if fresh.any():
            known, changed = _known_and_changed(reader.source, spill, earlier, options)
            fresh = fresh.scatter(pl.concat([known, changed]), False)
        listed = spill.lookup(changed.head(LISTED)).rows(named=True) if len(changed) else []
        for written in _write(spill, fresh, first_item, scratch):
            written.replace(folder / written.name)

    read, added = reader.summary(), int(fresh.sum())
    if listed:
        read.notes.append("If the ids start again in each file, import it with --id none.")
    return ImportSummary(
        **read.model_dump(),
        added=added,
        known=read.taken - added - len(changed),
        changed=[ChangedId(id=row["id"], line=row["line"]) for row in listed],
        changed_total=len(changed),
        digest=digest,
    )


def _digest(path: Path, options: ReadOptions) -> str:
    """Another sheet, or the same rows said to be of another account, is another file."""
    digest = hashlib.sha256(json.dumps([options.sheet, options.account_number]).encode())
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: digest).hexdigest()


def _spill(reader: TransactionReader, scratch: Path) -> _Spill:
    originals, items, keys, wordings = [], [], [], []
    for number, (original, batch) in enumerate(reader.batches()):
        originals.append(scratch / f"original-{number}.arrow")
        items.append(scratch / f"items-{number}.arrow")
        original.write_ipc(originals[-1])
        batch.write_ipc(items[-1])
        keys.append(batch.select(identity.key_columns()))
        wordings.append(batch["text"].hash() ^ batch["amount"].sign().hash())
    return _Spill(originals, items, pl.concat(keys).with_row_index("row"), pl.concat(wordings))


def _known_and_changed(
    source: Source, spill: _Spill, earlier: Sequence[EarlierImport], options: ReadOptions
) -> tuple[pl.Series, pl.Series]:
    keys = spill.keys
    repeats = identity.repeated_ids(keys)
    if (clashes := repeats.filter("differs")).height:
        first, second = spill.lookup(pl.Series(clashes.row(0)[:2])).rows(named=True)
        raise source.error(
            f"line {first['line']} has the id {quoted(first['id'])} too, with other content; "
            "name a column of unique ids with --id, or use --id none",
            second["line"],
        )
    if repeats.height:
        keys = keys.filter(~pl.col("row").is_in(repeats["row"].implode()))

    items = pl.scan_ipc(spill.items, glob=False)
    matches = identity.match(keys, items, [old.items for old in earlier])
    if len(matches.doubtful) and options.matches is None:
        raise source.error(
            f"{len(matches.doubtful):,} of its rows, starting with this one, match rows of an "
            "earlier file, and no id or account tells whether they are the same transactions; "
            "use --matches skip if they are, or --matches keep if they are not",
            spill.lookup(matches.doubtful.head(1))["line"].item(),
        )
    skipped = [matches.doubtful] if options.matches == "skip" else []
    return pl.concat([repeats["row"], matches.known, *skipped]), matches.changed


def _groups(spill: _Spill, fresh: pl.Series) -> pl.Series:
    """The groups of the fresh rows. Normalising is dear, so each wording is grouped just once."""
    wordings = spill.wordings.filter(fresh)
    firsts = wordings.arg_unique()
    wanted = (fresh & False).scatter(fresh.arg_true().gather(firsts), True)
    groups, start = [], 0
    for part in spill.items:
        rows = pl.read_ipc(part, columns=["text", "amount"])
        groups.append(with_groups(rows.filter(wanted.slice(start, rows.height)))["group"])
        start += rows.height
    return wordings.replace_strict(wordings.gather(firsts), pl.concat(groups)).alias("group")


def _write(spill: _Spill, fresh: pl.Series, first_item: int, scratch: Path) -> list[Path]:
    def new_rows(parts: list[Path], number: str, *beside: pl.Series) -> pl.LazyFrame:
        rows = pl.scan_ipc(parts, glob=False)
        if not fresh.any():
            rows = rows.clear()
        elif not fresh.all():
            rows = rows.filter(pl.lit(fresh))
        rows = rows.with_columns(beside).with_row_index(number)
        return rows.select(pl.exclude(number), pl.col(number).cast(pl.Int64) + first_item)

    occurrence = identity.occurrences(spill.keys).filter(fresh).alias("occurrence")
    items = new_rows(spill.items, "item", _groups(spill, fresh), occurrence)
    tables = {
        scratch / "original.parquet": new_rows(spill.originals, ITEM_COLUMN),
        scratch / "items.parquet": items.select(_ITEM_COLUMNS),
    }
    for path, rows in tables.items():
        rows.sink_parquet(path, row_group_size=ROW_GROUP, compression="lz4", metadata=FORMAT)
    return list(tables)
