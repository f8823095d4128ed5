"""Whom the liveness check lets through, and what bursts cost.

    python -m benchmarks.liveness [rates] [strangers] [cost] [robust] [neural] [classic]

The settings were chosen on every second person. `rates` reports on the others, or on those with `tuning`.
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
from fastapi.testclient import TestClient

from app.main import create_app
from app.settings import Settings
from benchmarks.service_inputs import fill
from harness.bursts import MOVES, held_up, moved_prints, narrow_turns, wide_turns
from harness.data import photos_by_person
from harness.models import sface_folder
from harness.servers import Server

Frames = Sequence[bytes | Path]
PROFILES = ("robust", "neural", "classic")
SEEDS = 2
ROUNDS, CALLS_A_ROUND = 4, 10
GALLERIES = (10, 10_000)


def models_for(profile: str, folder: str) -> Path:
    return sface_folder(Path(folder)) if profile == "neural" else Path(folder)


@contextmanager
def service(profile: str) -> Iterator[TestClient]:
    with tempfile.TemporaryDirectory() as name:
        given: dict[str, Any] = {"database_url": f"sqlite:///{name}/lbph.db", "profile": profile}
        models = models_for(profile, name)
        settings = Settings(**given, model_dir=models, allow_anonymous=True, log_level="error")
        with TestClient(create_app(settings)) as http:
            yield http


def post(http: Any, route: str, frames: Frames, **options: Any) -> dict[str, Any]:
    files = [("image", ("frame", f if isinstance(f, bytes) else f.read_bytes())) for f in frames]
    reply: dict[str, Any] = http.post(route, files=files, data=options).json()
    return reply


def rates(profile: str, half: int) -> None:
    """Each person is enrolled alone and claims their id, so no rival can be what refuses an attack."""
    results: dict[str, list[str]] = {}

    def present(kind: str, frames: Frames) -> None:
        reply = post(http, "/verify", frames, person_id="owner", liveness=True)
        said = reply["hint"] if reply.get("reason") == "not_live" else reply.get("reason", reply.get("code"))
        results.setdefault(kind, []).append(said or "passed")

    def enrol(*photos: Path) -> None:
        http.delete("/people/owner")
        assert "samples" in post(http, "/enroll", photos, person_id="owner", force=True)

    with service(profile) as http:
        wide = list(wide_turns().values())[half::2]
        for index, (photo, frames) in enumerate(wide):
            enrol(photo)
            present("real: London, 45 degrees", frames)
            for move in MOVES:
                for seed in range(SEEDS):
                    present(f"attack: {move}", held_up(frames[0].read_bytes(), move, index * SEEDS + seed))
            for step in range(1, 6):
                present("attack: print and another's turns", [frames[0], *wide[index - step][1][1:]])
        narrow = narrow_turns(half)
        for photos, frames in narrow:
            enrol(*photos)
            present("real: ORL", frames)
            for _, others in narrow:
                if others != frames:
                    present("attack: print and another's turns", [*[frames[0]] * 3, *others[1:]])
        for person, sequences in moved_prints().items():
            for frames in sequences if int(person[1:]) % 2 == half else ():
                enrol(frames[0])  # the print itself, so that only liveness can refuse it
                present("attack: NUAA's prints", frames)
    for kind, said in results.items():
        print(f"{profile:8} {kind:36} {said.count('passed'):3} of {len(said):3} pass", dict(Counter(said)))


def strangers(profile: str) -> None:
    """Half of NUAA's and Caltech's people are enrolled, and then the other half."""
    named: dict[tuple[str, int], list[bool]] = {}
    for name in ("nuaa", "caltech"):
        people = list(photos_by_person(name).items())
        for half in (0, 1):
            with service(profile) as http:
                for person, photos in people[half::2]:
                    post(http, "/enroll", photos[:3], person_id=person, force=True)
                for index, (_, photos) in enumerate(people):
                    who = "owners" if index % 2 == half else "strangers"
                    for start in range(3, len(photos) - 4, 5):
                        burst = photos[start : start + 5]
                        for frames in (burst, *([frame] for frame in burst)):
                            match = bool(post(http, "/identify", frames).get("match"))
                            named.setdefault((who, len(frames)), []).append(match)
    for (who, size), each in sorted(named.items()):
        print(f"{profile:8} {who:10} {size} frames: {sum(each)} of {len(each)} named")


def cost(profile: str, samples: int) -> None:
    """The CPU time that a request takes a server with so many more samples. The cases take turns."""
    nuaa, (photo, turns) = photos_by_person("nuaa"), wide_turns()["001"]
    webcam = [path.read_bytes() for path in nuaa["p04"][3:23]]
    cases: dict[str, tuple[Frames, bool]] = {
        "1 webcam frame": (webcam[:1], False),
        "5 webcam frames": (webcam[:5], False),
        "20 webcam frames": (webcam, False),
        "liveness, 3 frames": (turns, True),
        "liveness, 20 frames": ([turns[0]] * 8 + [turns[1]] * 6 + [turns[2]] * 6, True),
    }
    seconds = dict.fromkeys(cases, 0.0)
    with tempfile.TemporaryDirectory() as folder:
        url = f"sqlite:///{folder}/lbph.db"
        fill(url, profile, samples)
        with Server(
            folder, "--workers", 1, database_url=url, model_dir=models_for(profile, folder)
        ) as server:
            for person, photos in (*nuaa.items(), ("turning", [photo])):
                post(server.http, "/enroll", photos[:3], person_id=person, force=True)
            process = psutil.Process(server.process.pid)
            for _ in range(ROUNDS):
                for name, (frames, liveness) in cases.items():
                    seconds[name] -= sum(process.cpu_times()[:2])
                    for _ in range(CALLS_A_ROUND):
                        post(server.http, "/identify", frames, liveness=liveness)
                    seconds[name] += sum(process.cpu_times()[:2])
    for name, total in seconds.items():
        each, ratio = 1000 * total / ROUNDS / CALLS_A_ROUND, total / seconds["1 webcam frame"]
        print(f"{profile:8} {samples:6} samples  {name:20} {each:6.1f} ms  {ratio:4.1f}x")


def main(words: list[str]) -> None:
    parts = [part for part in ("rates", "strangers", "cost") if part in words] or [
        "rates",
        "strangers",
        "cost",
    ]
    for profile in [profile for profile in PROFILES if profile in words] or PROFILES:
        if "rates" in parts:
            rates(profile, half=0 if "tuning" in words else 1)
        if "strangers" in parts:
            strangers(profile)
        if "cost" in parts:
            for samples in GALLERIES:
                cost(profile, samples)


if __name__ == "__main__":
    main(sys.argv[1:])
