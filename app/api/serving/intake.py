"""The bounded queue: how many requests, and how many of their bytes, a worker takes on."""

import asyncio
import io
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from fastapi import Request
from starlette.requests import ClientDisconnect

from app.errors import Refusal
from app.schemas.limits import Limits

# An upload that has been silent for this long gives way to a request that needs its room.
_STALLED_SECONDS = 1
# Other values pass, since some clients put a character set in Content-Encoding.
_COMPRESSIONS = re.compile("gzip|deflate|br|zstd|compress", re.IGNORECASE)


@dataclass(eq=False)
class Place:
    """One request's share of the queue. It has a `deadline` only while its body is arriving."""

    size: int = 0
    last_heard: float = 0
    deadline: asyncio.Timeout | None = None


class Intake:
    """One worker's queue. It is used on the event loop alone, so it needs no lock."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._places: set[Place] = set()

    @contextmanager
    def place(self) -> Iterator[Place]:
        """Hold a place in the queue until the block ends, or refuse the request as `overloaded`."""
        place = Place()
        self._make_room(place, 0)
        self._places.add(place)
        try:
            yield place
        finally:
            self._places.discard(place)

    async def body(self, place: Place, request: Request, max_bytes: int) -> bytes:
        """Read the body into memory, never to disk. Only bytes that have arrived count against the queue."""
        if _COMPRESSIONS.search(request.headers.get("content-encoding", "")):
            detail = "The body is compressed. Send it as it is, without Content-Encoding."
            raise Refusal("unsupported_encoding", detail)

        def expect(size: int) -> None:
            if size > max_bytes:
                raise Refusal("too_large", f"This request may be {max_bytes:,} bytes at most. Send less.")
            place.last_heard = time.monotonic()
            self._make_room(place, size)

        declared = request.headers.get("content-length", "")
        expect(int(declared) if declared.isdecimal() else 0)
        received = io.BytesIO()
        try:
            async with asyncio.timeout(self._limits.max_upload_seconds) as place.deadline:
                async for chunk in request.stream():
                    expect(place.size + len(chunk))
                    place.size += received.write(chunk)
        except (TimeoutError, ClientDisconnect):
            raise Refusal("request_timeout", "The body did not arrive in time. Send it again.") from None
        finally:
            place.deadline = None
        self._places.add(place)  # it may have been told to give way just as its last bytes came
        return received.getvalue()  # shares the buffer, where joining chunks would hold it twice

    def _make_room(self, place: Place, size: int) -> None:
        if self._has_room(place, size):
            return
        silent_since = time.monotonic() - _STALLED_SECONDS
        for other in sorted(self._places, key=lambda other: other.last_heard):
            if other.deadline and other.last_heard < silent_since:
                self._places.remove(other)
                if not other.deadline.expired():
                    other.deadline.reschedule(0)
                if self._has_room(place, size):
                    return
        raise Refusal("overloaded", "The server has more work than it can queue. Try again shortly.")

    def _has_room(self, place: Place, size: int) -> bool:
        others = [other.size for other in self._places if other is not place]
        held = sum(others)
        fits = not held or not size or held + size <= self._limits.max_queue_bytes
        return fits and len(others) < self._limits.max_queue
