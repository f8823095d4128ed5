"""The web console and Swagger UI: static files that use the public API."""

from pathlib import Path

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

CONSOLE = Path(__file__).parents[2] / "console"
_SWAGGER_UI = Path(__file__).parents[1] / "swagger.html"
_PAGE = "index.html"
# Python's own guess comes from the registry on Windows, which may call a module plain text.
_MEDIA_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)


class _ConsoleFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        if path == _PAGE:  # its relative URLs hold only at the root
            raise HTTPException(404)
        return await self.guarded(path, scope)

    async def guarded(self, path: str, scope: Scope) -> Response:
        media_type = _MEDIA_TYPES.get(Path(path).suffix)
        if media_type is None:
            raise HTTPException(404)
        response = await super().get_response(path, scope)
        response.headers.update(
            {"content-type": media_type, "content-security-policy": _POLICY, "referrer-policy": "same-origin"}
        )
        return response


def serve_pages(app: FastAPI) -> None:
    """Add the pages' routes. The files hold no data, so they need no key."""
    files, swagger_ui = _ConsoleFiles(directory=CONSOLE), _SWAGGER_UI.read_bytes()

    async def console(request: Request) -> Response:
        return await files.guarded(_PAGE, request.scope)

    app.add_route("/", console, methods=["GET"], include_in_schema=False)
    app.add_route("/docs", lambda _: HTMLResponse(swagger_ui), methods=["GET"], include_in_schema=False)
    app.mount("/console", files)
