"""Requests and replies whose body is a file, sent as it is."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool

T = TypeVar("T")

_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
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
