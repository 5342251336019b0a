"""Folders of immutable files, on a disk or in S3. A folder is written once, then only read."""

import os
import re
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from urllib.parse import quote, unquote

import obstore
from obstore.exceptions import BaseError
from obstore.store import from_url

from askless.errors import InvalidInputError, UnavailableError
from askless.runtime.drafts import draft_in, drop_abandoned
from askless.runtime.settings import Settings

UPLOAD_FILE = "upload"

_FULL_BYTES = 1 << 20
# Each request has 30 s, so a large file is fetched in parts.
_PART_BYTES = 16 << 20
# Longer than anything that was loaded from a copy, and may still read it, is kept in memory.
_IDLE_SECONDS = 1_800

# By what the client or the server says; the first that fits counts. Their own messages may quote
# a key.
_CAUSES = {
    "BadScheme": "AWS_ENDPOINT_URL has no TLS, which needs AWS_ALLOW_HTTP=true",
    "InvalidCertificate": "its certificate is not trusted; name its authority with SSL_CERT_FILE",
    "latest/api/token": (
        "the machine's role cannot be reached; allow that, or set AWS_ACCESS_KEY_ID and "
        "AWS_SECRET_ACCESS_KEY"
    ),
    "configured region|PermanentRedirect|AuthorizationHeaderMalformed|IllegalLocation": (
        "the bucket is in another region; set AWS_REGION"
    ),
    "NoSuchBucket": "the bucket that ASKLESS_STORAGE_URL names does not exist",
    "RequestTimeTooSkewed": "this machine's clock is wrong",
    "InvalidAccessKeyId|SignatureDoesNotMatch|ExpiredToken|InvalidToken|401 Unauthorized": (
        "it refused the credentials; check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the role"
    ),
    "AccessDenied|403 Forbidden": (
        "access is denied; the key or role must list, get, put and delete under ASKLESS_STORAGE_URL"
    ),
    "status code: (5..|429)": "it is overloaded or out of order",
    "kind: (Connect|Timeout)": "it is not answering; check AWS_ENDPOINT_URL and AWS_REGION",
}


class Storage:
    """Folders on a disk that every service sees."""

    def __init__(self, root: Path) -> None:
        root.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.root = root

    def read(self, folder: str) -> Path:
        return self.root / folder

    @contextmanager
    def write(self, folder: str) -> Iterator[Path]:
        """Yield a place to fill. Its files are durable once the block ends."""
        path = self.root / folder
        path.mkdir(parents=True, exist_ok=True)
        try:
            yield path
            if any(path.iterdir()):
                flush(*path.rglob("*"), path, *(self.root / up for up in Path(folder).parents))
            else:
                path.rmdir()
        except BaseException:
            shutil.rmtree(path, ignore_errors=True)
            raise

    def copy_out(self, folder: str, target: Path) -> None:
        _copy_files(self.root / folder, target)

    def copy_in(self, source: Path, folder: str) -> None:
        with self.write(folder) as path:
            _copy_files(source, path)

    def folders(self, parent: str) -> list[str]:
        return [f"{parent}/{path.name}" for path in (self.root / parent).glob("*")]

    def delete(self, folder: str) -> None:
        while (self.root / folder).exists():
            with suppress(FileNotFoundError):  # Another replica is deleting it too.
                shutil.rmtree(self.root / folder)

    def check(self) -> None:
        """Raises `UnavailableError` unless the storage can be reached. It changes nothing."""
        if not os.access(self.root, os.R_OK | os.W_OK | os.X_OK):
            raise UnavailableError(
                "The folder for files is missing, or closed to this user; see ASKLESS_STORAGE_URL."
            )

    def is_full(self) -> bool:
        return shutil.disk_usage(self.root).free < _FULL_BYTES

    def drop_stale_copies(self) -> None:
        """A disk needs no copies."""


class ObjectStorage(Storage):
    """Folders in a bucket, read through copies on this machine.

    A copy is made as a draft and then renamed, so it is whole or absent. Copies lie side by side,
    so that the copy of a subfolder is never taken for its parent's.
    """

    def __init__(self, url: str, root: Path) -> None:
        super().__init__(root)
        try:
            retries = {"max_retries": 3, "retry_timeout": timedelta(seconds=20)}
            self.bucket = from_url(url, retry_config=retries)  # type: ignore[call-overload]
        except (BaseError, ValueError):
            raise InvalidInputError("ASKLESS_STORAGE_URL or an AWS_* variable is wrong.") from None
        self._copies, self._drafts = root / "whole", root / "drafts"
        self._copies.mkdir(exist_ok=True)
        self._drafts.mkdir(exist_ok=True)
        self._turns = [threading.Lock() for _ in range(64)]

    def read(self, folder: str) -> Path:
        copy = self._copy_of(folder)
        with self._turns[hash(folder) % len(self._turns)]:
            try:
                os.utime(copy)
            except FileNotFoundError:
                with draft_in(self._drafts) as draft:
                    self.copy_out(folder, draft)
                    _publish(draft, copy)
        return copy

    @contextmanager
    def write(self, folder: str) -> Iterator[Path]:
        with draft_in(self._drafts) as draft:
            yield draft
            if any(draft.iterdir()):
                self.copy_in(draft, folder)
                _publish(draft, self._copy_of(folder))

    def copy_out(self, folder: str, target: Path) -> None:
        sizes = self._sizes(folder)
        if not sizes:
            raise FileNotFoundError(folder)
        for key, size in sizes.items():
            path = target / Path(key).relative_to(folder)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file, _reaching_bucket():
                for start in range(0, size, _PART_BYTES):
                    end = min(start + _PART_BYTES, size)
                    file.write(obstore.get_range(self.bucket, key, start=start, end=end))

    def copy_in(self, source: Path, folder: str) -> None:
        with _reaching_bucket():
            for path in filter(Path.is_file, source.rglob("*")):
                obstore.put(self.bucket, f"{folder}/{path.relative_to(source).as_posix()}", path)

    def folders(self, parent: str) -> list[str]:
        # From the files, as some servers go on listing a folder after it has been emptied.
        names = {Path(key).relative_to(parent).parts[0] for key in self._sizes(parent)}
        return [f"{parent}/{name}" for name in sorted(names)]

    def delete(self, folder: str) -> None:
        for key in self._sizes(folder):
            with suppress(FileNotFoundError), _reaching_bucket():
                obstore.delete(self.bucket, key)
        for copied in self._copied():
            if Path(copied).is_relative_to(folder):
                self._drop_copy(copied)

    def check(self) -> None:
        self._sizes("nothing")

    def drop_stale_copies(self) -> None:
        """Drop the copies that lie idle, and those whose folders were deleted, as by an erasure."""
        # Each running job has a draft, and may still need whatever it has read since then.
        idle_before = min([time.time(), *drop_abandoned(self._drafts)]) - _IDLE_SECONDS
        for folder in self._copied():
            with suppress(FileNotFoundError):
                if self._copy_of(folder).stat().st_mtime < idle_before:
                    self._drop_copy(folder)
        copied = self._copied()  # Before the listing, since a copy follows its folder's upload.
        parents = {folder.rpartition("/")[0] for folder in copied}
        present = {folder for parent in parents for folder in self.folders(parent)}
        for folder in set(copied) - present:
            self._drop_copy(folder)

    def _copy_of(self, folder: str) -> Path:
        return self._copies / quote(folder, safe="")

    def _copied(self) -> list[str]:
        return [unquote(copy.name) for copy in self._copies.iterdir()]

    def _drop_copy(self, folder: str) -> None:
        with draft_in(self._drafts) as draft, suppress(FileNotFoundError):
            self._copy_of(folder).rename(draft / "dropped")

    def _sizes(self, folder: str) -> dict[str, int]:
        with _reaching_bucket():
            pages = obstore.list(self.bucket, folder)
            return {entry["path"]: entry["size"] for page in pages for entry in page}


def _copy_files(source: Path, target: Path) -> None:
    """Not `copytree`, which also copies permissions and hides the cause of a failure."""
    paths = list(source.iterdir())
    target.mkdir(parents=True, exist_ok=True)
    for path in paths:
        (_copy_files if path.is_dir() else shutil.copyfile)(path, target / path.name)


def _publish(draft: Path, copy: Path) -> None:
    flush(*draft.rglob("*"))
    os.utime(draft)
    try:
        draft.rename(copy)
    except OSError:
        if not copy.exists():  # Otherwise another process was quicker.
            raise


def flush(*paths: Path) -> None:
    """Make files and folders outlast a power cut."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _reaching_bucket() -> Iterator[None]:
    try:
        yield
    except (BaseError, FileNotFoundError) as error:
        known = (cause for sign, cause in _CAUSES.items() if re.search(sign, str(error)))
        if (cause := next(known, None)) is None and isinstance(error, FileNotFoundError):
            raise
        cause = cause or f"{type(error).__name__}; `askless doctor` tries it"
        raise UnavailableError(f"Object storage failed: {cause}.") from error


def open_storage(settings: Settings) -> Storage:
    url = settings.storage_url
    if url is None:
        return Storage(settings.data_folder / "files")
    if url.startswith("s3://"):
        return ObjectStorage(url, settings.data_folder / "copies")
    return Storage(Path(url.removeprefix("file://")))
