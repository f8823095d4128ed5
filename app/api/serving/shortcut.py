"""A short way to the image routes. The framework's routing and layers cost a frame about 4% of its time."""

from collections.abc import Iterable

from fastapi import Request
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api.problems import refused
from app.errors import Refusal


class Shortcut:
    """Middleware that calls the handlers of these POST routes itself. They admit their callers as always."""

    def __init__(self, app: ASGIApp, routes: Iterable[APIRoute]) -> None:
        self._app = app
        self._routes = {route.path: (route, route.get_route_handler()) for route in routes}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("method") == "POST" and scope["path"].removeprefix(scope.get("root_path", ""))
        if path not in self._routes:
            await self._app(scope, receive, send)
            return
        scope["route"], handle = self._routes[path]
        request = Request(scope, receive)
        try:
            response = await handle(request)
        except Refusal as refusal:
            response = await refused(request, refusal)
        await response(scope, receive, send)
