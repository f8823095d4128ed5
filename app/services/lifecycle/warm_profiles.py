"""Running every profile's kernels once. As a program, which takes the models' folder, it fills their cache.

They need none of the detector's or the aligner's, so the two halves can be compiled side by side.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from app.errors import Refusal
from app.kernels.jit import compiling
from app.matching.gallery import Gallery
from app.matching.matcher import Matcher, Probe
from app.matching.profile import Profile
from app.profiles import PROFILES, profile_class
from app.search.index import Entry
from app.services.pipeline import describe
from app.vision.face import Crop, Face
from app.vision.geometry import CANONICAL, Box, as_coordinates

_SIDE = 120
# These are enough for an index to search as it does in a large gallery.
_SAMPLES = 40


def made_up_crop() -> Crop:
    noise = np.random.default_rng(0).integers(0, 256, (_SIDE, _SIDE), dtype=np.uint8)
    return Crop(np.asarray(cv2.blur(noise, (3, 3))), Box(0, 0, _SIDE, _SIDE), roll=0.0, detected=False)


def warm_profiles(model_dir: Path) -> None:
    face = Face(made_up_crop())
    face.landmarks = as_coordinates(CANONICAL)
    # The classic profile comes first. It needs no warp here, which the other half is compiling meanwhile.
    for name in sorted(PROFILES):
        for profile in profile_class(name).variants():
            with suppress(Refusal):  # its model is not installed
                _exercise(profile.with_models(model_dir), face)


def _exercise(profile: Profile, face: Face) -> None:
    histograms, vector = describe(face, profile)
    gallery, stored = Gallery(profile), profile.read_vector(vector.tobytes())
    gallery.add([Entry(key, key % 3, stored) for key in range(_SAMPLES)])
    Matcher(gallery).identify(Probe(vector))
    gallery.nearest_each([vector] * _SAMPLES, 1)
    gallery.remove([1])
    with suppress(Refusal):  # not every profile can explain
        profile.explain(profile.align(face), profile.read_histograms(histograms.tobytes()))


if __name__ == "__main__":
    with compiling():
        warm_profiles(Path(sys.argv[1]))
    os._exit(0)  # the server is waiting, and freeing the compiler's objects would take a while
