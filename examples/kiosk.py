"""An attendance kiosk: camera frames in; a check-in for each visit, and advice for those it cannot name, out.

LBPH_URL=http://127.0.0.1:8000 LBPH_KEY=... python examples/kiosk.py --source "front door" [CAMERA | VIDEO]

The service says what is a new visit, so set the collection's history_days. `GET /events` then has the record.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime

import cv2
import httpx

from app.client import ApiError, Client
from app.schemas.recognition import Identification

# Every frame is another chance to name a stranger, so one match is not enough.
FRAMES_IN_A_ROW = 3
NO_HISTORY = "This collection has no history_days, so nothing is recorded and people may check in twice."


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def check_ins(
    client: Client, frames: Iterable[bytes], source: str | None = None, show: Callable[[str], None] = say
) -> Iterator[str]:
    """Yield a person's id once a visit. `show` is given the service's advice, whenever that changes."""
    arriving: set[str] = set()
    previous, streak, shown = None, 0, ""
    for frame in frames:
        face = nearest_face(client, frame, source)
        person = face.person_id if face else None
        goes_on = face and person == previous and face.repeat is not False
        previous, streak = person, streak + 1 if goes_on else 1
        if face and person and not face.repeat:
            arriving.add(person)
        if person and person in arriving and streak == FRAMES_IN_A_ROW:
            arriving.remove(person)
            yield person
        advice = advice_for(face) if face else ""
        if advice and advice != shown:
            show(advice)
        shown = advice


def advice_for(face: Identification) -> str:
    if face.match:
        return NO_HISTORY if face.repeat is None else ""
    return " ".join(filter(None, [*face.quality.advice, face.hint]))


def nearest_face(client: Client, frame: bytes, source: str | None) -> Identification | None:
    """Return the verdict on the face nearest the camera, or None for an empty frame or a passing outage."""
    with outliving_trouble():
        return client.identify(frame, max_faces=1, source=source)
    return None


def own_collection(client: Client) -> str:
    """Return the collection that the key is bound to, or else the default. Wait for the service to be up."""
    while True:
        with outliving_trouble():
            return client.info().caller.collection or client.collection_name
        time.sleep(1)


@contextmanager
def outliving_trouble() -> Iterator[None]:
    try:
        yield
    except (ApiError, httpx.TransportError) as error:
        if not isinstance(error, ApiError) or error.status >= 500:
            say(f"The service is unavailable: {error}")
        elif error.code != "no_face":
            raise  # such as a wrong key, which waiting will not mend


def camera_frames(device: str) -> Iterator[bytes]:
    camera = cv2.VideoCapture(int(device)) if device.isdecimal() else cv2.VideoCapture(device)
    if not camera.isOpened():
        sys.exit(f"Cannot open the camera or video {device}.")
    while (frame := camera.read())[0]:
        yield cv2.imencode(".jpg", frame[1])[1].tobytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("camera", nargs="?", default="0", help="a camera's number or a video file")
    parser.add_argument("--collection", help="default: the one that the key is bound to, or else `default`")
    parser.add_argument("--source", help="this door's name in the history; default: the key's name")
    asked = parser.parse_args()
    url, key = os.environ.get("LBPH_URL", "http://127.0.0.1:8000"), os.environ.get("LBPH_KEY")
    try:
        with Client(url, key) as service:
            door = service.using(asked.collection or own_collection(service))
            for person_id in check_ins(door, camera_frames(asked.camera), asked.source):
                print(f"{datetime.now():%Y-%m-%d %H:%M:%S} {person_id}", flush=True)
    except ApiError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
