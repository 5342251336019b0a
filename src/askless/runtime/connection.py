"""Where a running askless is, and the key for it."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from askless import DEFAULT_DATA
from askless.errors import InvalidInputError, UnavailableError

CONNECTION_FILE = "connection.json"


@dataclass(frozen=True)
class Connection:
    url: str
    key: str

    @classmethod
    def from_environment(cls) -> "Connection":
        """`ASKLESS_URL` and `ASKLESS_KEY`, or else the `askless up` of `ASKLESS_DATA`."""
        url, key = os.environ.get("ASKLESS_URL"), os.environ.get("ASKLESS_KEY")
        if url and not key:
            raise InvalidInputError("ASKLESS_URL is set, so ASKLESS_KEY must be too.")
        if url and key:
            return cls(url, key)
        folder = Path(os.environ.get("ASKLESS_DATA") or DEFAULT_DATA).expanduser()
        local = cls.read(folder)
        if local is None:
            raise UnavailableError(
                f"No askless has run in {folder}. Start one with `askless up`, set ASKLESS_DATA "
                "to its --data folder, or set ASKLESS_URL and ASKLESS_KEY."
            )
        return cls(local.url, key or local.key)

    @classmethod
    def read(cls, folder: Path) -> "Connection | None":
        path = folder / CONNECTION_FILE
        return cls(**json.loads(path.read_bytes())) if path.exists() else None

    def write(self, folder: Path) -> None:
        draft = folder / f".{CONNECTION_FILE}"
        draft.touch(mode=0o600)
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(folder / CONNECTION_FILE)
