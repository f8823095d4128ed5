"""The memory of `lbph watch` and its server is level over an hour of video."""

import time

import cv2
import numpy as np
import psutil

from app.client import Client
from app.schemas.collections import CollectionChange
from harness.cameras import empty_room, write_film
from harness.data import photos_by_person
from harness.servers import Server, Watcher

RATE = 6


def test_memory_is_level_over_an_hour_of_video(tmp_path):
    people = {name: paths[-30:] for name, paths in photos_by_person("nuaa").items()}
    walks, room = [[cv2.imread(str(path)) for path in paths] for paths in people.values()], empty_room()
    # Somebody stands at the door for five seconds in every twenty.
    frames = (frame for turn in range(180) for frame in walks[turn % len(walks)] + [room] * 15 * RATE)
    film = write_film(tmp_path / "hour.avi", frames, RATE, "XVID")
    with Server(tmp_path, "--workers", 1) as server, Client(server.url) as client:
        client.change_collection(CollectionChange(history_days=1, visit_gap_seconds=1))
        for name, paths in list(people.items())[:6]:
            client.enroll(name, *paths[:3], force=True)
        with Watcher(tmp_path, film, url=server.url) as watcher:
            sizes, process = [], psutil.Process(watcher.process.pid)
            while watcher.process.poll() is None:
                sizes.append((process.memory_info().rss / 2**20, server.allocated_mb()))
                time.sleep(0.2)
        assert watcher.process.returncode == 0, watcher.log.read_text()
        matches = list(client.events(action="identify", outcome="match"))
    assert len(watcher.arrivals()) == len(matches) >= 6
    fifths = [np.median(part, axis=0) for part in np.array_split(sizes, 5)]
    print(f"{len(matches)} arrivals; MB in watcher and server, by fifths: {np.round(fifths, 1).tolist()}")
    assert (fifths[-1] < 1.05 * fifths[1]).all()
