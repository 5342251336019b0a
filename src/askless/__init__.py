"""Label bank transactions for less: ask people only where rules and model fall short."""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from askless.learning.classifier import Classifier

DEFAULT_DATA = "~/.askless"


def load_model(folder: str | PathLike[str]) -> "Classifier":
    """Open an exported model. It works offline."""
    from askless.learning.classifier import Classifier

    return Classifier.load(str(folder))
