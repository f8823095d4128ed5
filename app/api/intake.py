"""The bounded queue: how many requests, and how many of their bytes, a worker takes on."""

import asyncio
import io
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Request
from starlette.requests import ClientDisconnect

from app.errors import Refusal
from app.schemas.system import Limits


def _overloaded() -> Refusal:
    return Refusal("overloaded", "The server has more work than it can queue. Try again shortly.")


class Intake:
    """Used on the event loop alone, so it needs no lock."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._requests = 0
        self._bytes = 0

    @asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        if self._requests >= self._limits.max_queue:
            raise _overloaded()
        self._requests += 1
        try:
            yield
        finally:
            self._requests -= 1

    @asynccontextmanager
    async def body(self, request: Request, max_bytes: int) -> AsyncIterator[bytes]:
        """The body, in memory and never on disk, counted against the queue until the block ends."""
        reserved = 0

        def reserve(size: int) -> None:
            nonlocal reserved
            if size > max_bytes:
                raise Refusal("too_large", f"This request may be {max_bytes:,} bytes at most. Send less.")
            if size > reserved:
                others = self._bytes - reserved
                if others and others + size > self._limits.max_queue_bytes:
                    raise _overloaded()
                self._bytes, reserved = others + size, size

        try:
            declared = request.headers.get("content-length", "")
            reserve(int(declared) if declared.isdecimal() else 0)
            received = io.BytesIO()
            try:
                async with asyncio.timeout(self._limits.max_upload_seconds):
                    async for chunk in request.stream():
                        reserve(received.tell() + len(chunk))
                        received.write(chunk)
            except (TimeoutError, ClientDisconnect):
                raise Refusal("request_timeout", "The body did not arrive in time. Send it again.") from None
            yield received.getvalue()  # shares the buffer, where joining chunks would hold it twice
        finally:
            self._bytes -= reserved
