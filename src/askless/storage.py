"""Folders of immutable files, on a disk or in S3. A folder is written once, then only read."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import obstore
from filelock import FileLock
from obstore.exceptions import BaseError
from obstore.store import from_url

from askless.errors import UnavailableError
from askless.settings import Settings

UPLOAD_FILE = "upload"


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
                self._keep(folder)
            else:
                path.rmdir()
        except BaseException:
            shutil.rmtree(path, ignore_errors=True)
            raise

    def folders(self, parent: str) -> list[str]:
        return [f"{parent}/{path.name}" for path in (self.root / parent).glob("*")]

    def delete(self, folder: str) -> None:
        if (self.root / folder).exists():
            shutil.rmtree(self.root / folder)

    def drop_stale_copies(self) -> None:
        """A disk needs no copies."""

    def _keep(self, folder: str) -> None:
        path = self.root / folder
        for written in [*path.rglob("*"), path, path.parent]:
            descriptor = os.open(written, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


class ObjectStorage(Storage):
    """Folders in a bucket, read through copies on this machine."""

    def __init__(self, url: str, copies: Path) -> None:
        super().__init__(copies)
        self.bucket = from_url(url)

    def read(self, folder: str) -> Path:
        path = self.root / folder
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self.root / ".lock"), _reaching_bucket():
                if not path.exists():
                    self._download(folder)
        return path

    def folders(self, parent: str) -> list[str]:
        with _reaching_bucket():
            return list(obstore.list_with_delimiter(self.bucket, parent)["common_prefixes"])

    def delete(self, folder: str) -> None:
        with _reaching_bucket():
            for key in self._keys(folder):
                obstore.delete(self.bucket, key)
        super().delete(folder)

    def drop_stale_copies(self) -> None:
        """Drop the copies of folders that were deleted elsewhere, as by an erasure."""
        for marker in (self.root / ".copies").glob("*"):
            folder = marker.read_text()
            with _reaching_bucket():
                if not self._keys(folder):
                    super().delete(folder)
                    marker.unlink(missing_ok=True)

    def _keys(self, folder: str) -> list[str]:
        return [entry["path"] for page in obstore.list(self.bucket, folder) for entry in page]

    def _download(self, folder: str) -> None:
        keys = self._keys(folder)
        if not keys:
            raise FileNotFoundError(folder)
        with tempfile.TemporaryDirectory(dir=self.root) as scratch:
            for key in keys:
                target = Path(scratch, key)
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as file:
                    file.writelines(obstore.get(self.bucket, key).stream())
            self._note_copy(folder)
            Path(scratch, folder).rename(self.root / folder)

    def _keep(self, folder: str) -> None:
        with _reaching_bucket():
            for path in (self.root / folder).rglob("*"):
                if path.is_file():
                    obstore.put(self.bucket, path.relative_to(self.root).as_posix(), path)
        self._note_copy(folder)

    def _note_copy(self, folder: str) -> None:
        (self.root / ".copies").mkdir(exist_ok=True)
        (self.root / ".copies" / folder.replace("/", "_")).write_text(folder)


@contextmanager
def _reaching_bucket() -> Iterator[None]:
    try:
        yield
    except BaseError as error:
        raise UnavailableError(f"Object storage failed ({type(error).__name__}).") from error


def open_storage(settings: Settings) -> Storage:
    url = settings.storage_url
    if url is None:
        return Storage(settings.data_folder / "files")
    if url.startswith("s3://"):
        return ObjectStorage(url, settings.data_folder / "copies")
    return Storage(Path(url.removeprefix("file://")))
