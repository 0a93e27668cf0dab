"""The console's files. They hold nothing secret, so they need no key."""

from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from app.errors import Code, Problem

router = APIRouter(include_in_schema=False)
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_FILES = {
    file.name: (file.read_bytes(), _TYPES[file.suffix])
    for file in (Path(__file__).parents[2] / "console").iterdir()
    if file.suffix in _TYPES
}
_HEADERS = {
    # With trusted types and no policy, the browser refuses to turn any string into markup.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
}


# Addresses are relative, here and in the page, so that a proxy may add a prefix.
@router.get("/")
async def from_root() -> Response:
    return RedirectResponse("console")


@router.get("/console/")
async def from_folder() -> Response:
    return RedirectResponse("../console")


@router.get("/console")
async def read_page() -> Response:
    return await read_file("index.html")


@router.get("/console/{name}")
async def read_file(name: str) -> Response:
    if name not in _FILES:
        raise Problem(Code.NOT_FOUND)
    content, media_type = _FILES[name]
    return Response(content, headers=_HEADERS, media_type=media_type)
