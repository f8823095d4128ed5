"""The tables of accuracy in docs/measurements/, beside OpenCV's LBPH on the same photos.

ORACLE_PYTHON=/path/to/python-with-opencv-contrib python -m benchmarks.accuracy [TABLE ...]
"""

import argparse
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
from threadpoolctl import threadpool_limits

from app.evaluation.pairs import compare_pairs
from app.evaluation.photos import People
from app.evaluation.summary import percent
from app.evaluation.trials import MAX_PROBES_PER_DRAW, rank_one
from app.lbph.robust.profile import RobustProfile
from app.matching.profile import Profile
from app.services.pipeline import describe
from app.vision.aligning.aligner import load_aligner
from app.vision.face import Face
from app.vision.geometry import Similarity
from benchmarks import accuracy_galleries as galleries
from benchmarks.accuracy_opencv import (
    OPENCV,
    box_crop,
    described_by_opencv,
    extraction_seconds,
    named_at_best_threshold,
)
from benchmarks.engine_opencv import seconds_each
from harness.guards import guards, suspensions
from training.face_sets import described, find_faces, frontal, lfw_pair_accuracy, near_frontal, profiles
from training.galleries import COVERED, GROUPS, HARD, KIOSKS, OUTSIDERS
from training.gallery_plan import GalleryPlan, draws, kiosk

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SETS = {"orl": "ORL", "caltech": "Caltech", "yale-b": "Yale B", "lfw": "LFW"}
MOST_ENROLLED = {"orl": 20, "caltech": 6, "yale-b": 9, "lfw": 60}
# A table's first row is its heading.
Table = Iterator[list[str]]


def systems(data: Path, name: str, detector: str | None = "haar") -> Iterator[tuple[People, Profile]]:
    """Yield each profile, and then OpenCV. OpenCV is given tight crops whole, which suits it best."""
    for profile in profiles(data).values():
        yield described(data / name, profile, detector), profile
    yield described_by_opencv(data / name, None if name in ("orl", "yale-b") else detector), OPENCV


def matching(data: Path) -> Table:
    yield ["Measure", *(f"`{name}`" for name in profiles(data)), "OpenCV"]
    yield ["LFW pairs right", *(percent(lfw_pair_accuracy(data, *one).rate) for one in systems(data, "lfw"))]
    for label, name, detector, plan in (
        ("ORL, one photo", "orl", "haar", GalleryPlan(40, 1)),
        ("ORL, five photos", "orl", "haar", GalleryPlan(40, 5)),
        ("ORL, five photos, `detect=false`", "orl", None, GalleryPlan(40, 5)),
        ("Caltech, one photo", "caltech", "haar", GalleryPlan(13, 1)),
        ("Yale B, the frontal photo, `detect=false`", "yale-b", None, GalleryPlan(19, 1, frontal, draws=1)),
    ):
        rates = (
            rank_one(draws(people, plan), profile).rate for people, profile in systems(data, name, detector)
        )
        yield [f"Rank-1: {label}", *map(percent, rates)]
    for name, label in SETS.items():
        curves = (compare_pairs(*system)[0] for system in systems(data, name))
        yield [f"Equal error rate: {label}", *(percent(curve.equal_error_rate()) for curve in curves)]


def opencv_kiosks(data: Path) -> Table:
    yield ["Set", "People", "OpenCV's right names at 1% of strangers named"]
    for name, label in SETS.items():
        *_, (people, _) = systems(data, name)
        plan = GalleryPlan(MOST_ENROLLED[name], 3, near_frontal)
        yield [label, str(plan.people), percent(named_at_best_threshold(people, plan).rate)]


def enrolment_guards(data: Path) -> Table:
    yield ["Profile", "Set", "Photos each", "Honest photo", "A stranger's", "A colleague's", "Second id"]
    for profile_name, profile in profiles(data).items():
        for name, photos in (
            ("orl", 3),
            ("orl", 10),
            ("caltech", 3),
            ("caltech", 25),
            ("nuaa", 3),
            ("london", 2),
            ("lfw", 3),
        ):
            people = {
                who: own
                for who, own in described(data / name, profile).items()
                if len(own) > 3 or name == "london"
            }
            refused = vars(guards(people, profile, photos, draws=2 if name == "lfw" else 10)).values()
            amount = "all" if photos > 3 else str(photos)
            yield [
                f"`{profile_name}`",
                (SETS | {"nuaa": "NUAA", "london": "London"})[name],
                amount,
                *(percent(share.rate) for share in refused),
            ]


def suspended_people(data: Path) -> Table:
    yield ["Profile", "Set", "People x photos", "Their photos that get in", "Newcomers kept out"]
    for name, profile in profiles(data).items():
        for folder, enrolled in (("orl", 20), ("caltech", 6), ("nuaa", 4), ("lfw", 60)):
            for size in ((1, 1), (enrolled, 1), (enrolled, 3)):
                shares = suspensions(described(data / folder, profile), profile, *size)
                yield [f"`{name}`", folder, "{} x {}".format(*size), *(percent(one.rate) for one in shares)]


def conditions(data: Path) -> Table:
    yield ["Enrolled", "Probed", "Right name", "Strangers named"]
    profile, folder = RobustProfile(), data / "caltech"
    for enrolled, probed, tilt in (
        ("haar", "haar", 0),
        ("haar", "yunet", 0),
        ("yunet", "haar", 0),
        ("haar", "haar", 20),
        ("haar", "haar", -20),
    ):
        probes = described(folder, profile, probed, tilt)
        result = kiosk(described(folder, profile, enrolled), profile, GalleryPlan(6), probed_as=probes)
        rates = percent(result.named_rightly.rate), percent(result.strangers_named.rate, 2)
        yield [enrolled, f"{probed}, tilted {tilt} degrees" if tilt else probed, *rates]


def speed(data: Path) -> Table:
    faces = [
        found[0] for photos in find_faces(data / "caltech").values() for found in photos.values() if found
    ]
    profile = RobustProfile()

    def from_rough_box(face: Face) -> None:
        box = face.crop.box
        load_aligner().locate(face.crop.pixels, Similarity.of_square(box.centre, box.width))
        describe(Face(face.crop), profile)

    opencv = extraction_seconds([box_crop(face) for face in faces])
    yield ["Step", "Time", "Against OpenCV"]
    for step, seconds in (
        ("OpenCV's histograms of a 100x100 crop", opencv),
        ("Describing an aligned face", seconds_each(lambda face: describe(face, profile), faces)),
        ("Landmarks and describing", seconds_each(lambda face: describe(Face(face.crop), profile), faces)),
        ("The same, after correcting and checking a detector's box", seconds_each(from_rough_box, faces)),
    ):
        yield [step, f"{seconds * 1000:.2f} ms", f"{seconds / opencv:.1f}x"]


TABLES: dict[str, Callable[[Path], Table]] = {
    "matching": matching,
    "kiosks": lambda data: galleries.by_profile(data, KIOSKS, MAX_PROBES_PER_DRAW),
    "opencv": opencv_kiosks,
    "guards": enrolment_guards,
    "suspended": suspended_people,
    "conditions": conditions,
    "hard": lambda data: galleries.by_profile(data, HARD),
    "outsiders": lambda data: galleries.by_profile(data, OUTSIDERS),
    "groups": lambda data: galleries.by_profile(data, GROUPS),
    "covers": lambda data: galleries.by_profile(data, COVERED),
    "targets": galleries.other_targets,
    "prints": galleries.prints,
    "cost": galleries.cost,
    "speed": speed,
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure accuracy beside OpenCV's LBPH.")
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)}; all by default")
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of face sets")
    options = parser.parse_args()
    if unknown := set(options.tables) - set(TABLES):
        parser.error(f"there is no table {', '.join(unknown)}")
    if not os.environ.get("ORACLE_PYTHON"):
        parser.error("set ORACLE_PYTHON to a Python that has opencv-contrib-python-headless")
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        for name in options.tables or TABLES:
            rows = TABLES[name](options.data)
            heading = next(rows)
            print(f"\n## {name}\n\n| {' | '.join(heading)} |\n{'|---' * len(heading)}|")
            for row in rows:
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
