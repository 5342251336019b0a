"""A model's files: dataclasses as JSON, whose tensors are in safetensors and frames in Parquet."""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from safetensors.numpy import load_file, save_file
from torch import Tensor

from askless.errors import InvalidInputError
from askless.learning.default.tensors import array

VERSION = 3
RELEASED_VERSION = 2  # of release 0.1.0, which `released` converts


def write_parts(folder: Path, parts: Mapping[str, Any]) -> None:
    """In the JSON, {"array": name} and {"frame": name} stand for what the other files hold."""
    arrays: dict[str, np.ndarray] = {}
    frames: list[pl.DataFrame] = []

    def plain(part: Any) -> Any:
        if isinstance(part, pl.DataFrame):
            part.write_parquet(folder / f"frame-{len(frames)}.parquet", compression="lz4")
            frames.append(part)
            return {"frame": f"frame-{len(frames) - 1}.parquet"}
        if is_dataclass(part):
            return {field.name: getattr(part, field.name) for field in fields(part)}
        arrays[name := str(len(arrays))] = np.array(
            array(part) if isinstance(part, Tensor) else part, order="C"
        )
        return {"array": name}

    folder.mkdir(parents=True, exist_ok=True)
    facts = json.dumps({"version": VERSION, **parts}, default=plain)
    save_file(arrays, folder / "fitted.safetensors")
    (folder / "fitted.json").write_text(facts, encoding="utf-8")


def read_parts(folder: Path) -> dict[str, Any]:
    """As they were written, but with dictionaries for dataclasses and arrays for tensors."""
    arrays = load_file(folder / "fitted.safetensors")

    def whole(part: dict[str, Any]) -> Any:
        if part.keys() == {"frame"}:
            return pl.read_parquet(folder / Path(part["frame"]).name, glob=False)
        return arrays[part["array"]] if part.keys() == {"array"} else part

    return json.loads((folder / "fitted.json").read_bytes(), object_hook=whole)


def version_of(folder: Path) -> int:
    version = json.loads((folder / "fitted.json").read_bytes())["version"]
    if version > VERSION:
        raise InvalidInputError("This model was written by a newer askless. Upgrade to use it.")
    if version < RELEASED_VERSION:
        raise InvalidInputError("This model is older than askless's first release. Fit it again.")
    return version
