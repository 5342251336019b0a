"""Chance that depends on an item and a seed alone, and never on a library's version."""

from hashlib import blake2b

import numpy as np
from numpy.typing import ArrayLike, NDArray


def hash_items(items: ArrayLike, seed: int, use: str) -> NDArray[np.uint64]:
    """SplitMix64's output at each item's position: no two items share a hash.

    Each `use` has a stream of its own, so that one draw says nothing about another.
    """
    start = int.from_bytes(blake2b(f"{use}:{seed}".encode(), digest_size=8).digest())
    mixed = np.asarray(items).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(start)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))
