"""Doing once, before the first request, everything that is slow the first time."""

import gc
from contextlib import ExitStack, suppress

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
from app.vision.face import Crop, Face
from app.vision.geometry import Box

_SIDE = 120
# These are enough for an index to search as it does in a large gallery.
_SAMPLES = 40


def warm_up(service: Service) -> None:
    """Run every kernel once, which compiles it unless the cache has it."""
    noise = np.random.default_rng(0).integers(0, 256, (_SIDE, _SIDE), dtype=np.uint8)
    face = Face(Crop(np.asarray(cv2.blur(noise, (3, 3))), Box(0, 0, _SIDE, _SIDE), roll=0.0, detected=False))
    with ExitStack() as afterwards:
        afterwards.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(100_000)  # the compiler makes millions of objects
        service.faces.warm_up(face.crop.to_png())
        for profile in (variant for name in PROFILES for variant in profile_class(name).variants()):
            with suppress(Refusal):  # its model is not installed, or it cannot explain
                _exercise(profile.with_models(service.settings.model_dir), face)


def _exercise(profile: Profile, face: Face) -> None:
    histograms, vector = describe(face, profile)
    gallery, stored = Gallery(profile), profile.read_vector(vector.tobytes())
    gallery.add([Entry(key, key % 3, stored) for key in range(_SAMPLES)])
    Matcher(gallery).identify(Probe(vector, face.quality.judgeable))
    gallery.remove([1])
    profile.explain(profile.align(face), profile.read_histograms(histograms.tobytes()))
