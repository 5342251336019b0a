"""Fetching a pretrained model from Hugging Face, into this machine's cache."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, wait
from pathlib import Path

from askless.errors import InvalidInputError, UnavailableError

DEADLINE_SECONDS: float = 300

# A repository also holds its weights in several other formats.
_FILES = ("*.json", "*.txt", "*.jinja", "*.model", "*.codes", "*.safetensors", "*/pytorch_*.bin")
_OTHER_FORMATS = ["onnx/*", "openvino/*"]
_OLDER_WEIGHTS = "pytorch_model*.bin"


def fetch(name: str, revision: str | None, files: Sequence[str] = ()) -> Path:
    """The model's folder, which is named after its commit. `files` asks for those alone.

    A model that does not exist is bad input. Any other trouble with the hub may pass.
    """
    download: Future[Path] = Future()

    def run() -> None:
        try:
            download.set_result(_download(name, revision, files))
        except Exception as error:  # The hub, the network and the disk each have their own.
            download.set_exception(_judged(error))

    # It goes on past the deadline, so on a slow line a later try finds the files.
    threading.Thread(target=run, name="download", daemon=True).start()
    if not wait([download], DEADLINE_SECONDS).done:
        raise UnavailableError(f"the download had not ended after {DEADLINE_SECONDS:g} s")
    return download.result()


def _download(name: str, revision: str | None, files: Sequence[str]) -> Path:
    from huggingface_hub import list_repo_files, snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    def snapshot(*patterns: str) -> Path:
        wanted = {"allow_patterns": list(patterns), "ignore_patterns": _OTHER_FORMATS}
        return Path(snapshot_download(name, revision=revision, **wanted))  # type: ignore[call-overload]

    disable_progress_bars()  # They would write into the commands' output and the JSON logs.
    folder = snapshot(*files or _FILES)
    if not any(any(folder.glob(needed)) for needed in files or ("*.safetensors", _OLDER_WEIGHTS)):
        # With the hub down, the library returns whatever is cached. This call fails instead.
        list_repo_files(name, revision=revision)
        snapshot(*files or [_OLDER_WEIGHTS])
    return folder


def _judged(error: Exception) -> Exception:
    from huggingface_hub import errors, is_offline_mode

    if isinstance(error, errors.HFValidationError):
        return InvalidInputError("it is neither a folder nor a model's name")
    if is_offline_mode():
        return InvalidInputError("it is not in the cache, and HF_HUB_OFFLINE is set")
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, errors.HfHubHTTPError):
            status = cause.response.status_code
            kind = InvalidInputError if status in (400, 401, 403, 404) else UnavailableError
            return kind(f"the model hub answered HTTP {status}")
        if "CERTIFICATE_VERIFY_FAILED" in str(cause):
            return UnavailableError("the model hub's certificate is not trusted; set SSL_CERT_FILE")
        cause = cause.__cause__
    if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError):
        return InvalidInputError(f"{error.strerror}, in the cache that HF_HOME names")
    return UnavailableError("the model hub cannot be reached")
