"""Scripts and stylesheets, which are the same for everybody."""

from importlib.resources import files
from pathlib import PurePath

from fastapi import Response

from askless.errors import NotFoundError
from askless.report.page import STATIC
from askless_gateway.access import Who, allow
from askless_gateway.web.rendering import page_router

router = page_router()

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILES = {
    file.name: file
    for folder in (STATIC, files("askless_gateway.web") / "static")
    for file in folder.iterdir()
    if PurePath(file.name).suffix in _TYPES
}


@router.get("/static/{name}", **allow(Who.NO_KEY))
async def get_asset(name: str) -> Response:
    if name not in _FILES:
        raise NotFoundError("There is no such file.")
    return Response(_FILES[name].read_bytes(), media_type=_TYPES[PurePath(name).suffix])
