"""Checks on where output goes, made before any work. Light, so that the client can use them."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, cast, get_args

from askless.errors import InvalidInputError
from askless.runtime.drafts import draft_in, drop_abandoned

TableFormat = Literal["csv", "parquet", "xlsx"]


def check_output(path: Path) -> TableFormat:
    """Refuse a path that a table could not be written to; return the format that it names."""
    suffix = path.suffix.lower().removeprefix(".")
    if suffix not in get_args(TableFormat):
        raise InvalidInputError(f"Cannot write {path.name}: end it in .csv, .parquet or .xlsx.")
    if path.is_dir():
        raise InvalidInputError(f"Cannot write {path}: it is a folder.")
    if not path.parent.is_dir():
        raise InvalidInputError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if not os.access(path.parent, os.W_OK):
        raise InvalidInputError(f"Cannot write {path}: the folder {path.parent} is read-only.")
    return cast(TableFormat, suffix)


def check_model_folder(folder: Path) -> None:
    """Only an empty folder or an earlier model may be replaced."""
    if not folder.exists():
        return
    own = {"model.json", "project.json", "space", "fitted"}
    if not folder.is_dir() or not {path.name for path in folder.iterdir()} <= own:
        raise InvalidInputError(f"Cannot write a model to {folder}: it holds something else.")


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Yield a draft that takes the folder's place once it is whole."""
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    drop_abandoned(folder.parent)
    with draft_in(folder.parent) as draft:
        yield draft
        if folder.exists():
            shutil.rmtree(folder)
        draft.rename(folder)
