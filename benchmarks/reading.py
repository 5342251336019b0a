"""Time an import at a bank's size against polars turning the same CSV into Parquet.

    python benchmarks/reading.py [--rows 7700000] [--no-ids] [--data ../shared/data]

Each step runs in a process of its own, so that its peak memory is its own.
"""

import argparse
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from askless.files.importing import ITEM_COLUMN, stage_import
from askless.files.imports import StoredImport
from askless.files.options import Layout, ReadOptions
from askless.files.writing import with_labels, write_table

MORE_ROWS = 10_000


def write_pool(data: Path, path: Path, first: int, count: int, ids: bool) -> None:
    """Toronto's rows again and again, each time with other cents and other merchants."""
    real = pl.read_csv(data / "toronto" / "large.csv.gz")
    with path.open("wb") as file:
        for start in range(first, first + count, real.height):
            lap = start // real.height
            suffix = pl.when(pl.int_range(pl.len()) % 2 == 0).then(pl.lit(f" {chr(65 + lap % 26)}"))
            rows = real.with_columns(
                id=pl.format("p{}", pl.int_range(start, start + pl.len())),
                text=pl.col("text") + suffix.otherwise(pl.lit("")),
                amount=(pl.col("amount") + (lap + bool(first)) / 100).round(2),
            ).head(first + count - start)
            (rows if ids else rows.drop("id")).write_csv(file, include_header=start == first)


def convert(work: Path) -> str:
    pl.scan_csv(work / "pool.csv").sink_parquet(work / "plain.parquet")
    return ""


def stage(
    work: Path, file: str, folder: str, after: str | None = None, date: str | None = None
) -> str:
    earlier = []
    if after:
        layout = Layout.model_validate_json((work / f"{after}.json").read_text())
        earlier.append(StoredImport.open(work / after, layout, "another file"))
    new = stage_import(
        work / file,
        ReadOptions(matches="skip", date=date),
        name=file,
        earlier=earlier,
        first_item=10**9 if after else 1,
        folder=work / folder,
    )
    if new.stored and new.stored.layout:
        (work / f"{folder}.json").write_text(new.stored.layout.model_dump_json())
    return f"added {new.summary.added:,}, known {new.summary.known:,}"


def export(work: Path) -> str:
    original = pl.scan_parquet(work / "pool" / "original.parquet").drop(ITEM_COLUMN)
    labels = pl.scan_parquet(work / "pool" / "items.parquet").select(
        predicted_label=pl.col("group").cast(pl.String),
        confidence=pl.lit(0.9),
        source=pl.lit("model"),
    )
    write_table(with_labels(original, labels), work / "labelled.csv")
    return ""


def _timed(step: Callable[..., str], *arguments: object) -> tuple[float, float, float, str]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = step(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return time.perf_counter() - wall, time.process_time() - cpu, peak, result


def apart(step: Callable[..., object], *arguments: object) -> tuple[float, float, float, str]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_timed, step, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--rows", type=int, default=7_700_000)
    parser.add_argument("--no-ids", action="store_true", help="leave out the id column")
    given = parser.parse_args()
    with TemporaryDirectory() as name:
        work, ids = Path(name), not given.no_ids
        apart(write_pool, given.data, work / "pool.csv", 0, given.rows, ids)
        apart(write_pool, given.data, work / "more.csv", given.rows, MORE_ROWS, ids)
        steps = {
            "polars: CSV to Parquet": (convert, work),
            "import": (stage, work, "pool.csv", "pool"),
            f"import {MORE_ROWS:,} more": (stage, work, "more.csv", "more", "pool"),
            "import a full overlap": (stage, work, "pool.csv", "again", "pool"),
            "the same, read otherwise": (stage, work, "pool.csv", "other", "pool", "none"),
            "export as CSV": (export, work),
        }
        print(f"{'step':24} {'wall s':>7} {'CPU s':>7} {'peak GiB':>9}")
        for title, step in steps.items():
            wall, cpu, peak, result = apart(*step)
            print(f"{title:24} {wall:7.2f} {cpu:7.2f} {peak:9.2f}  {result}", flush=True)


if __name__ == "__main__":
    main()
