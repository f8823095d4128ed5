"""A described face, to and from the form in which it is stored."""

import logging
from typing import Any

from app.errors import Refusal
from app.kernels.arrays import Histograms, Vector
from app.matching.profile import Profile
from app.services.pipeline import describe
from app.storage.samples import Template
from app.vision.face import Crop, Face
from app.vision.geometry import Box

log = logging.getLogger(__name__)


def template_of(histograms: Histograms, vector: Vector, crop: Crop | None = None) -> Template:
    """Return a description as bytes to store, with its crop if that is kept."""
    return Template(
        histograms=histograms.tobytes(),
        vector=None if vector is histograms else vector.tobytes(),
        face=crop.to_png() if crop else None,
        framing=framing_of(crop) if crop else None,
    )


def framing_of(crop: Crop) -> dict[str, Any]:
    """Return where the face lies in its crop, as JSON to store."""
    return {"box": list(crop.box), "roll": crop.roll, "detected": crop.detected}


def crop_of(png: bytes | None, framing: dict[str, Any] | None) -> Crop | None:
    """Return a stored crop, or None if it cannot be read."""
    framing = framing or {}
    try:
        return Crop.from_png(png or b"", Box(*framing["box"]), framing["roll"], framing["detected"])
    except (Refusal, KeyError, TypeError):
        return None


def described_again(stored: Template, profile: Profile) -> Template | None:
    """Return new histograms and a new vector from the sample's crop, or None if that cannot be read."""
    crop = crop_of(stored.face, stored.framing)
    return template_of(*describe(Face(crop), profile)) if crop else None


def report_damage(collection: str, sample_id: str) -> None:
    """Log a sample that has been passed over."""
    facts = {"collection": collection, "sample_id": sample_id}
    log.error("a damaged sample is passed over: erase it and enrol its photo again", extra={"facts": facts})
