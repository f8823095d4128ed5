"""Galleries that strain automatic thresholds: large, mixed and unevenly lit ones."""

import random
import statistics
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from app.evaluation.photos import People, presentation_of
from app.evaluation.protocols import Draw, GalleryPlan, draws, kiosk, run_draws
from app.evaluation.scores import NO_TRIALS
from app.evaluation.summary import KIOSK_COLUMNS, kiosk_row
from app.lbph.classic.profile import ClassicProfile
from app.lbph.robust.profile import RobustProfile
from app.matching.gallery import Gallery
from app.search.index import Entry
from app.services.faces import FaceReader
from app.settings import Settings
from harness.face_sets import described, near_frontal
from training.photos import labelled_photos

PROFILE = RobustProfile()
UPKEEP_WRITES = 200


def hard_galleries(data: Path) -> Iterator[list[str]]:
    yield ["Gallery", *KIOSK_COLUMNS]
    lfw, orl, yale = (described(data / name, PROFILE) for name in ("lfw", "orl", "yale-b"))
    crowd = [own[:1] for own in _training_people(data, lfw).values() if own[0].enrollable]

    def among_crowd(people: People, plan: GalleryPlan, place: float) -> Iterator[Draw]:
        """The drawn people, at a place from 0 (first) to 1 (last) in the order of plan."""
        before = round(place * len(crowd))
        for draw in draws(people, plan):
            probes = [(None if person is None else person + before, shot) for person, shot in draw.probes]
            yield Draw([*crowd[:before], *draw.enrolled, *crowd[before:]], probes)

    for label, people, plan, place in (
        ("60 of LFW, after the crowd", lfw, GalleryPlan(60, draws=5), 1),
        ("20 of ORL, before the crowd", orl, GalleryPlan(20), 0),
        ("20 of ORL, amid the crowd", orl, GalleryPlan(20), 0.5),
        ("20 of ORL, after the crowd", orl, GalleryPlan(20), 1),
        ("9 of Yale B, amid the crowd", yale, GalleryPlan(9, 3, near_frontal), 0.5),
        ("9 of Yale B, after the crowd", yale, GalleryPlan(9, 3, near_frontal), 1),
    ):
        size = plan.people + len(crowd)
        result = run_draws(among_crowd(people, plan, place), PROFILE, size, 3)
        # Claims to be one of the crowd would drown those that matter.
        yield [label, *kiosk_row(replace(result, impostors_verified=NO_TRIALS))]
    evenly_lit = {person: list(filter(near_frontal, shots)) for person, shots in yale.items()}
    for label, people, size in (
        ("any light", yale, 1),
        ("any light", yale, 9),
        ("even light only", evenly_lit, 1),
    ):
        yield [f"Yale B, {label}", *kiosk_row(kiosk(people, PROFILE, GalleryPlan(size, draws=100)))]


def upkeep(data: Path) -> Iterator[list[str]]:
    """Copies of real faces stand in for a large gallery, since only the time is of interest."""
    yield ["Profile", "Samples", "First thresholds after loading", "Thresholds after an enrolment"]
    for name, profile, size in (("robust", PROFILE, 100_000), ("classic", ClassicProfile(), 10_000)):
        shots = [shot for own in described(data / "lfw", profile).values() for shot in own]
        vectors = [shot.vector for shot in shots if shot.vector is not None]
        rng, gallery, seconds = random.Random(0), Gallery(profile), []
        entries = [Entry(key, key // 3, rng.choice(vectors)) for key in range(size + UPKEEP_WRITES)]
        for batch in (entries[:size], *([entry] for entry in entries[size:])):
            gallery.add(batch)
            start = time.thread_time()
            gallery.thresholds()
            seconds.append(time.thread_time() - start)
        times = (f"{1000 * value:.1f} ms" for value in (seconds[0], statistics.median(seconds[1:])))
        yield [f"`{name}`", f"{size:,}", *times]


def _training_people(data: Path, validation: People) -> People:
    """One photo of each. They only fill a gallery, and are never probes."""
    reader = FaceReader(Settings(model_dir=data))
    return {
        person: [presentation_of(person, reader.find(paths[0].read_bytes(), PROFILE, True, None), PROFILE)]
        for person, paths in labelled_photos(data / "lfw", validation.keys()).items()
    }
