"""Telling a person's folder from one that holds many people, such as a department's.

No fixed distance does it: colleagues in one studio lie nearer to each other than one person's holiday photos
do. So a folder's photos are also compared with those of other folders in the same import. In a department's
folder they are hardly nearer to each other than to those.
"""

import re
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import NamedTuple, TypeVar

import numpy as np

from app.errors import Refusal
from app.kernels.arrays import Vector
from app.matching.matcher import Matcher
from app.transfer.photos.listing import Listing

Item = TypeVar("Item")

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


class Folder(NamedTuple):
    """Some of the faces that are listed under one id, by their files' paths below the imported folder."""

    person_id: str
    faces: dict[PurePath, Vector]

    @property
    def may_be_department(self) -> bool:
        """Tell whether the id is a folder's name that its files do not repeat."""
        return all(
            self.person_id in path.parts[:-1] and self.person_id not in path.name for path in self.faces
        )


def survey_of(listing: Listing) -> list[tuple[str, list[Path]]]:
    """Pick a few photos of a few people for the judge to go by, preferring those who have several."""
    several = [person_id for person_id, person in listing.people.items() if len(person.photos) > 1]
    single = [
        person_id for person_id, person in listing.people.items() if several and len(person.photos) == 1
    ]
    chosen = [*_spread(several, _SURVEYED_FOLDERS), *_spread(single, _SURVEYED_FOLDERS)][:_SURVEYED_FOLDERS]
    return [(person_id, _spread(listing.people[person_id].photos, _SURVEYED_PHOTOS)) for person_id in chosen]


def _spread(items: Sequence[Item], count: int) -> list[Item]:
    """Return up to `count` of the items, evenly spaced."""
    count = min(count, len(items))
    return [items[step * len(items) // count] for step in range(count)]


class FolderJudge:
    """A check for mixed folders, which goes by a few faces from a few of an import's folders."""

    def __init__(self, matcher: Matcher, surveyed: Sequence[Folder]) -> None:
        self._matcher = matcher
        self._surveyed = [folder for folder in surveyed if folder.faces]
        votes = [
            self._mostly_apart(folder, _PROBABLY_DIFFERENT)
            for folder in self._surveyed
            if len(folder.faces) > 1
        ]
        self._by_department = sum(votes) > len(votes) / 2 and sum(votes) >= min(2, len(self._surveyed))

    def refusal(self, folder: Folder) -> Refusal | None:
        """Return a refusal if no one person has more than half of the faces, of which there must be some.

        Where most folders are mixed, each folder must show that it is not, which one photo cannot.
        """
        doubted, name = self._by_department and folder.may_be_department, folder.person_id
        if doubted and len(folder.faces) == 1:
            detail = f"Most folders here hold different people, so '{name}' is not taken for an id."
            return Refusal("face_mismatch", detail)
        share = _POSSIBLY_DIFFERENT if doubted else _PLAINLY_DIFFERENT
        if (doubted or len(folder.faces) > 2) and self._mostly_apart(folder, share):
            detail = f"The photos of '{name}' mostly show different people, so none is stored."
            return Refusal("face_mismatch", detail)
        return None

    def _mostly_apart(self, folder: Folder, share: float) -> bool:
        faces, distances = list(folder.faces.values()), self._matcher.profile.distances
        others = (other for other in self._surveyed if other.person_id != folder.person_id)
        outsiders = [face for other in others for face in other.faces.values()]
        named_like_people = folder.may_be_department and not any(
            _PHOTO_NAME.match(path.stem.lower()) for path in folder.faces
        )
        half, among_their_own = len(faces) // 2, 0
        for face in faces:
            duplicate, limit = self._matcher.base_guard_thresholds(face)
            if outsiders:
                relative = share * float(np.quantile(distances(face, outsiders), half / len(faces)))
                limit = min(limit, relative) if named_like_people else relative
            elif named_like_people:
                limit -= _NAMES_WEIGHT * (limit - duplicate)
            to_majority = np.sort(distances(face, faces))[half]  # the face itself comes first
            among_their_own += bool(to_majority < max(limit, duplicate))
        return among_their_own <= half
