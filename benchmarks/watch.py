"""The CPU that `lbph watch` and its server take at a live camera, beside the tutorials' Haar and `predict`.

    ORACLE_PYTHON=... python -m benchmarks.watch [--brief]

Both hold 100 samples. The loop is timed a frame, and charged for each frame that the camera sends.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import cv2
import numpy as np
import psutil

from app.client import Client
from app.schemas.collections import CollectionChange
from benchmarks.service_inputs import fill, save_baseline_crops
from harness.cameras import MjpegCamera, NetworkCamera, RtspCamera, empty_room
from harness.data import photos_by_person
from harness.servers import Server, Watcher

SAMPLES = 100
IS_BRIEF = "--brief" in sys.argv  # which watches for half as long, and at every second camera
SETTLING_SECONDS, SECONDS = (5, 8) if IS_BRIEF else (10, 15)


class SubStream(RtspCamera):
    kilobits = 1000


CAMERAS = {
    "H.264 at 1 Mbit/s": (SubStream, (640, 480), 15),
    "H.264 at 4 Mbit/s": (RtspCamera, (640, 480), 15),
    "Large H.264 at 4 Mbit/s": (RtspCamera, (1280, 960), 15),
    "MJPEG": (MjpegCamera, (640, 480), 15),
    "Large MJPEG": (MjpegCamera, (1280, 960), 30),
}


def filmed(frames: list[np.ndarray], size: tuple[int, int]) -> list[bytes]:
    """Return the frames at this size, with a sensor's noise."""
    random = np.random.default_rng(0)
    noisy = (cv2.resize(frame, size) + random.normal(0, 3, (*size[::-1], 1)) for frame in frames)
    options = [cv2.IMWRITE_JPEG_QUALITY, 80]
    return [
        cv2.imencode(".jpg", frame.clip(0, 255).astype(np.uint8), options)[1].tobytes() for frame in noisy
    ]


def play(camera: NetworkCamera, film: list[bytes], stopped: threading.Event) -> None:
    for frame in itertools.cycle(film):
        if stopped.wait(1 / camera.rate):
            return
        camera.show(frame)


def cores_taken(*pids: int) -> list[float]:
    def cpu_seconds() -> np.ndarray:
        return np.array([sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids])

    time.sleep(SETTLING_SECONDS)
    before = cpu_seconds()
    time.sleep(SECONDS)
    return list((cpu_seconds() - before) / SECONDS)


def row(folder: Path, server: Server, camera: NetworkCamera, film: list[bytes]) -> str:
    stopped = threading.Event()
    threading.Thread(target=play, args=(camera, film, stopped), daemon=True).start()
    with Watcher(folder, camera.url, "--source", camera.port, url=server.url) as watcher:
        watching, serving = cores_taken(watcher.process.pid, server.process.pid)
    baseline = [os.environ["ORACLE_PYTHON"], Path(__file__).with_name("watch_baseline.py")]
    loop = camera.rate * float(subprocess.check_output([*baseline, camera.url, folder / "crops.npy"]))
    stopped.set()
    shares = f"{loop:.1%} | {watching:.1%} | {serving:.1%}"
    return f"{shares} | {(watching + serving) / loop:.3f} | {len(watcher.arrivals())}"


def main() -> None:
    people = {name: paths[-30:] for name, paths in list(photos_by_person("nuaa").items())[-4:]}
    walking_by = [cv2.imread(str(path)) for paths in people.values() for path in paths[5:]]
    scenes = {"Empty room": [empty_room()] * 10, "Busy door": walking_by}
    print(
        "| Camera | Scene | The loop, of a core | Watcher | Server | Ratio | Arrivals |\n|---|---|"
        + "--:|" * 5
    )
    with tempfile.TemporaryDirectory() as name:
        folder, url = Path(name), f"sqlite:///{name}/lbph.db"
        save_baseline_crops(folder / "crops.npy", SAMPLES)
        fill(url, "robust", SAMPLES - 5 * len(people))
        with Server(folder, "--workers", 1, database_url=url) as server, Client(server.url) as client:
            client.change_collection(CollectionChange(history_days=1))
            for person, paths in people.items():
                client.enroll(person, *paths[:5], force=True)
            for stream, (scene, frames) in itertools.product(list(CAMERAS)[:: 1 + IS_BRIEF], scenes.items()):
                kind, size, rate = CAMERAS[stream]
                film = filmed(frames, size)
                with kind(folder, film[0], rate) as camera:
                    label = f"{stream}, {size[0]}x{size[1]}, {rate} a second"
                    print(f"| {label} | {scene} | {row(folder, server, camera, film)} |", flush=True)


if __name__ == "__main__":
    main()
