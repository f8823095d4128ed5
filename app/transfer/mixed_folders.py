"""Telling a person's folder from one that holds many people, such as a department's.

No fixed distance does it: colleagues in one studio lie nearer to each other than one person's holiday photos
do. So a folder's photos are also compared with those of other folders in the same import. In a department's
folder they are hardly nearer to each other than to those.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from app.kernels.arrays import Vector
from app.matching.matcher import Matcher

SURVEYED_FOLDERS = 12
SURVEYED_PHOTOS = 6
# Photos are of different people when they lie at least this share of the way to other folders' photos.
_PLAINLY_DIFFERENT = 0.95
_PROBABLY_DIFFERENT = 0.92
_POSSIBLY_DIFFERENT = 0.8


class FolderJudge:
    """It knows a few faces from a few of an import's folders, by the id that each folder gives."""

    def __init__(self, matcher: Matcher, surveyed: Mapping[str, Sequence[Vector]]) -> None:
        self._surveyed = {person_id: faces for person_id, faces in surveyed.items() if faces}
        votes = [
            self._mostly_apart(matcher, person_id, faces, _PROBABLY_DIFFERENT, math.inf)
            for person_id, faces in self._surveyed.items()
            if len(faces) > 1
        ]
        self._by_department = sum(votes) > len(votes) / 2 and sum(votes) >= min(2, len(self._surveyed))

    def is_mixed(self, matcher: Matcher, person_id: str, faces: Sequence[Vector], in_folder: bool) -> bool:
        """Say whether no one person has more than half of these faces.

        Where most folders are mixed, each folder must show that it is not, which one photo cannot.
        """
        if not faces:
            return False
        _, mismatch = matcher.base_guard_thresholds(faces[0])
        if self._by_department and in_folder:
            return len(faces) == 1 or self._mostly_apart(
                matcher, person_id, faces, _POSSIBLY_DIFFERENT, mismatch
            )
        return len(faces) > 2 and self._mostly_apart(matcher, person_id, faces, _PLAINLY_DIFFERENT, mismatch)

    def _mostly_apart(
        self, matcher: Matcher, person_id: str, faces: Sequence[Vector], share: float, farthest: float
    ) -> bool:
        outsiders = [
            face for other, theirs in self._surveyed.items() if other != person_id for face in theirs
        ]
        distances, half = matcher.profile.distances, len(faces) // 2
        duplicate, mismatch = matcher.base_guard_thresholds(faces[0])
        among_their_own = 0
        for face in faces:
            limit = mismatch
            if outsiders:
                limit = min(
                    share * float(np.quantile(distances(face, outsiders), half / len(faces))), farthest
                )
            to_majority = np.sort(distances(face, faces))[half]  # the face itself comes first
            among_their_own += bool(to_majority < max(limit, duplicate))
        return among_their_own <= half
