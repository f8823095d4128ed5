"""Doing once, before the first request, everything that is slow the first time."""

from contextlib import suppress

import cv2
import numpy as np

from app.errors import Refusal
from app.matching.gallery import Gallery
from app.matching.matcher import Matcher, Probe
from app.matching.profile import Profile
from app.profiles import PROFILES, profile_class
from app.search.index import Entry
from app.services.pipeline import describe
from app.services.service import Service
from app.vision.decode import open_photo
from app.vision.finder import whole_image

_SIDE = 120
# These are enough for an index to search as it does in a large gallery.
_SAMPLES = 40


def warm_up(service: Service) -> None:
    """Compile the kernels and load the galleries."""
    compile_kernels(service)
    service.galleries.refresh_all()


def compile_kernels(service: Service) -> None:
    """Run every kernel once, which compiles it or reads it from the cache."""
    noise = np.random.default_rng(0).integers(0, 256, (_SIDE, _SIDE), dtype=np.uint8)
    image = cv2.imencode(".png", cv2.blur(noise, (3, 3)))[1].tobytes()
    service.faces.warm_up(image)
    for name in PROFILES:
        for profile in profile_class(name).variants():
            with suppress(Refusal):  # its model is not installed
                _exercise(profile.with_models(service.settings.model_dir), image)


def _exercise(profile: Profile, image: bytes) -> None:
    face = whole_image(open_photo(image, _SIDE**2), profile.crop_side)
    face.quality  # noqa: B018
    histograms, vector = describe(face, profile)
    gallery, stored = Gallery(profile), profile.read_vector(vector.tobytes())
    gallery.add([Entry(key, key % 3, stored) for key in range(_SAMPLES)])
    Matcher(gallery).identify(Probe(vector))
    gallery.nearest_each([vector] * _SAMPLES, 1)
    gallery.remove([1])
    with suppress(Refusal):  # not every profile can explain
        profile.explain(profile.align(face), profile.read_histograms(histograms.tobytes()))
