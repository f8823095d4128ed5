"""From bursts to arrivals: when to ask the service, and which of its matches begin a visit."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Any, TypeVar

import cv2
import httpx
import numpy as np

from app.client import ApiError, Client
from app.schemas.recognition import Identification
from app.watch.camera import Burst

log = logging.getLogger(__name__)
Reply = TypeVar("Reply")

_LOOK_ON_SECONDS = 1.5  # after the last change or face, since somebody may stop before they are seen well
_TURN_SECONDS = 5
_STALE_SECONDS = 30  # a live burst that is sent any later would record the wrong time
_PASSING = ("request_timeout", "unexpected_response")  # the second is a proxy's page


class Door:
    def __init__(self, client: Client, source: str | None, is_live: bool) -> None:
        self._client, self._patience = client, _STALE_SECONDS if is_live else math.inf
        self._service_lost = self._reply_lost = False
        self._last_seen: dict[str, tuple[str | None, float]] = {}  # each person's latest event, and when
        while not (info := self._ask(client.info)):
            continue
        self._source, self._max_images = source or info.caller.name, info.limits.max_images

    def arrivals(self, bursts: Iterable[Burst]) -> Iterator[dict[str, Any]]:
        """Yield each arrival. A burst's middle frame tells whether the burst is worth sending."""
        scene, look_until, needs_turn, shown_hints = np.full((24, 32), np.inf), 0.0, False, set[str]()
        recent: list[tuple[float, bytes]] = []
        for seconds, frames in bursts:
            thumbnail = cv2.resize(frames[1][::4, ::4, 1], (32, 24), interpolation=cv2.INTER_AREA)
            if np.count_nonzero(abs(scene - thumbnail) > 10) > 3:  # a clock in the corner changes less
                scene, look_until = thumbnail.astype(float), seconds + _LOOK_ON_SECONDS
            if seconds > look_until:
                continue
            images = [cv2.imencode(".jpg", frame)[1].tobytes() for frame in frames]
            recent = [entry for entry in recent if needs_turn and entry[0] > seconds - _TURN_SECONDS]
            recent += [(seconds, image) for image in images]
            found, hints = self._ask(self._client.detect, images[1]), set[str]()
            if found and found.faces and (reply := self._identify([image for _, image in recent])):
                look_until, needs_turn = seconds + _LOOK_ON_SECONDS, reply.live is not None
                yield from self._new_visits(reply)
                unnamed = [face for face in (reply, *reply.other_faces) if not face.match]
                hints = {hint for face in unnamed for hint in (face.hint, *face.quality.advice) if hint}
            for hint in sorted(hints - shown_hints):
                log.info(hint)
            shown_hints = hints

    def _identify(self, images: list[bytes]) -> Identification | None:
        spread = np.linspace(len(images) - 1, 0, min(len(images), self._max_images), dtype=int)[::-1]
        chosen = [images[index] for index in spread]
        return self._ask(self._client.identify, *chosen, source=self._source, max_faces=100)

    def _new_visits(self, reply: Identification) -> Iterator[dict[str, Any]]:
        for face in (reply, *reply.other_faces):
            if face.person_id is None:
                continue
            event_id, seen = self._last_seen.get(face.person_id, (None, -math.inf))
            self._last_seen[face.person_id] = face.event_id, time.monotonic()
            if face.event_id is None:  # history is off
                is_new = time.monotonic() - seen > reply.visit_gap_seconds
            else:  # the visit may have begun in a request whose reply was lost
                is_new = face.event_id != event_id and (self._reply_lost or not face.repeat)
            if is_new:
                began = (face.event_time or datetime.now(UTC)).isoformat().replace("+00:00", "Z")
                person = {"person_id": face.person_id, "metadata": face.metadata}
                yield person | {"source": self._source, "time": began}
        self._reply_lost = False

    def _ask(self, request: Callable[..., Reply], *images: bytes, **options: object) -> Reply | None:
        """Repeat a request through an outage, until it is stale. A refusal, as of the key, is raised."""
        deadline = time.monotonic() + self._patience
        while time.monotonic() < deadline:
            try:
                reply = request(*images, **options)
                if self._service_lost:
                    log.info("The service is back.")
                self._service_lost = False
                return reply
            except (ApiError, httpx.TransportError) as error:
                if isinstance(error, ApiError) and error.status < 500 and error.code not in _PASSING:
                    if error.code == "no_face":
                        break
                    raise
                if not self._service_lost:
                    log.warning(f"The service is unavailable ({error}). Reconnecting.")
                self._service_lost = self._reply_lost = True
                time.sleep(1)
        return None
