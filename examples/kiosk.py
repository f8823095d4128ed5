"""An attendance kiosk: a stream of camera frames in, one check-in a person a day out.

LBPH_URL=http://127.0.0.1:8000 LBPH_KEY=... python examples/kiosk.py [CAMERA_NUMBER | VIDEO_FILE]
"""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime

import cv2
import httpx

from app.client import ApiError, Client

# Every frame is another chance to name a stranger, so one match is not enough.
FRAMES_IN_A_ROW = 3


def check_ins(
    client: Client, frames: Iterable[bytes], today: Callable[[], date] = date.today
) -> Iterator[str]:
    last_check_in: dict[str, date] = {}
    previous, streak = None, 0
    for frame in frames:
        person = who_is_in(client, frame)
        previous, streak = person, streak + 1 if person == previous else 1
        if person and streak >= FRAMES_IN_A_ROW and last_check_in.get(person) != today():
            last_check_in[person] = today()
            yield person


def who_is_in(client: Client, frame: bytes) -> str | None:
    """The person nearest the camera; None for a stranger, an empty frame or a passing outage."""
    try:
        return client.identify(frame, max_faces=1).person_id
    except (ApiError, httpx.TransportError) as error:
        if isinstance(error, ApiError) and error.code == "no_face":
            return None
        if isinstance(error, ApiError) and error.status < 500:
            raise  # such as a wrong key, which waiting will not mend
        print(f"The service is unavailable: {error}", file=sys.stderr)
        return None


def camera_frames(source: str) -> Iterator[bytes]:
    camera = cv2.VideoCapture(int(source)) if source.isdecimal() else cv2.VideoCapture(source)
    if not camera.isOpened():
        sys.exit(f"Cannot open the camera or video {source}.")
    while (frame := camera.read())[0]:
        yield cv2.imencode(".jpg", frame[1])[1].tobytes()


if __name__ == "__main__":
    url, key = os.environ.get("LBPH_URL", "http://127.0.0.1:8000"), os.environ.get("LBPH_KEY")
    with Client(url, key) as service:
        for person_id in check_ins(service, camera_frames(sys.argv[1] if sys.argv[1:] else "0")):
            print(f"{datetime.now():%Y-%m-%d %H:%M:%S} {person_id}", flush=True)
