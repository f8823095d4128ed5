"""Each fast kernel against a plain way of doing the same."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.vision.aligning.uniform_lbp import (
    UNIFORM_BIN_OF_CODE,
    UNIFORM_BINS,
    eight_neighbour_codes,
    uniform_histograms,
)
from app.vision.bilinear import sample_affine
from app.vision.finding import cascade
from app.vision.finding.cascade import STAGES, WINDOW, find_windows
from app.vision.geometry import CANONICAL, Box, Similarity
from app.vision.warp import warp
from harness.pictures import noise, paths, read, scaled

boxes = st.builds(Box, st.integers(0, 20), st.integers(0, 20), st.integers(0, 20), st.integers(0, 20))


def test_there_are_58_uniform_codes():
    assert np.bincount(UNIFORM_BIN_OF_CODE).tolist() == [1] * 58 + [198]


@pytest.mark.parametrize("radius", [1, 2, 3, 4])
def test_codes_compare_the_centre_with_points_on_a_circle(radius):
    image = noise((31, 40))
    centre, codes = image[radius:-radius, radius:-radius], eight_neighbour_codes(image, radius)
    for bit in range(8):
        offset = radius * np.exp(-2j * np.pi * bit / 8) + radius * (1 + 1j)
        neighbour = warp(image, Similarity(1, offset), centre.shape[::-1]).astype(int)
        clear = np.abs(neighbour - centre) > 8  # OpenCV places its samples to a 32nd of a pixel only
        assert np.array_equal((codes >> bit & 1)[clear], (neighbour > centre)[clear])


@given(st.integers(1, 3), st.integers(2, 5), st.integers(2, 5), st.integers(0, 99))
def test_histograms_count_each_cell(radius, rows, columns, seed):
    image = noise((27, 33), seed)
    bins = UNIFORM_BIN_OF_CODE[eight_neighbour_codes(image, radius)]
    height, width = bins.shape[0] // rows, bins.shape[1] // columns
    cells = [Box(x * width, y * height, width, height) for y in range(rows) for x in range(columns)]
    expected = [np.bincount(bins[cell.slices].ravel(), minlength=UNIFORM_BINS) for cell in cells]
    assert np.array_equal(uniform_histograms(image, radius, rows, columns), np.concatenate(expected))


def test_the_cascade_accepts_what_opencv_accepts():
    opencv = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_alt2.xml")
    ours, theirs = set(), set()
    for path in paths("lfw", every=90):
        pixels = scaled(read(path).grey(), 0.18)
        ours |= {(path, x, y) for x, y, *_ in find_windows([pixels], [STAGES]).tolist()}
        hits = opencv.detectMultiScale(pixels, 2, minNeighbors=0, maxSize=(WINDOW, WINDOW))
        theirs |= {(path, x, y) for x, y, _, _ in hits}
    assert len(theirs) > 100
    assert theirs <= ours
    assert len(ours) < 1.1 * len(theirs)  # OpenCV skips dim windows, and the one after an early failure


def test_sums_of_16_bits_change_no_answer_in_black_and_white(monkeypatch):
    pictures = [scaled(read(path).grey(), 0.18) for path in paths("lfw", every=90)]
    pictures = [np.where(pixels > np.median(pixels), 255, 0).astype(np.uint8) for pixels in pictures]
    narrow = find_windows(pictures, [1] * len(pictures))
    wide = cascade._load_cascade.__wrapped__()
    wide.trees["is_narrow"] = False
    monkeypatch.setattr(cascade, "_load_cascade", lambda: wide)
    assert narrow[:, 2].max() == STAGES
    assert np.array_equal(narrow, find_windows(pictures, [1] * len(pictures)))


@given(st.integers(1, 70), st.integers(1, 70))
def test_the_cascades_windows_lie_inside_the_image(height, width):
    for x, y, *_ in find_windows([noise((height, width))], least_stages=[5]):
        assert x + WINDOW <= width
        assert y + WINDOW <= height


@given(*[st.integers(1, 90)] * 4, st.integers(0, 99))
def test_sampling_gives_opencvs_pixels(height, width, out_height, out_width, seed):
    image = noise((height, width), seed)
    matrix = np.random.default_rng(seed).normal([0, 0, 20], [0.8, 0.8, 30], (2, 3))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    theirs = cv2.warpAffine(
        image, matrix, (out_width, out_height), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    assert np.array_equal(sample_affine(image, matrix, out_width, out_height), theirs)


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
