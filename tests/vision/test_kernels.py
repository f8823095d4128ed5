"""Each fast kernel against a plain way of doing the same."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.lbph import textbook
from app.vision.aligning.network import BIN_OF_CODE, UNIFORM_BINS, uniform_histograms
from app.vision.finding import haar
from app.vision.finding.haar import STAGES, WINDOW, find_windows
from app.vision.geometry import CANONICAL, Box, Similarity, warp
from harness.pictures import noise, paths, read, scaled

boxes = st.builds(Box, st.integers(0, 20), st.integers(0, 20), st.integers(0, 20), st.integers(0, 20))


def test_there_are_58_uniform_codes():
    assert np.bincount(BIN_OF_CODE).tolist() == [1] * 58 + [198]


@given(st.integers(1, 11), st.integers(0, 99))
def test_the_aligners_histograms_are_the_textbooks_but_for_rounding(cells, seed):
    image = noise((6 * cells + 2,) * 2, seed)
    bins = BIN_OF_CODE[textbook.pattern_codes(image, radius=1, neighbors=8)]
    expected = (36 * textbook.grid_histograms(bins, UNIFORM_BINS, cells, cells)).round()
    moved_pixels = np.abs(uniform_histograms(image, cells) - expected).sum() / 2
    assert moved_pixels <= 2 + 0.01 * bins.size


def test_the_cascade_accepts_what_opencv_accepts():
    opencv = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_alt2.xml")
    ours, theirs = set(), set()
    for path in paths("lfw", every=90):
        pixels = scaled(read(path).grey(), 0.18)
        ours |= {(path, x, y) for x, y, *_ in find_windows([pixels], [STAGES])[0].tolist()}
        hits = opencv.detectMultiScale(pixels, 2, minNeighbors=0, maxSize=(WINDOW, WINDOW))
        theirs |= {(path, x, y) for x, y, _, _ in hits}
    assert len(theirs) > 100
    assert theirs <= ours
    assert len(ours) < 1.1 * len(theirs)  # OpenCV skips dim windows, and the one after an early failure


def test_sums_of_16_bits_change_no_answer_in_black_and_white(monkeypatch):
    pictures = [scaled(read(path).grey(), 0.18) for path in paths("lfw", every=90)]
    pictures = [np.where(pixels > np.median(pixels), 255, 0).astype(np.uint8) for pixels in pictures]
    narrow, _ = find_windows(pictures, [1] * len(pictures))
    wide = haar._load_cascade.__wrapped__()
    wide.trees["is_narrow"] = False
    monkeypatch.setattr(haar, "_load_cascade", lambda: wide)
    assert narrow[:, 2].max() == STAGES
    assert np.array_equal(narrow, find_windows(pictures, [1] * len(pictures))[0])


@given(st.integers(1, 70), st.integers(1, 70))
def test_the_cascades_windows_lie_inside_the_image(height, width):
    for x, y, *_ in find_windows([noise((height, width))], least_stages=[5])[0]:
        assert x + WINDOW <= width
        assert y + WINDOW <= height


@pytest.mark.parametrize("step", [2, 3, 7])
def test_shrinking_does_not_alias(step):
    stripes = np.tile(np.array([0, 255], np.uint8), (300, 150))
    assert np.ptp(warp(stripes, Similarity(step * 1.03, 20 + 20j), (30, 30))) < 30


@given(boxes, boxes)
def test_overlap_is_shared_pixels_over_covered_pixels(a, b):
    masks = np.zeros((2, 40, 40), bool)
    masks[0][a.slices] = masks[1][b.slices] = True
    assert a.overlap(b) == pytest.approx(masks.all(axis=0).sum() / max(1, masks.any(axis=0).sum()))


@given(st.floats(20, 900), st.floats(-90, 90))
def test_a_pose_is_recovered_from_its_landmarks(side, roll):
    pose = Similarity.of_landmarks(Similarity.of_square(70 + 30j, side, roll).apply(CANONICAL))
    assert (pose.centre, pose.side, pose.roll) == pytest.approx((70 + 30j, side, roll), abs=1e-6)
