"""Bursts of frames from a camera, a stream or a file. No message shows an address, for its password."""

import logging
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from queue import Empty, SimpleQueue

import cv2

from app.errors import Refusal

log = logging.getLogger(__name__)

_BURST_FRAMES = 3
_MAX_SIDE = 1280
_SECONDS_BETWEEN_FRAMES = 0.15
_TIMEOUTS = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, 10_000, cv2.CAP_PROP_READ_TIMEOUT_MSEC, 10_000]
# Only these words of FFmpeg's are passed on, since its lines quote the address.
_CAUSES = r"\b[45]\d\d \(?[A-Z][A-Za-z ]+\)?|Connection refused|Failed to resolve|No route|Stream timeout"

# When it was taken, in seconds on the source's own clock, and its frames.
Burst = tuple[float, list[cv2.typing.MatLike]]


class Camera:
    def __init__(self, address: str) -> None:
        self._address, self._stopped = address, threading.Event()
        self.is_live = address.isdecimal() or "://" in address
        if not (self.is_live or Path(address).is_file()):
            raise Refusal("invalid_request", "SOURCE is not a camera's number, a file or an address.")
        self._capture = self._open()
        if not self._capture.isOpened():
            raise Refusal("invalid_request", f"Cannot open SOURCE: {self._cause()}.")

    def bursts(self) -> Generator[Burst]:
        """Yield every burst of a file, or the newest of a live source for ever."""
        if not self.is_live:
            yield from self._read()
            return
        newest: SimpleQueue[Burst] = SimpleQueue()
        threading.Thread(target=self._keep_reading, args=[newest]).start()
        try:
            yield from iter(newest.get, None)
        finally:
            self._stopped.set()

    def _keep_reading(self, newest: SimpleQueue[Burst]) -> None:
        while True:
            for burst in self._read():
                with suppress(Empty):
                    newest.get_nowait()
                newest.put(burst)
            self._capture.release()
            if not self._stopped.is_set():
                log.warning("The camera is lost. Reconnecting.")
            while not self._capture.isOpened():
                if self._stopped.wait(1):
                    return
                self._capture = self._open()
            log.info("The camera is back.")

    def _read(self) -> Iterator[Burst]:
        rate, due, frames = self._capture.get(cv2.CAP_PROP_FPS) or 25, 0.0, []
        if self.is_live and self._capture.get(cv2.CAP_PROP_FOURCC) == cv2.VideoWriter.fourcc(*"MJPG"):
            self._capture.set(cv2.CAP_PROP_FORMAT, -1)  # frames come as JPEGs, so most need no decoding
        for number in count():
            if self._stopped.is_set() or not self._capture.grab():
                return
            seconds = time.monotonic() if self.is_live else number / rate
            frame = self._capture.retrieve()[1] if seconds >= due else None
            if frame is not None and frame.ndim < 3:
                frame = cv2.imdecode(frame, cv2.IMREAD_COLOR)
            if frame is not None:
                due, scale = seconds + _SECONDS_BETWEEN_FRAMES, _MAX_SIDE / max(frame.shape)
                frames.append(cv2.resize(frame, None, fx=scale, fy=scale) if scale < 1 else frame)
            if len(frames) == _BURST_FRAMES:
                yield seconds, frames
                frames = []

    def _open(self) -> cv2.VideoCapture:
        if self._address.isdecimal():
            return cv2.VideoCapture(int(self._address))
        # Each further thread of the decoder would hold back a frame.
        return cv2.VideoCapture(self._address, cv2.CAP_FFMPEG, [*_TIMEOUTS, cv2.CAP_PROP_N_THREADS, 1])

    def _cause(self) -> str:
        """FFmpeg only prints the cause of a failure, so try again in a process whose output we read."""
        if self._address.isdecimal():
            return "no camera has that number, or it is in use or not permitted"
        script = f"import cv2; cv2.VideoCapture(input(), cv2.CAP_FFMPEG, {_TIMEOUTS})"
        warnings = os.environ | {"OPENCV_FFMPEG_LOGLEVEL": "24", "OPENCV_LOG_LEVEL": "WARNING"}
        command, address = [sys.executable, "-P", "-c", script], os.fsencode(self._address)
        tried = subprocess.run(command, input=address, env=warnings, capture_output=True)
        found = re.search(_CAUSES, (tried.stdout + tried.stderr).decode(errors="replace"))
        return found[0] if found else "it holds no video that can be read"
