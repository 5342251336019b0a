"""The pretrained text encoder: choosing it, loading it and running it."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from askless.errors import InvalidInputError
from askless.learning.device import device

NONE = "none"
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_MAX_TOKENS = 128
_loading = Lock()


class Encoder:
    def __init__(self, setting: str) -> None:
        from sentence_transformers import SentenceTransformer

        self._model: Any = SentenceTransformer(setting, device=str(device()))
        self._model.max_seq_length = min(self._model.max_seq_length or _MAX_TOKENS, _MAX_TOKENS)
        self._lock = Lock()  # the tokenizer keeps state between calls

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Unit vectors, texts x dimensions."""
        with self._lock, torch.inference_mode():
            return self._model.encode(
                list(texts), batch_size=128, normalize_embeddings=True, show_progress_bar=False
            )

    def save(self, folder: Path) -> None:
        with self._lock:
            self._model.save(str(folder), create_model_card=False)


def resolve(setting: str, texts: Sequence[str]) -> str:
    """The setting as it is stored: `auto` is decided, and a folder is made absolute."""
    if setting == "auto":
        return ENGLISH
    if setting.lower() == NONE:
        return NONE
    folder = Path(setting).expanduser()
    return str(folder.resolve()) if folder.is_dir() else setting


def load_encoder(setting: str) -> Encoder:
    """Each encoder is loaded once in a process."""
    with _loading:
        return _load(setting)


@cache
def _load(setting: str) -> Encoder:
    try:
        return Encoder(setting)
    except Exception as error:  # the hub, the network and the file formats each have their own
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise InvalidInputError(
            f"The text encoder {setting!r} could not be loaded ({cause}). Set the encoder to "
            "a sentence-transformers model's name (needs the internet once), to a local folder "
            "that holds such a model, to `auto`, or to `none`, which needs no model."
        ) from error
