"""Requests and replies whose body is a file, sent as it is."""

import codecs
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, StreamingResponse

T = TypeVar("T")

_CHUNK_BYTES = 1 << 20
_MEDIA_TYPE = "application/octet-stream"
_BYTES = {_MEDIA_TYPE: {"schema": {"type": "string", "format": "binary"}}}
FILE_BODY: dict[str, Any] = {"requestBody": {"required": True, "content": _BYTES}}
FILE_REPLY: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": _BYTES}}}
FileName = Annotated[
    str, Query(min_length=1, max_length=255, description="The file's name, for messages.")
]


async def read_small_file(request: Request, name: str, read: Callable[..., T]) -> T:
    """Call `read(path, name=name)` on the body."""
    body = await request.body()

    def through_disk() -> T:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "upload")
            path.write_bytes(body)
            return read(path, name=name)

    return await run_in_threadpool(through_disk)


def file_reply(path: Path, *, marked: bool = False) -> Response:
    """A `marked` file is sent after UTF-8's byte order mark."""
    plain = FileResponse(path, media_type=_MEDIA_TYPE, filename=path.name)
    plain.chunk_size = _CHUNK_BYTES
    if not marked:
        return plain

    def chunks() -> Iterator[bytes]:
        yield codecs.BOM_UTF8
        with path.open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                yield chunk

    headers = {
        "Content-Disposition": plain.headers["content-disposition"],
        "Content-Length": str(len(codecs.BOM_UTF8) + path.stat().st_size),
    }
    return StreamingResponse(chunks(), headers=headers, media_type=_MEDIA_TYPE)
