"""Writing aside the rows of a file that a project does not have yet."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from askless.domain.accounts import ErasedAccounts
from askless.domain.classes import ClassNames
from askless.files import identity, trusted
from askless.files.answer_files import is_answers_file
from askless.files.comparing import Comparison, comparison_of
from askless.files.imports import CARRIED, StoredImport, later_labels
from askless.files.layouts import READ_AGAIN, differences, stated
from askless.files.options import LISTED, NO_COLUMN, ChangedId, ImportSummary, Layout, ReadOptions
from askless.files.row_files import ANSWERS_FILE, ITEMS_FILE, KNOWN_FILE, KNOWN_ITEMS, write_rows
from askless.files.sources import Source, quoted
from askless.files.staging import Staged
from askless.files.tables import ITEM_COLUMN
from askless.files.transactions import TransactionReader

__all__ = ["ITEM_COLUMN", "NewImport", "stage_import"]

_NOBODY = ErasedAccounts()
_NO_CLASSES = ClassNames({}, {})


@dataclass(frozen=True)
class NewImport:
    """`stored` is None if the file tells the project nothing."""

    summary: ImportSummary
    stored: StoredImport | None


def stage_import(
    path: Path,
    options: ReadOptions,
    *,
    name: str,
    earlier: Sequence[StoredImport],
    first_item: int,
    folder: Path,
    erased: ErasedAccounts = _NOBODY,
    classes: ClassNames = _NO_CLASSES,
) -> NewImport:
    """Write the file's new rows, and which known ones it holds; on a fault, write nothing."""
    layouts = [old.layout for old in earlier if old.layout and not old.removed]
    reader = TransactionReader(path, options, name=name, layouts=layouts)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as scratch, ThreadPoolExecutor(1) as pool:
        hashing = pool.submit(_digest, path, reader.options)
        staged = Staged(_admitted(reader, erased), first_item, Path(scratch))
        digest, layout, read = hashing.result(), reader.layout(), reader.summary()
        _refuse_clashes(reader.source, staged)
        ids = trusted.class_ids(staged, classes, reader.source) if options.trusted else None

        same_file = [old for old in earlier if old.digest == digest]
        others = [old for old in earlier if old.digest != digest]
        pairs = _pairs(staged, layout, [*same_file, *others])
        matches = "skip" if same_file else options.matches or _presumed(pairs, layout, earlier)
        pairs = _settled(pairs, matches, reader.source, staged)
        changed = pairs.filter(kind="changed")["row"]
        listed = staged.lookup(changed.head(LISTED)).rows(named=True) if len(changed) else []
        known = _known_items(staged, pairs, earlier)

        stale = [staged.repeats["row"], pairs["row"]]
        if same_file:
            stale.append(_never_twice(staged, layout, same_file))
        left_out = pl.concat(stale).unique()
        staged.keep_all_but(left_out, folder)

    if listed:
        read.notes.append("If the ids start again in each file, import it with --id none.")
    if same_file and _asks_for_another_reading(options, layout, same_file):
        read.notes.append(
            f"This file was imported before, and its rows stay as they were read then. {READ_AGAIN}"
        )
    added = staged.count - len(left_out)
    new = replace(StoredImport.open(folder, layout, digest), known=known.lazy())
    if ids is not None:
        new = trusted.with_answers(new, ids)
    summary = ImportSummary(
        **read.model_dump(),
        added=added,
        known=len(left_out) - len(changed),
        changed=[ChangedId(id=row["id"], line=row["line"]) for row in listed],
        changed_total=len(changed),
        labelled=0 if options.trusted else known["label"].count(),
        trusted=new.answers.collect().height,
        erased=read.taken - staged.count,
        digest=digest,
    )
    changes = trusted.changes_answers if options.trusted else _changes_labels
    if not added and not (changes(new, earlier) if same_file else known.height):
        return NewImport(summary, None)
    if known.height:
        write_rows(new.known, folder / KNOWN_FILE)
    if options.trusted:
        write_rows(new.answers, folder / ANSWERS_FILE)
        write_rows(new.items, unlabelled := folder / f"unlabelled-{ITEMS_FILE}")
        unlabelled.replace(folder / ITEMS_FILE)
    return NewImport(summary, StoredImport.open(folder, layout, digest))


def _digest(path: Path, options: ReadOptions) -> str:
    """With another sheet or account, or with its ids set aside, it counts as another file."""
    reading = [options.sheet, options.account_number, options.id == NO_COLUMN]
    digest = hashlib.sha256(json.dumps(reading).encode())
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: digest).hexdigest()


def _admitted(
    reader: TransactionReader, erased: ErasedAccounts
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    for original, items in reader.batches():
        if len(theirs := erased.among(items["account"])):
            kept = ~items["account"].is_in(theirs.implode()).fill_null(False)
            yield original.filter(kept), items.filter(kept)
        else:
            yield original, items


def _refuse_clashes(source: Source, staged: Staged) -> None:
    if (clashes := staged.repeats.filter("differs")).height:
        first, second = staged.lookup(pl.Series(clashes.row(0)[:2])).rows(named=True)
        raise source.error(
            f"line {first['line']} has the id {quoted(first['id'])} too, {identity.OTHER_CONTENT}",
            second["line"],
        )


def _pairs(staged: Staged, layout: Layout, earlier: Sequence[StoredImport]) -> pl.DataFrame:
    """Imports that are compared with the file in the same way are compared together."""
    alike: dict[Comparison, list[StoredImport]] = {}
    worth = identity.worth_comparing(staged.rows.items, [old.items for old in earlier])
    for old in compress(earlier, worth):
        alike.setdefault(comparison_of(layout, old), []).append(old)
    sides = [
        (comparison.rows(staged.rows), pl.concat(map(comparison.rows, imports)))
        for comparison, imports in alike.items()
    ]
    return identity.match(sides, staged.repeats["row"])


def _presumed(pairs: pl.DataFrame, layout: Layout, earlier: Sequence[StoredImport]) -> str | None:
    """Answers that a project handed on are about the very rows that they match."""
    if is_answers_file(layout.columns):
        return "skip"
    if (doubtful := pairs.filter(kind="doubtful")).is_empty():
        return None
    for old in earlier:
        if old.digest == CARRIED or is_answers_file(old.columns):
            doubtful = doubtful.join(old.items.select("item").collect(), "item", "anti")
    return None if doubtful.height else "skip"


def _settled(
    pairs: pl.DataFrame, matches: str | None, source: Source, staged: Staged
) -> pl.DataFrame:
    doubtful = pairs.filter(kind="doubtful")["row"]
    if len(doubtful) and matches is None:
        raise source.error(
            f"{len(doubtful):,} of its rows, starting with this one, match rows of an "
            "earlier file, and no id or account tells whether they are the same transactions; "
            "use --matches skip if they are, or --matches keep if they are not",
            staged.lookup(doubtful.head(1))["line"].item(),
        )
    return pairs.remove(kind="doubtful") if matches == "keep" else pairs


def _known_items(
    staged: Staged, pairs: pl.DataFrame, earlier: Sequence[StoredImport]
) -> pl.DataFrame:
    """The stored items that the file holds, with what it says of them."""
    if pairs.is_empty():
        return pl.DataFrame(schema=KNOWN_ITEMS)
    rows = staged.rows.items.rename({"item": "row"})
    if (changed := pairs.filter(kind="changed").lazy()).head(1).collect().height:
        # The same id with another amount or date may be another transaction.
        both = changed.join(rows, "row").join(pl.concat(old.items for old in earlier), "item")
        other = pl.any_horizontal(pl.col(n) != pl.col(f"{n}_right") for n in ("amount", "date"))
        pairs = pairs.join(both.filter(other).select("row").collect(), "row", "anti")
    pairs = pairs.sort("row")
    said = rows.filter(pl.col("row").is_in(pairs["row"].implode())).select("account", "label")
    return said.collect().select(pairs["item"], pl.all())


def _never_twice(staged: Staged, layout: Layout, same_file: list[StoredImport]) -> pl.Series:
    """The rows that a file does not add a second time, though the project lacks them.

    They may have been erased, and only a row's account can show that it has been readmitted.
    Release 0.1.0 kept no note of whom it erased.
    """
    rows = staged.rows.items
    if all(old.layout and old.layout.used == layout.used for old in same_file):
        rows = rows.filter(pl.col("account").is_null())
    return rows.select(row="item").collect().to_series()


def _asks_for_another_reading(
    options: ReadOptions, layout: Layout, same_file: list[StoredImport]
) -> bool:
    one_off = {"label", "trusted", "matches", "account_number", "sheet", "every_row"}
    said = stated(options).keys() - one_off
    return any(
        differences(layout, old.layout) or layout.features != old.layout.features
        if old.layout
        else said
        for old in same_file
    )


def _changes_labels(new: StoredImport, earlier: Sequence[StoredImport]) -> bool:
    if (given := new.known.drop_nulls("label").collect()).is_empty():
        return False
    own = pl.concat(old.items.select("item", "label") for old in earlier)
    now = own.update(later_labels(earlier).lazy(), "item")
    return given.lazy().join(now, ["item", "label"], "anti").head(1).collect().height > 0
