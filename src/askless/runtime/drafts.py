"""Folders for unfinished work. They may hold transactions, so none is left behind."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

_PREFIX = ".askless-draft-"
_SYSTEM_TEMPORARY = Path(tempfile.gettempdir())
_REMOVER = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"


@contextmanager
def draft_in(parent: Path) -> Iterator[Path]:
    """Locked while it is in use, which tells it from what a killed process left behind."""
    home = parent / f"{_PREFIX}{int(time.time())}-{secrets.token_hex(8)}"
    try:
        home.mkdir(mode=0o700, parents=True)
        with FileLock(home / "lock", thread_local=False):
            (home / "draft").mkdir()
            yield home / "draft"
    finally:
        shutil.rmtree(home, ignore_errors=True)


def drop_abandoned(parent: Path) -> list[float]:
    """Returns when each of the drafts that are still in use was begun."""
    begun = []
    for draft in parent.glob(f"{_PREFIX}*/draft"):  # That folder is made once the lock is held.
        home = draft.parent
        with suppress(OSError):
            try:
                if home.lstat().st_uid == os.getuid():
                    with FileLock(home / "lock", blocking=False):
                        shutil.rmtree(home, ignore_errors=True)
            except Timeout:
                begun.append(float(home.name.removeprefix(_PREFIX).partition("-")[0]))
    return begun


@contextmanager
def own_temporary_folder() -> Iterator[None]:
    """Make a draft of all this process's temporary files, whichever library writes them."""
    drop_abandoned_temporary_files()
    with draft_in(_SYSTEM_TEMPORARY) as folder:
        tempfile.tempdir = str(folder)
        try:
            yield
        finally:
            tempfile.tempdir = str(_SYSTEM_TEMPORARY)


def drop_abandoned_temporary_files() -> None:
    drop_abandoned(_SYSTEM_TEMPORARY)


@contextmanager
def removed_if_killed(folder: Path) -> Iterator[None]:
    """For a command, which no later start cleans up after. A second process waits for its end."""
    command = [sys.executable, "-I", "-c", _REMOVER, str(folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as remover:
        try:
            yield
        finally:
            remover.kill()
