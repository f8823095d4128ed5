"""Telling a person's folder from one that holds many people, such as a department's.

No fixed distance does it: colleagues in one studio lie nearer to each other than one person's holiday photos
do. So a folder's photos are also compared with those of other folders in the same import. In a department's
folder they are hardly nearer to each other than to those.
"""

import re
from pathlib import Path
from typing import TypeVar

import numpy as np

from app.errors import Refusal
from app.kernels.arrays import Vector
from app.matching.matcher import Matcher
from app.transfer.photos.listing import Listing

Item = TypeVar("Item")
Faces = dict[Path, Vector]

_SURVEYED_FOLDERS = 12
_SURVEYED_PHOTOS = 6
# Photos are of different people when they lie at least this share of the way to other folders' photos.
_PLAINLY_DIFFERENT = 0.95
_PROBABLY_DIFFERENT = 0.88
_POSSIBLY_DIFFERENT = 0.8
# With no other folder to go by, names that could be ids move the limit this far towards a sure match.
_NAMES_WEIGHT = 0.6
# This fits what cameras and people call one photo among several.
_PHOTO_NAME = re.compile(r"\d{1,2}$|(img|dsc|pxl|image|photo|frame|selfie)(?![a-z]{2})|20\d\d-?\d\d-?\d\d")


def survey_of(listing: Listing) -> list[tuple[str, list[Path]]]:
    """Pick a few photos of a few people for the judge to go by, preferring those who have several."""
    several = [person_id for person_id, person in listing.people.items() if len(person.photos) > 1]
    single = [person_id for person_id, person in listing.people.items() if len(person.photos) == 1]
    chosen = [*_spread(several), *_spread(single)][:_SURVEYED_FOLDERS] if several else []
    return [(person_id, _spread(listing.people[person_id].photos, _SURVEYED_PHOTOS)) for person_id in chosen]


def _spread(items: list[Item], count: int = _SURVEYED_FOLDERS) -> list[Item]:
    """Return up to `count` of the items, evenly spaced."""
    count = min(count, len(items))
    return [items[step * len(items) // count] for step in range(count)]


class FolderJudge:
    """A check for mixed folders, which goes by a few faces from a few of an import's folders."""

    def __init__(self, matcher: Matcher, surveyed: dict[str, Faces]) -> None:
        self._matcher, self._surveyed = matcher, surveyed
        several = [(name, faces) for name, faces in surveyed.items() if len(faces) > 1]
        mixed = sum(self._mostly_apart(name, faces, _PROBABLY_DIFFERENT) for name, faces in several)
        self._by_department = mixed > len(several) / 2 and mixed >= min(2, len(surveyed))

    def refusal(self, name: str, faces: Faces) -> Refusal | None:
        """Return a refusal if no one person has more than half of the faces, of which there must be some.

        Where most folders are mixed, each folder must show that it is not, which one photo cannot.
        """
        doubted = self._by_department and _may_be_department(name, faces)
        if doubted and len(faces) == 1:
            return Refusal("face_mismatch", f"Most folders here hold different people, so '{name}' may too.")
        share = _POSSIBLY_DIFFERENT if doubted else _PLAINLY_DIFFERENT
        if (doubted or len(faces) > 2) and self._mostly_apart(name, faces, share):
            return Refusal("face_mismatch", f"The photos of '{name}' mostly show different people.")
        return None

    def _mostly_apart(self, name: str, faces: Faces, share: float) -> bool:
        own, distances = list(faces.values()), self._matcher.profile.distances
        outsiders = [face for other, its in self._surveyed.items() if other != name for face in its.values()]
        named_like_photos = any(_PHOTO_NAME.match(path.stem.lower()) for path in faces)
        named_like_people = _may_be_department(name, faces) and not named_like_photos
        half, among_their_own = len(own) // 2, 0
        for face in own:
            duplicate, limit = self._matcher.base_guard_thresholds(face)
            if outsiders:
                relative = share * float(np.quantile(distances(face, outsiders), half / len(own)))
                limit = min(limit, relative) if named_like_people else relative
            elif named_like_people:
                limit -= _NAMES_WEIGHT * (limit - duplicate)
            to_majority = np.sort(distances(face, own))[half]  # the face itself comes first
            among_their_own += bool(to_majority < max(limit, duplicate))
        return among_their_own <= half


def _may_be_department(name: str, faces: Faces) -> bool:
    """Tell whether the id is a folder's name that its files do not repeat."""
    return all(name in path.parts[:-1] and name not in path.name for path in faces)
