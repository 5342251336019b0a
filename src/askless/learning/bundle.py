"""A model folder: versioned, self-contained and free of pickles, for any method."""

import atexit
import json
import shutil
import tarfile
import tempfile
from pathlib import Path
from typing import get_args

from askless.domain.groups import NORMALISER_VERSION
from askless.domain.project_settings import LearningOptions
from askless.errors import AsklessError, InvalidInputError
from askless.learning.method import FeatureSpace, Model, method_named

MANIFEST = "model.json"
FORMAT = "askless-model"
VERSION = 1
_METHODS = get_args(LearningOptions.model_fields["method"].annotation)


def save_bundle(
    folder: Path, method_name: str, space: FeatureSpace, model: Model, *, with_encoder: bool = True
) -> None:
    """With its encoder, the folder works without a network."""
    # The manifest is written last, so that a half-written folder is never taken for a model.
    (folder / MANIFEST).unlink(missing_ok=True)
    for part in ("space", "fitted"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    space.save(folder / "space", with_encoder=with_encoder)
    model.save(folder / "fitted")
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "normaliser": NORMALISER_VERSION,
        "method": method_name,
        "classes": [info.name for info in model.classes],
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def load_bundle(folder: Path) -> Model:
    method = method_named(_method_of(folder))
    try:
        return method.load_model(folder / "fitted", method.load_space(folder / "space"))
    except AsklessError:
        raise
    except Exception as error:  # each file format's library has errors of its own
        raise InvalidInputError(
            f"The model in {folder} is incomplete or damaged ({error}). Export it again."
        ) from error


def _method_of(folder: Path) -> str:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError):
        raise InvalidInputError(
            f"{folder} is not a model folder: it has no readable {MANIFEST}."
        ) from None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise InvalidInputError(f"{folder} is not a model folder: askless did not write it.")
    versions = (manifest.get("version"), manifest.get("normaliser"))
    if versions != (VERSION, NORMALISER_VERSION) or manifest.get("method") not in _METHODS:
        raise InvalidInputError(
            f"The model in {folder} was written by a newer askless. Upgrade to use it."
        )
    return str(manifest["method"])


def unpacked(archive: Path) -> Path:
    """A downloaded model as a folder, which lasts as long as the process does."""
    folder = tempfile.mkdtemp(prefix="askless-model-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    try:
        with tarfile.open(archive) as packed:
            packed.extractall(folder, filter="data")
    except tarfile.TarError:
        raise InvalidInputError(f"{archive} is neither a model's folder nor its archive.") from None
    return Path(folder)
