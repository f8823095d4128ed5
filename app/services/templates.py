"""A described face, to and from the form in which it is stored."""

from app.kernels.arrays import Histograms, Vector
from app.matching.profile import Profile
from app.services.pipeline import describe
from app.storage.samples import Template
from app.vision.face import Crop, Face
from app.vision.geometry import Box


def template_of(histograms: Histograms, vector: Vector, crop: Crop | None = None) -> Template:
    return Template(
        histograms=histograms.tobytes(),
        vector=None if vector is histograms else vector.tobytes(),
        face=crop.to_png() if crop else None,
        framing={"box": list(crop.box), "roll": crop.roll, "detected": crop.detected} if crop else None,
    )


def described_again(stored: Template, profile: Profile) -> Template:
    """New histograms and vector from its crop, which it must have."""
    assert stored.face and stored.framing
    framing = stored.framing
    crop = Crop.from_png(stored.face, Box(*framing["box"]), framing["roll"], framing["detected"])
    return template_of(*describe(Face(crop), profile))
