"""The face sets, with their faces found once and described under each profile."""

import csv
import io
import re
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from app.evaluation.pairs import Curve, distances_to
from app.evaluation.photos import People, Presentation, presentation_of
from app.evaluation.trials import NO_TRIALS, Share
from app.kernels.arrays import Distances
from app.lbph.robust.profile import RobustProfile
from app.matching.profile import Profile
from app.profiles import PROFILES, profile_class
from app.services.pipeline import FaceReader
from app.settings import Settings
from app.vision.face import Face
from training.covers import covered
from training.photos import VALIDATION_FOLDS, cohort_photos, labelled_photos, validation_people

# Each person's photos by name, with the faces in each.
Faces = dict[str, dict[str, list[Face]]]

NEAR_FRONTAL_DEGREES = 12
# This name stands for one photo each of LFW's training people, who fill galleries and are never probes.
CROWD = "crowd"
# In LFW, London and ORL, under one pair of strangers in 100,000 lies within 0.5 of each other by SFace.
_SAME_PERSON_DISTANCE = 0.42
INFANTS = "fairface-infants"


def profiles(data: Path) -> dict[str, Profile]:
    """Return every profile at its defaults, by name."""
    return {name: profile_class(name)().with_models(data / "models") for name in PROFILES}


def light_angle(name: str) -> int:
    """How far a Yale B photo's lamp is from the front, across or up; 0 for any other photo."""
    angles = re.search(r"A([+-]\d+)E([+-]\d+)", name)
    return max(abs(int(angle)) for angle in angles.groups()) if angles else 0


def near_frontal(shot: Presentation) -> bool:
    return light_angle(shot.name) <= NEAR_FRONTAL_DEGREES


def frontal(shot: Presentation) -> bool:
    return light_angle(shot.name) == 0


def day(shot: Presentation) -> str | None:
    """Return the session of a NUAA frame, and None for any other photo."""
    session = re.search(r"day\d", shot.name)
    return session[0] if session else None


def photos_of(folder: Path) -> dict[str, list[Path]]:
    """Return a set's photos by person, less those that the weights were trained on."""
    if folder.name in ("lfw", CROWD):
        held_out = validation_people(folder.parent / "lfw-pairs.csv")
        people = labelled_photos(folder.parent / "lfw")
        if folder.name == CROWD:
            return {name: paths[:1] for name, paths in people.items() if name not in held_out}
        return {name: people[name] for name in sorted(held_out)}
    if folder.parent.name == "fairface":  # it has no identities, so each photo counts as a person
        return {path.stem: [path] for path in cohort_photos(folder.parent, validation=True)[folder.name]}
    if folder.name == INFANTS:
        return {path.stem: [path] for path in sorted(folder.iterdir())}
    return labelled_photos(folder)


def find_faces(folder: Path, detector: str | None = "haar", tilt: int = 0) -> Faces:
    """Return the faces in each of a set's photos. No detector is `detect=false`."""
    return _found(folder, detector, tilt)


# The wrappers fill in the defaults, which a cache would otherwise tell apart from the same values given.
@cache
def _found(folder: Path, detector: str | None, tilt: int) -> Faces:
    people = photos_of(folder)
    reader = FaceReader(Settings(model_dir=folder.parent / "models" if detector == "yunet" else folder))
    # The default classic profile asks for the same crop as the robust one.
    return {
        person: {
            f"{person}/{p.name}": reader.find(_read(p, tilt), RobustProfile(), bool(detector), None)
            for p in paths
        }
        for person, paths in people.items()
    }


def described(folder: Path, profile: Profile, detector: str | None = "haar", tilt: int = 0) -> People:
    """Return a set's photos as the profile sees them."""
    return _described(folder, profile, detector, tilt)


@cache
def _described(folder: Path, profile: Profile, detector: str | None, tilt: int) -> People:
    return {
        person: [presentation_of(name, faces, profile) for name, faces in photos.items()]
        for person, photos in find_faces(folder, detector, tilt).items()
    }


@cache
def described_with_cover(folder: Path, profile: Profile, kind: str, style: int) -> People:
    """Return a set in which everybody wears the very same drawn cover."""
    return {
        person: [presentation_of(name, faces, profile) for name, faces in photos.items()]
        for person, photos in _found_with_cover(folder, kind, style).items()
    }


def _found_with_cover(folder: Path, kind: str, style: int) -> Faces:
    def wearing(face: Face) -> Face:
        return Face(replace(face.crop, pixels=covered(face.crop.pixels, face.pose, kind, style)))

    return {
        person: {name: list(map(wearing, faces)) for name, faces in photos.items()}
        for person, photos in find_faces(folder).items()
    }


@cache
def repeated_people(folder: Path) -> set[str]:
    """Return those of a FairFace group whom SFace takes for somebody earlier in it. Other sets have none."""
    if folder.parent.name != "fairface":
        return set()
    neural = profiles(folder.parents[1])["neural"]
    shots = {name: shots[0] for name, shots in described(folder, neural).items()}
    photos = list(shots.values())
    return {
        name
        for at, name in enumerate(shots)
        if (distances_to(photos[at], photos[:at], neural) < _SAME_PERSON_DISTANCE).any()
    }


def best_threshold(curve: Curve) -> float:
    """Return the threshold at which the two error rates have their least sum."""
    return float(curve.thresholds[(curve.false_match + curve.false_non_match).argmin()])


def lfw_pair_accuracy(data: Path, people: People, profile: Profile) -> Share:
    """Each validation fold is judged at the threshold that suits the other."""
    right = NO_TRIALS
    for fold in VALIDATION_FOLDS:
        tuning = _pair_distances(data, people, profile, set(VALIDATION_FOLDS) - {fold})
        threshold = best_threshold(Curve(*tuning))
        genuine, impostor = _pair_distances(data, people, profile, {fold})
        hits = np.count_nonzero(genuine < threshold) + np.count_nonzero(impostor >= threshold)
        right = right.plus(int(hits), len(genuine) + len(impostor))
    return right


def _pair_distances(
    data: Path, people: People, profile: Profile, folds: Collection[int]
) -> tuple[Distances, Distances]:
    shots = {shot.name: shot for own in people.values() for shot in own}
    with (data / "lfw-pairs.csv").open(newline="", encoding="utf-8") as file:
        pairs = [row for row in csv.DictReader(file) if int(row["fold"]) in folds]
    distances = np.concatenate(
        [distances_to(shots[p["image_a"]], [shots[p["image_b"]]], profile) for p in pairs]
    )
    same = np.array([pair["same"] == "1" for pair in pairs])
    return distances[same], distances[~same]


def _read(path: Path, tilt: int) -> bytes:
    if not tilt:
        return path.read_bytes()
    tilted = io.BytesIO()
    with Image.open(path) as image:
        image.convert("L").rotate(tilt, Image.Resampling.BICUBIC, expand=True).save(tilted, "BMP")
    return tilted.getvalue()
