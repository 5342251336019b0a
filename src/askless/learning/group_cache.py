"""What a model has worked out for each group, so that a merchant is encoded once."""

from collections.abc import Callable
from itertools import repeat
from threading import Lock

import numpy as np
import polars as pl
from numpy.typing import NDArray

_BYTES_OF_A_KEY = 100  # a dict's entry, with its two integers


class GroupCache:
    """A line of numbers for each group's id, and no text. When it is full, the oldest go."""

    def __init__(self, most_bytes: int = 128 << 20) -> None:
        self._most_bytes = most_bytes
        self._lock = Lock()
        self._places: dict[int, int] = {}
        self._groups = np.empty(0, np.uint64)
        self._values: NDArray[np.float32] | None = None
        self._written = 0

    def get(
        self, groups: pl.Series, compute: Callable[[pl.Series], NDArray[np.float32]]
    ) -> NDArray[np.float32]:
        """Groups x outputs, for distinct groups. `compute` gives that for the new ones."""
        with self._lock:
            found = map(self._places.get, groups.to_list(), repeat(-1))
            places = np.fromiter(found, np.int64, len(groups))
            values = None if self._values is None else self._values[places]
        new = places < 0
        if values is None:
            values = np.array(compute(groups))
        elif new.any():
            values[new] = compute(groups.filter(new))
        else:
            return values
        with self._lock:
            self._keep(groups.to_numpy()[new], values[new])
        return values

    def _keep(self, groups: NDArray[np.uint64], values: NDArray[np.float32]) -> None:
        if self._values is None:  # Memory is taken only as these are filled.
            room = max(1, self._most_bytes // (values.shape[1] * values.itemsize + _BYTES_OF_A_KEY))
            self._groups = np.empty(room, np.uint64)
            self._values = np.empty((room, values.shape[1]), values.dtype)
        room = len(self._groups)
        groups, values = groups[-room:], values[-room:]
        turns = self._written + np.arange(len(groups))
        places = turns % room
        for old in self._groups[places[turns >= room]].tolist():
            self._places.pop(old, None)  # Two threads may have added it at once.
        self._groups[places], self._values[places] = groups, values
        self._places.update(zip(groups.tolist(), places.tolist(), strict=True))
        self._written += len(groups)
