"""The pretrained text encoder: choosing it, loading it and running it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any, cast

import numpy as np
import torch
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from askless.errors import InvalidInputError, UnavailableError
from askless.learning.device import device
from askless.runtime import model_hub

NONE = "none"
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
ENGLISH_PROSE = "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# A model's owner can change it, and features from two revisions do not mix.
_REVISIONS = {
    ENGLISH: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    ENGLISH_PROSE: "e8c3b32edf5434bc2275fc9bab85f82640a19130",
    MULTILINGUAL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}
_ORIGIN_FILE = "askless-origin.txt"  # in a saved encoder: the NAME@REVISION that it came from

# The known share of words is about 0.9 in English prose, 0.6 in merchants' names, else under 0.4.
_ENGLISH_FROM = 0.48
_PROSE_FROM = 0.8
_WORDS_OF_PROSE = 6
_FADING = 0.75  # the weight of a token in the text's opening, against the one before it
_MAX_TOKENS = 128
_TEXTS_AT_ONCE = 4096
_loading = Lock()


class Encoder:
    def __init__(self, folder: Path, origin: str | None) -> None:
        """`origin` is the hub's NAME@REVISION, if the model came from there."""
        from sentence_transformers import SentenceTransformer
        from transformers.utils.logging import disable_progress_bar

        disable_progress_bar()  # It would write into the commands' output and the JSON logs.
        # A saved encoder may be in half precision, about which the library would warn.
        # On texts as short as these, plain attention is quicker than the fused kind.
        settings = {"dtype": "float32", "attn_implementation": "eager"}
        model = SentenceTransformer(str(folder), device=str(device()), model_kwargs=settings)
        self._origin = origin
        self._model = cast(Any, model)
        self._model.eval().to(_fastest_dtype())
        self._layered = hasattr(self._model[0], "auto_model")
        if self._layered:
            self._model.max_seq_length = min(self._model.max_seq_length or _MAX_TOKENS, _MAX_TOKENS)
            self._model[0].auto_model.config.output_hidden_states = True
        self._lock = Lock()  # the tokenizer keeps state between calls

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Texts x 2 x dimensions: the whole text's meaning, and its opening words' in context."""
        parts = []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            with self._lock, torch.inference_mode():
                parts.append(self._embed(list(texts[start : start + _TEXTS_AT_ONCE])))
        return torch.cat(parts).numpy()

    def save(self, folder: Path) -> None:
        with self._lock:
            self._model.save(str(folder), create_model_card=False)
        if self._origin:
            (folder / _ORIGIN_FILE).write_text(self._origin, encoding="utf-8")

    def _embed(self, texts: list[str]) -> torch.Tensor:
        inputs = self._model.preprocess(texts)
        if not self._layered:
            return self._run(inputs)
        # Texts of one length go together: nothing is padded, so no text's batch affects it.
        lengths = inputs["attention_mask"].sum(1)
        tokens_at_once = 65_536 if device().type == "cuda" else 1024
        order, parts = [], []
        for length in lengths.unique().tolist():
            for batch in (lengths == length).nonzero()[:, 0].split(tokens_at_once // length):
                kept = inputs["attention_mask"][batch].bool()
                unpadded = {
                    name: value[batch][kept].view(-1, length) if torch.is_tensor(value) else value
                    for name, value in inputs.items()
                }
                order.append(batch)
                parts.append(self._run(unpadded))
        return torch.cat(parts)[torch.cat(order).argsort()]

    def _run(self, inputs: dict[str, Any]) -> torch.Tensor:
        moved = {k: v.to(device()) if torch.is_tensor(v) else v for k, v in inputs.items()}
        outputs = self._model(moved)
        meaning = outputs["sentence_embedding"].float()
        lead = torch.zeros_like(meaning)
        if layers := outputs.get("all_layer_embeddings"):
            # The last layers have given up a word's role in the text for the text's topic.
            words = layers[len(layers) * 2 // 3][:, 1:, : meaning.shape[1]].float()
            fading = _FADING ** torch.arange(words.shape[1], device=words.device)
            lead[:, : words.shape[2]] = (fading[:, None] * words).sum(1)
        return torch.nn.functional.normalize(torch.stack([meaning, lead], 1), dim=2).cpu()


def resolve(setting: str, names: Sequence[str], *, small_pool: bool) -> str:
    """The setting as it is stored: `none`, a folder's absolute path, or NAME@REVISION."""
    if setting.lower() == NONE:
        return NONE
    if setting == "auto":
        setting = _best_for(names, small_pool)
    if setting in _REVISIONS:
        return f"{setting}@{_REVISIONS[setting]}"
    if (folder := Path(setting).expanduser()).is_dir():
        return str(folder.resolve())
    return _fetch(setting)[1]


def load_encoder(setting: str) -> Encoder:
    """Projects whose copies have one origin share one encoder in memory."""
    folder, origin = _locate(setting)  # Outside the lock, as it may wait for a download.
    with _loading:
        return _load(folder, origin)


@lru_cache(256)
def _locate(setting: str) -> tuple[Path, str | None]:
    if not (folder := Path(setting)).is_dir():
        return _fetch(setting)
    origin = folder / _ORIGIN_FILE
    return folder, origin.read_text(encoding="utf-8") if origin.exists() else None


@cached(LRUCache(4), key=lambda folder, origin: origin or folder)
def _load(folder: Path, origin: str | None) -> Encoder:
    device()  # Its errors are not the encoder's.
    with _explained(origin or str(folder)):
        return Encoder(folder, origin)


def _fetch(setting: str, *files: str) -> tuple[Path, str]:
    """The folder and NAME@REVISION. Release 0.1.0 stored names without a revision."""
    name, _, revision = setting.partition("@")
    if "/" not in name:  # As in sentence-transformers, its own models need no owner's name.
        with suppress(InvalidInputError):
            return _fetch(f"sentence-transformers/{setting}", *files)
    with _explained(setting):
        folder = model_hub.fetch(name, revision or _REVISIONS.get(name), files)
    return folder, f"{name}@{folder.name}"


def _best_for(names: Sequence[str], small_pool: bool) -> str:
    """The larger encoder is six times slower, and earns that on sentences but not on merchants."""
    known = _known_share(names)
    if known < _ENGLISH_FROM:
        return MULTILINGUAL
    wordy = np.median([name.count(" ") + 1 for name in names]) >= _WORDS_OF_PROSE
    return ENGLISH_PROSE if small_pool and wordy and known >= _PROSE_FROM else ENGLISH


def _known_share(names: Sequence[str]) -> float:
    """The share of the longer words that the English encoder knows whole."""
    from tokenizers import Tokenizer

    folder, _ = _fetch(ENGLISH, "tokenizer.json")
    with _explained(ENGLISH):
        known = Tokenizer.from_file(str(folder / "tokenizer.json")).get_vocab()
    words = [word for name in names for word in name.split() if len(word) > 3]
    return sum(word in known for word in words) / max(len(words), 1)


@contextmanager
def _explained(setting: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, torch.OutOfMemoryError):
        raise
    except Exception as error:  # each file format's library has errors of its own
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
        kind = UnavailableError if isinstance(error, UnavailableError) else InvalidInputError
        raise kind(
            f"The text encoder {setting!r} could not be loaded ({cause}). --encoder or "
            "ASKLESS_ENCODER takes a sentence-transformers model's name or `auto` (both need the "
            "internet once), a local folder that holds such a model, or `none`."
        ) from error


def _fastest_dtype() -> torch.dtype:
    if device().type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = any(torch.cpu.get_capabilities().get(unit) for unit in ("avx512_bf16", "amx_bf16"))
    return torch.bfloat16 if native else torch.float32
