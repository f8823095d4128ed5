"""Cutting each face as a collection's samples were cut.

A profile that takes ready-made crops as they are cannot compare them with detected faces, which it aligns.
So such a collection records its kind of crop, and a face of the other kind is cut again to suit.
"""

from functools import lru_cache

from app.matching.profile import Profile
from app.schemas.options import ImageOptions
from app.services.faces import Recut, at_least_one
from app.services.galleries import View
from app.services.pipeline import describe
from app.services.service import Service
from app.storage import crop_kinds
from app.storage.collections import CollectionRow
from app.storage.database import Database
from app.vision.cropping import as_detected, as_ready_made
from app.vision.decoding.photo import Photo
from app.vision.face import Face

_SAMPLES_CONSULTED = 64

_HOLDS_CROPS = (
    "This collection holds ready-made crops, and a detected face matches those less well. "
    "Send a crop that is cut as they were with detect=false, or enrol the photos under the robust profile."
)
_HOLDS_DETECTED = (
    "This collection holds detected faces, and a crop sent with detect=false matches those less well. "
    "Send the whole photo without detect=false."
)


def recut_to_enrol(service: Service, row: CollectionRow, profile: Profile, detect: bool) -> Recut | None:
    """Return how to give a new sample the collection's kind, or None if it has that already."""
    if not _is_other_kind(service, row, profile, detect):
        return None
    return lambda photo, face: [*_other_cuts(service, row, profile, photo, face), face][0]


def probe_faces(service: Service, view: View, image: bytes, options: ImageOptions) -> list[Face]:
    """Return an image's faces, largest first, each cut in the way that brings it nearest to the gallery."""
    profile = view.profile

    def nearest_distance(cut: Face) -> list[float]:
        return [found.distance for found in view.gallery.nearest(describe(cut, profile).vector, 1)]

    def recut(photo: Photo, face: Face) -> Face:
        # The face as it came is tried too, since a collection from an earlier release may hold both kinds.
        best = min([*_other_cuts(service, view.row, profile, photo, face), face], key=nearest_distance)
        best.hint = _HOLDS_CROPS if options.detect else _HOLDS_DETECTED
        return best

    differs = _is_other_kind(service, view.row, profile, options.detect)
    faces = service.faces.find(image, profile, options.detect, options.box, recut if differs else None)
    return at_least_one(faces, options.box)


def _is_other_kind(service: Service, row: CollectionRow, profile: Profile, detect: bool) -> bool:
    other = "ready_made" if detect else "detected"
    if profile.aligns_every_face or row.crop_kind != other:
        return False
    # The collection may have been emptied, and an import that is filling it again holds an older row.
    with service.database.connect() as tx:
        return crop_kinds.in_force(tx, row.key) == other


def _other_cuts(
    service: Service, row: CollectionRow, profile: Profile, photo: Photo, face: Face
) -> list[Face]:
    if not face.crop.detected:
        return as_detected(photo, face, profile.crop_side)
    sides = None if profile.crop_side else _range_of_sides(service.database, row.key, row.stamp, profile)
    return as_ready_made(photo, face, profile.crop_side, sides)


# A collection's stamp changes with every write, which keeps this cache true.
@lru_cache(maxsize=64)
def _range_of_sides(
    database: Database, collection: int, _stamp: object, profile: Profile
) -> tuple[int, int] | None:
    with database.connect() as tx:
        stored = crop_kinds.spread_of_histograms(tx, collection, _SAMPLES_CONSULTED)
    sides = [side for each in stored if (side := profile.side_behind(each))]
    return (min(sides), max(sides)) if sides else None
