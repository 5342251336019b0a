"""The default method: expected error reduction for each unit of money.

Only `route` is imported at once: the other functions need torch, and routing does not.
"""

from importlib import import_module
from typing import Any

from askless.learning.default.routing import route

_HOMES = {
    "build_space": "space",
    "load_space": "space",
    "fit": "fitting",
    "load_model": "opening",
    "rank": "ranking",
}

__all__ = ["route"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
