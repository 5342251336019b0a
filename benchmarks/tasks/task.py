"""A built task, and the helpers that every builder shares."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from askless.errors import InvalidInputError


@dataclass(frozen=True)
class Task:
    """`tables` are by file name. A task with `classes` has a pool.csv and a test.csv."""

    name: str
    tables: dict[str, pl.DataFrame]
    classes: Sequence[str] = field(default=())

    @classmethod
    def of(
        cls, name: str, pool: pl.DataFrame, test: pl.DataFrame, large: pl.DataFrame | None = None
    ) -> "Task":
        """Rows get the ids p0, p1, ... in a pool, and t0, t1, ... in the test file."""

        def numbered(rows: pl.DataFrame, letter: str) -> pl.DataFrame:
            return rows.select(
                pl.format(f"{letter}{{}}", pl.int_range(pl.len())).alias("id"), pl.all()
            )

        tables = {"pool.csv": numbered(pool, "p"), "test.csv": numbered(test, "t")}
        if large is not None:
            tables["large.csv.gz"] = numbered(large, "p")
        named = pl.concat(t.select("^(label|rule)$").unpivot()["value"] for t in tables.values())
        return cls(name, tables, named.drop_nulls().unique().sort().to_list())

    def write(self, out: Path) -> None:
        (folder := out / self.name).mkdir(parents=True, exist_ok=True)
        for file, rows in self.tables.items():
            packing = "gzip" if file.endswith(".gz") else "uncompressed"
            rows.write_csv(folder / file, compression=packing)
        if self.classes:
            (folder / "classes.txt").write_text("\n".join(self.classes) + "\n", encoding="utf-8")

    def describe(self) -> str:
        sizes = ", ".join(f"{file} {len(rows):,} rows" for file, rows in self.tables.items())
        if not self.classes:
            return f"{self.name}: {sizes}"
        test = self.tables["test.csv"]
        right = test["rule"].eq_missing(test["label"]).mean()
        return f"{self.name}: {sizes}, {len(self.classes)} classes, rules {right:.0%} right"


def draw(rows: pl.DataFrame, seed: int, *sizes: int) -> Iterator[pl.DataFrame]:
    """Random parts of these sizes that share no row, and then the rest."""
    if len(rows) < sum(sizes):
        raise InvalidInputError(
            f"The files give {len(rows):,} usable rows where {sum(sizes):,} are needed. "
            "Some may be missing or cut short."
        )
    rows = rows[np.random.default_rng(seed).permutation(len(rows))]
    for size in sizes:
        yield rows.head(size)
        rows = rows[size:]
    yield rows


def read_columns(path: Path, *names: str) -> pl.DataFrame:
    """These columns of a CSV file, as text."""
    try:
        return pl.read_csv(path, infer_schema=False, glob=False).select(names).drop_nulls()
    except pl.exceptions.PolarsError:
        raise InvalidInputError(
            f"{path} is not a CSV file with the columns {', '.join(names)}. Download it again."
        ) from None
