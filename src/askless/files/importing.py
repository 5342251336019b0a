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
from askless.files.options import LISTED, NO_COLUMN, ChangedId, ImportSummary, ReadOptions
from askless.files.sources import Source, quoted
from askless.files.staging import Staged
from askless.files.tables import ITEM_COLUMN
from askless.files.transactions import TransactionReader

__all__ = ["ITEM_COLUMN", "EarlierImport", "stage_import"]


@dataclass(frozen=True)
class EarlierImport:
    items: Path
    digest: str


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
    with TemporaryDirectory(dir=folder) as scratch, ThreadPoolExecutor(1) as pool:
        hashing = pool.submit(_digest, path, options)
        staged = Staged(reader.batches(), first_item, Path(scratch))
        digest = hashing.result()
        # The same file adds nothing, not even the items that have been erased since.
        fresh = pl.repeat(
            all(digest != old.digest for old in earlier), staged.keys.height, eager=True
        )
        changed = staged.keys["row"].clear()
        if fresh.any():
            known, changed = _known_and_changed(reader.source, staged, earlier, options)
            fresh = fresh.scatter(pl.concat([known, changed]), False)
        listed = staged.lookup(changed.head(LISTED)).rows(named=True) if len(changed) else []
        staged.keep(fresh, folder)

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
    """With another sheet or account, or with its ids set aside, it counts as another file."""
    reading = [options.sheet, options.account_number, options.id == NO_COLUMN]
    digest = hashlib.sha256(json.dumps(reading).encode())
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: digest).hexdigest()


def _known_and_changed(
    source: Source, staged: Staged, earlier: Sequence[EarlierImport], options: ReadOptions
) -> tuple[pl.Series, pl.Series]:
    keys = staged.keys
    repeats = identity.repeated_ids(keys)
    if (clashes := repeats.filter("differs")).height:
        first, second = staged.lookup(pl.Series(clashes.row(0)[:2])).rows(named=True)
        raise source.error(
            f"line {first['line']} has the id {quoted(first['id'])} too, with other content; "
            "name a column of unique ids with --id, or use --id none",
            second["line"],
        )
    if repeats.height:
        keys = keys.filter(~pl.col("row").is_in(repeats["row"].implode()))

    items = staged.items()
    matches = identity.match(keys, items, [old.items for old in earlier])
    if len(matches.doubtful) and options.matches is None:
        raise source.error(
            f"{len(matches.doubtful):,} of its rows, starting with this one, match rows of an "
            "earlier file, and no id or account tells whether they are the same transactions; "
            "use --matches skip if they are, or --matches keep if they are not",
            staged.lookup(matches.doubtful.head(1))["line"].item(),
        )
    skipped = [matches.doubtful] if options.matches == "skip" else []
    return pl.concat([repeats["row"], matches.known, *skipped]), matches.changed
