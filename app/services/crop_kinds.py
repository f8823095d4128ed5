"""Cutting a face as a classic collection's samples were cut.

`classic` takes ready-made crops as they are, and cannot compare them with detected faces, which it aligns.
So its collections record their kind of crop, and a face of the other kind is cut again to suit.
"""

from functools import lru_cache
from typing import NamedTuple

from app import hints
from app.matching.gallery import Gallery
from app.matching.profile import Profile
from app.storage import samples
from app.storage.collections import CollectionRow
from app.storage.database import Database
from app.vision.decoding.photo import Photo
from app.vision.face import Face
from app.vision.recutting import as_detected, as_ready_made

_SAMPLES_CONSULTED = 64


class OtherKind(NamedTuple):
    """A collection holds the other kind of crop than a request brings.

    `sides` is the range of its crops' sizes, where they keep their own. `gallery` is for a probe.
    """

    sides: tuple[int, int] | None
    gallery: Gallery | None


def other_kind(
    database: Database, row: CollectionRow, profile: Profile, detect: bool, gallery: Gallery | None = None
) -> OtherKind | None:
    """Return None if the request's faces can be used as they are."""
    other = "ready_made" if detect else "detected"
    if row.crop_kind != other:
        return None
    # The collection may have been emptied, and an import that is filling it again holds an older row.
    if database.read(samples.crop_kind, row.key) != other:
        return None
    any_size = detect and not profile.crop_side
    return OtherKind(_range_of_sides(database, row.key, row.stamp, profile) if any_size else None, gallery)


def recut(photo: Photo, face: Face, profile: Profile, kind: OtherKind) -> Face:
    """Return a new sample cut in the likeliest way, or a probe in the way that is nearest to the gallery."""
    # The face as it came is a choice too, since a collection from an earlier release may hold both kinds.
    if face.crop.detected:
        cuts, hint = [*as_ready_made(photo, face, profile.crop_side, kind.sides), face], hints.HOLDS_CROPS
    else:
        cuts, hint = [*as_detected(photo, face, profile.crop_side), face], hints.HOLDS_DETECTED
    if kind.gallery is None:
        return cuts[0]
    nearest = [kind.gallery.nearest(profile.describe(profile.align(cut)).vector, 1) for cut in cuts]
    distances = [[found.distance for found in each] for each in nearest]
    best = cuts[distances.index(min(distances))]
    best.hint = hint
    return best


# A collection's stamp changes with every write, which keeps this cache true.
@lru_cache(maxsize=64)
def _range_of_sides(
    database: Database, collection: int, _stamp: object, profile: Profile
) -> tuple[int, int] | None:
    stored = database.read(samples.spread_of_histograms, collection, _SAMPLES_CONSULTED)
    sides = [side for each in stored if (side := profile.side_behind(each))]
    return (min(sides), max(sides)) if sides else None
