"""Letting a client read a refusal that came before the end of its upload."""

import asyncio
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_PATIENCE_SECONDS = 10


class Lingering:
    """Middleware that sends a reply at once, and discards the rest of the upload before closing.

    Closing a socket with unread bytes resets it, and the client or proxy then never sees the reply. On a
    connection that stays open, uvicorn does the same by itself.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not _closes(scope):
            await self._app(scope, receive, send)
            return
        unread = True

        async def watched() -> Message:
            nonlocal unread
            message = await receive()
            unread = message.get("more_body", False)
            return message

        async def lingering(message: Message) -> None:
            if unread and message["type"] == "http.response.body" and not message.get("more_body"):
                await send({**message, "more_body": True})
                with suppress(TimeoutError):
                    async with asyncio.timeout(_PATIENCE_SECONDS):
                        while unread:
                            await watched()
                message = {"type": "http.response.body"}
            await send(message)

        await self._app(scope, watched, lingering)


def _closes(scope: Scope) -> bool:
    return scope["http_version"] == "1.0" or "close" in Headers(scope=scope).get("connection", "").lower()
