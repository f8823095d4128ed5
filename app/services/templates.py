"""A described face, to and from the form in which it is stored."""

import logging
from typing import Any

from app.errors import Refusal
from app.kernels.arrays import Histograms, Vector
from app.matching.profile import Profile
from app.services.crop_kinds import OtherKind, recut
from app.services.pipeline import describe
from app.storage.collections import CropKind
from app.storage.samples import Template
from app.vision.decoding.image_file import MAX_SIDE
from app.vision.decoding.photo import open_photo
from app.vision.face import Crop, Face
from app.vision.geometry import Box

log = logging.getLogger(__name__)


def template_of(
    histograms: Histograms, vector: Vector, crop: Crop | None = None, keep_face: bool = True
) -> Template:
    """Return a description as bytes to store, with the crop's framing, and its pixels if those are kept."""
    return Template(
        histograms=histograms.tobytes(),
        vector=None if vector is histograms else vector.tobytes(),
        face=crop.to_png() if crop and keep_face else None,
        framing=crop.framing if crop else None,
    )


def stored_face(
    png: bytes | None, framing: dict[str, Any] | None, profile: Profile, kind: CropKind | None
) -> Face | None:
    """Return the face in a stored crop, cut as the collection's are, or None if that cannot be read."""
    png, framing = png or b"", framing or {}
    try:
        face = Face(Crop.from_png(png, Box(*framing["box"]), framing["roll"], framing["detected"]))
    except (Refusal, KeyError, TypeError):
        return None
    face.must_be_real = profile.aligns_every_face
    if profile.aligns_every_face or kind != ("ready_made" if face.crop.detected else "detected"):
        return face
    return recut(open_photo(png, MAX_SIDE**2), face, profile, OtherKind(sides=None, gallery=None))


def described_again(stored: Template, profile: Profile, kind: CropKind | None) -> Template | None:
    """Return new histograms and a new vector from the sample's crop, or None if that cannot be read."""
    face = stored_face(stored.face, stored.framing, profile, kind)
    return template_of(*describe(face, profile)) if face else None


def report_damage(collection: str, sample_id: str) -> None:
    """Log a sample that has been passed over."""
    facts = {"collection": collection, "sample_id": sample_id}
    log.error("a damaged sample is passed over: erase it and enrol its photo again", extra={"facts": facts})
