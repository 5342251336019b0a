"""The method's files: safetensors arrays, one of which is versioned JSON."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from askless.errors import InvalidInputError

VERSION = 1

_FACTS = "facts.json"


def write(path: Path, arrays: dict[str, NDArray[Any]], facts: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    text = json.dumps({"version": VERSION, **facts}).encode()
    path.write_bytes(save({**arrays, _FACTS: np.frombuffer(text, dtype=np.uint8)}))


def read(path: Path) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
    try:
        arrays = load_file(path)
        facts = json.loads(arrays.pop(_FACTS).tobytes())
    except (OSError, SafetensorError, KeyError, ValueError):
        raise InvalidInputError(f"{path} is missing or damaged.") from None
    if facts["version"] > VERSION:
        raise InvalidInputError(f"{path} was written by a newer askless; upgrade to read it.")
    return arrays, facts
