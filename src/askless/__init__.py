"""Label bank transactions for less: ask people only where rules and model fall short."""

from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from askless.campaign.frame_campaign import Campaign, Source
    from askless.learning.classifier import Classifier

__all__ = ["DEFAULT_DATA", "Campaign", "Source", "load_model"]

DEFAULT_DATA = "~/.askless"


def load_model(folder: str | PathLike[str]) -> "Classifier":
    """Open an exported model. It works offline, until `with_rules` gives it a remote source."""
    from askless.learning.classifier import Classifier

    return Classifier.load(str(folder))


def __getattr__(name: str) -> Any:
    """These load polars and more, so they are imported on first use."""
    if name in ("Campaign", "Source"):
        return getattr(import_module("askless.campaign.frame_campaign"), name)
    raise AttributeError(f"module 'askless' has no attribute {name!r}")
