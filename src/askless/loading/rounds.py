"""The files that the jobs of a round hand to each other."""

from pathlib import Path

import polars as pl

from askless.learning.plan import Ranking
from askless.v1 import store_pb2 as pb

_SNAPSHOT_FILE = "snapshot.pb"


def save_snapshot(folder: Path, snapshot: pb.Snapshot) -> None:
    (folder / _SNAPSHOT_FILE).write_bytes(snapshot.SerializeToString())


def load_snapshot(folder: Path) -> pb.Snapshot:
    return pb.Snapshot.FromString((folder / _SNAPSHOT_FILE).read_bytes())


def save_ranking(folder: Path, ranking: Ranking) -> None:
    (folder / "ranking").touch()  # A ranking may have no table, and a folder needs a file.
    for name, table in ranking.items():
        table.write_parquet(folder / f"{name}.parquet")


def load_ranking(folder: Path) -> Ranking:
    return {path.stem: pl.read_parquet(path, glob=False) for path in folder.glob("*.parquet")}
