"""Bursts in and arrivals out, against a real server."""

import logging
import time

import cv2
import httpx
import numpy as np
import pytest

from app.client import Client
from app.schemas.collections import CollectionChange
from app.watch.door import Door
from harness.bursts import turning_head
from tests.watch.rigs import KEY, scene, visits, without_metadata


def bursts(*frames):
    return [(number / 2, [frame] * 3) for number, frame in enumerate(frames)]


def names(arrivals):
    return [arrival["person_id"] for arrival in arrivals]


@pytest.fixture
def overheard(server, office):
    """Return a client whose every reply is shown to `listen` first."""

    def client(listen):
        http = httpx.Client(event_hooks={"response": [listen]}, timeout=60)
        return Client(server.url, KEY, collection=office.collection_name, http=http, retries=0)

    return client


def test_each_visit_of_each_face_is_one_arrival_as_in_the_history(office):
    film = bursts(scene(), scene("stranger"), scene("ann", "bob"), scene("ann", "bob"), scene(), scene("bob"))
    arrivals = list(Door(office, "front", False).arrivals(film))
    assert sorted(names(arrivals)) == ["ann", "bob"]
    assert without_metadata(arrivals) == visits(office)
    assert {"name": "Ann\nLée"} in [arrival["metadata"] for arrival in arrivals]
    assert list(Door(office, "front", False).arrivals(film)) == [], "a restarted watcher knows the visits"
    assert names(Door(office, "back", False).arrivals(bursts(scene("ann")))) == ["ann"]


@pytest.mark.parametrize("history_days", [0, 1])
def test_somebody_arrives_again_after_the_gap_with_history_on_or_off(office, history_days):
    def film():
        yield from bursts(scene("ann"), scene("ann"))
        office.change_collection(CollectionChange(visit_gap_seconds=1))
        time.sleep(1.1)
        yield from bursts(scene("ann"))

    office.change_collection(CollectionChange(history_days=history_days))
    assert names(Door(office, None, False).arrivals(film())) == ["ann", "ann"]
    assert len(visits(office)) == 2 * history_days


def test_a_still_room_is_not_sent_and_a_still_face_is(overheard):
    paths, random = [], np.random.default_rng(0)
    door = Door(overheard(lambda reply: paths.append(reply.url.path)), None, False)
    room = [cv2.add(scene(), random.integers(0, 12, scene().shape, np.uint8)) for _ in range(20)]
    for second, frame in enumerate(room):
        cv2.putText(frame, f"12:00:{second:02}", (10, 30), cv2.FONT_HERSHEY_PLAIN, 2, (255, 255, 255), 2)
    assert list(door.arrivals(bursts(*room))) == []
    assert paths == ["/info", *["/detect"] * 4]
    assert names(door.arrivals(bursts(*[scene("ann")] * 6))) == ["ann"]
    assert paths.count("/identify") == 6


def test_a_visit_whose_reply_was_lost_is_printed_once(office, overheard):
    losses = [httpx.ReadError("cut")]

    def lose_the_first_verdict(reply):
        if reply.url.path == "/identify" and losses:
            raise losses.pop()

    door = Door(overheard(lose_the_first_verdict), "front", True)
    arrivals = list(door.arrivals(bursts(scene("ann"), scene("ann"))))
    assert not losses and names(arrivals) == ["ann"] and without_metadata(arrivals) == visits(office)


def test_advice_is_shown_once(office, caplog):
    caplog.set_level(logging.INFO, "app.watch")
    dark = scene("stranger", brightness=0.1)
    assert list(Door(office, None, False).arrivals(bursts(dark, dark))) == []
    advice = office.identify(cv2.imencode(".jpg", dark)[1].tobytes()).quality.advice[0]
    assert caplog.messages.count(advice) == 1


def test_a_turn_is_gathered_over_several_bursts_but_not_over_a_pause(office, caplog):
    caplog.set_level(logging.INFO, "app.watch")
    enrolled, turn = turning_head()
    office.enroll("cy", *enrolled, force=True)
    office.change_collection(CollectionChange(require_liveness=True))
    ahead, left, right = (cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR) for jpeg in turn)
    film = bursts(ahead, ahead, left, ahead, right, ahead)
    with_a_pause = [(when + 10 * (when > 1), frames) for when, frames in film]
    assert list(Door(office, None, False).arrivals(with_a_pause)) == []
    assert "Turn your head further to the right." in caplog.messages
    assert names(Door(office, None, False).arrivals(film)) == ["cy"]
