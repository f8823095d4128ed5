"""Outputs that stored galleries depend on. If one changes, the pipeline's version must change with it."""

import hashlib

import numpy as np
import pytest
from PIL import Image

from app.lbph.classic.profile import ClassicProfile
from app.lbph.robust.profile import RobustProfile
from app.services.pipeline import describe, pipeline_version
from app.vision.face import Crop, Face
from app.vision.geometry import Box
from harness import oracle
from harness.portraits import portrait_file

# Parameters, and the SHA-256 of the histograms that OpenCV 4.14 gives for `crop()` under them.
OPENCV_HISTOGRAMS = [
    ({}, "0835307ecbaf89e4"),
    ({"radius": 2, "neighbors": 6, "grid_x": 7, "grid_y": 5}, "06006e6c4a472458"),
    ({"radius": 3, "neighbors": 12, "grid_x": 2, "grid_y": 3}, "16fc1313312aa920"),
]


def crop():
    """The portrait is a PNG, so its pixels do not depend on a decoder's version."""
    return np.array(Image.open(portrait_file("eileen")).convert("L"))[45:190, 152:297].copy()


def digest(array):
    return hashlib.sha256(array.tobytes()).hexdigest()[:16]


@pytest.mark.parametrize(("parameters", "pinned"), OPENCV_HISTOGRAMS)
def test_classic_histograms_are_opencvs(parameters, pinned):
    profile = ClassicProfile(**parameters, face_size=None)
    assert digest(profile.normalised(profile.histograms(crop()))) == pinned


def test_the_pinned_histograms_are_what_opencv_gives():
    replies = oracle.run_all([{"train": [crop()], **parameters} for parameters, _ in OPENCV_HISTOGRAMS])
    assert [digest(reply.histograms[0]) for reply in replies] == [pinned for _, pinned in OPENCV_HISTOGRAMS]


def test_robust_turns_a_stored_crop_into_the_same_vector():
    profile = RobustProfile()
    vector = describe(Face(Crop(crop(), Box(24, 24, 97, 97), roll=0.0, detected=True)), profile).vector
    # Processors round the warps a little differently, so a value may move by a step or two.
    assert (pipeline_version(profile), vector[-16:].tolist()) == (
        "robust-3-6c6bbd64d808-1-3dcc4f83359a",
        pytest.approx([-42, -12, -67, -24, -50, -62, 51, -92, -111, -9, -16, -61, 55, 6, -72, 75], abs=2),
    )
