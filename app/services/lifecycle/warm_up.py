"""Doing once, before the first request, everything that is slow the first time.

Numba compiles on one thread. So `lbph serve` also runs this module as a helper process, which is given the
models' folder and compiles the profiles' kernels into the cache while the server compiles those of vision.
"""

import logging
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from app.errors import Refusal
from app.kernels.jit import compiling
from app.matching.gallery import Gallery
from app.matching.matcher import Matcher, Probe
from app.matching.profile import Profile
from app.profiles import PROFILES, profile_class
from app.search.index import Entry
from app.vision.face import Crop, Face
from app.vision.geometry import CANONICAL, Box, as_coordinates

if TYPE_CHECKING:  # the helper process needs no database
    from app.services.service import Service

log = logging.getLogger(__name__)

_SIDE = 120
# These are enough for an index to search as it does in a large gallery.
_SAMPLES = 40


def warm_up(service: "Service") -> None:
    """Compile the kernels and load the galleries."""
    compile_kernels(service)
    log.info("loading the galleries")
    service.galleries.refresh_all()


def compile_kernels(service: "Service", wait_for_helper: Callable[[], object] | None = None) -> None:
    """Run every kernel once, which compiles it unless the cache has it."""
    with compiling() as compiled:
        crop = _made_up_crop()
        service.faces.warm_up(crop.to_png())
        face = Face(crop)
        face.landmarks, face.quality  # noqa: B018
        if wait_for_helper and compiled:  # or else the cache is full already
            wait_for_helper()
        _warm_profiles(service.settings.model_dir)


def _made_up_crop() -> Crop:
    noise = np.random.default_rng(0).integers(0, 256, (_SIDE, _SIDE), dtype=np.uint8)
    return Crop(np.asarray(cv2.blur(noise, (3, 3))), Box(0, 0, _SIDE, _SIDE), roll=0.0, detected=False)


def _warm_profiles(model_dir: Path) -> None:
    face = Face(_made_up_crop())
    face.landmarks = as_coordinates(CANONICAL)
    # The classic profile comes first. It needs no warp here, which the other half is compiling meanwhile.
    for name in sorted(PROFILES):
        for profile in profile_class(name).variants():
            with suppress(Refusal):  # its model is not installed
                _exercise(profile.with_models(model_dir), face)


def _exercise(profile: Profile, face: Face) -> None:
    histograms, vector = profile.describe(profile.align(face))
    gallery, stored = Gallery(profile), profile.read_vector(vector.tobytes())
    gallery.add([Entry(key, key % 3, stored) for key in range(_SAMPLES)])
    Matcher(gallery).identify(Probe(vector))
    gallery.nearest_each([vector] * _SAMPLES, 1)
    gallery.remove([1])
    with suppress(Refusal):  # not every profile can explain
        profile.explain(profile.align(face), profile.read_histograms(histograms.tobytes()))


if __name__ == "__main__":
    with compiling():
        _warm_profiles(Path(sys.argv[1]))
    os._exit(0)  # the server is waiting, and freeing the compiler's objects would take a while
