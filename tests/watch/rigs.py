"""Scenes at a door, and a webhook's receiver."""

import base64
import threading
import time
from functools import cache

import cv2
import numpy as np
import standardwebhooks

from harness.cameras import HttpServer
from tests.console.photos import photo

KEY = "secret"
SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()
_PEOPLE = {"ann": 0, "bob": 1, "stranger": 2}


@cache
def scene(*names, brightness=0.9):
    """A frame with room for two people side by side."""
    frame = np.full((424, 1280, 3), 90, np.uint8)
    for place, name in enumerate(names):
        jpeg = np.frombuffer(photo(_PEOPLE[name], brightness=brightness), np.uint8)
        frame[:, 640 * place : 640 * (place + 1)] = cv2.imdecode(jpeg, cv2.IMREAD_COLOR)
    return frame


def visits(client):
    """Return the history's matches in the form of the watcher's lines, but for the metadata."""
    fields = {"person_id", "source", "time"}
    events = client.events(action="identify", outcome="match", sort="oldest")
    return [event.model_dump(mode="json", include=fields) for event in events]


def without_metadata(arrivals):
    return [{name: value for name, value in arrival.items() if name != "metadata"} for arrival in arrivals]


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


class Receiver(HttpServer):
    """It checks signatures with the standard's own library. It answers with `statuses` first, when `open`."""

    def __init__(self, *statuses):
        super().__init__()
        self.url, self.statuses = f"http://127.0.0.1:{self.port}/hook?token=hush-hush", list(statuses)
        self.attempts, self.accepted, self.open = [], [], threading.Event()
        self.open.set()

    def answer(self, request):
        body = request.rfile.read(int(request.headers["Content-Length"]))
        arrival = standardwebhooks.Webhook(SECRET).verify(body, dict(request.headers))
        self.attempts.append((request.headers["webhook-id"], arrival))
        self.open.wait()
        status = self.statuses.pop(0) if self.statuses else 204
        if status == 204:
            self.accepted.append(arrival)
        request.send_response(status)
        request.end_headers()
