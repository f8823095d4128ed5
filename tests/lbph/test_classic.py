import pickle

import numpy as np
import pytest

from app.errors import Refusal
from app.lbph import textbook
from app.lbph.classic.profile import ClassicProfile
from app.search.histograms.distances import TERMS
from tests.lbph.synthetic import picture, retaken

# Neighbour 0 lies to the right, and the rest follow anticlockwise: up 2, left 4, down 8.
TINY = np.array(
    [
        [0, 90, 10, 0],
        [10, 50, 60, 99],
        [80, 20, 70, 30],
        [0, 90, 10, 0],
    ],
    np.uint8,
)
TINY_CODES = [[1 + 2, 1 + 8], [1 + 2 + 4 + 8, 0]]


def test_a_tiny_image_has_the_codes_worked_out_above():
    profile = ClassicProfile(neighbors=4, grid_x=2, grid_y=1, face_size=None)
    left, right = profile.histograms(TINY).reshape(2, 16)
    assert (np.flatnonzero(left).tolist(), np.flatnonzero(right).tolist()) == ([3, 15], [0, 9])
    _, under_grid, codes = profile.explain(TINY, profile.histograms(TINY))
    assert (codes // 17).tolist() == TINY_CODES
    assert under_grid.tolist() == [[50, 60], [20, 70]]


@pytest.mark.parametrize("parameters", [(1, 8, 8, 8), (2, 7, 5, 3), (3, 12, 4, 6), (16, 10, 3, 3)], ids=str)
def test_histograms_are_the_textbooks_bit_for_bit(parameters):
    radius, neighbors, columns, rows = parameters
    profile = ClassicProfile(*parameters, face_size=None)
    # In flat regions every neighbour ties with the centre, and rounding alone decides.
    every_grey = np.kron(np.arange(256, dtype=np.uint8).reshape(16, 16), np.ones((12, 12), np.uint8))
    for face in (picture(0), picture(1, 41, 67), every_grey):
        codes = textbook.pattern_codes(face, radius, neighbors)
        expected = textbook.grid_histograms(codes, 2**neighbors, rows, columns)
        np.testing.assert_array_equal(profile.normalised(profile.histograms(face)), expected, strict=True)


def test_leftover_rows_and_columns_are_dropped():
    profile, face = ClassicProfile(radius=2, grid_x=5, grid_y=3), picture(0, 50, 41)
    _, under_grid, codes = profile.explain(face, profile.histograms(face))
    assert under_grid.shape == codes.shape == (45, 35)
    assert set(profile.histograms(face).reshape(15, 256).sum(axis=1)) == {15 * 7}


def test_the_layout_of_a_face_in_memory_does_not_matter():
    profile, face = ClassicProfile(), picture(0, 200)[::2, ::-2].T
    face.flags.writeable = False
    np.testing.assert_array_equal(profile.histograms(face), profile.histograms(face.copy()))


@pytest.mark.parametrize("change", [lambda grey: grey + 100, lambda grey: 2 * grey, lambda grey: grey**1.13])
def test_a_monotonic_grey_change_barely_moves_the_distance(change):
    # With some grain: in a perfectly flat region, rounding decides the codes, here as in OpenCV.
    grain = np.random.default_rng(0).integers(0, 6, (100, 100), np.uint8)
    profile, face = ClassicProfile(), picture(1) // 3 + grain
    relit, other = np.rint(change(face.astype(float))).astype(np.uint8), picture(2) // 3 + grain.T
    moved, apart = profile.distances(profile.histograms(face), [*map(profile.histograms, (relit, other))])
    assert moved < 0.1 * apart


@pytest.mark.parametrize(("size", "dtype"), [(17, np.uint8), (18, np.uint16), (258, np.uint32)])
def test_counts_take_the_narrowest_type_and_come_back_from_bytes(size, dtype):
    profile = ClassicProfile(grid_x=1, grid_y=1, face_size=None)
    counts = profile.histograms(np.zeros((size, size), np.uint8))
    assert counts.dtype == dtype
    assert profile.vector(counts) is counts
    np.testing.assert_array_equal(profile.read_histograms(counts.tobytes()), counts, strict=True)


@pytest.mark.parametrize(
    "stored", [b"", bytes(16384), b"\1" * 16383, b"\1" * 3 * 16384, b"\1" * 16383 + b"\2"]
)
def test_bytes_that_no_face_gives_are_not_read(stored):
    with pytest.raises(ValueError):
        ClassicProfile().read_histograms(stored)


@pytest.mark.parametrize("size", [10, 33, 100, 257, 700])
@pytest.mark.parametrize("parameters", [{}, {"neighbors": 2, "grid_x": 1, "grid_y": 1}])
def test_counts_are_recovered_from_normalised_histograms(size, parameters):
    profile = ClassicProfile(**parameters)
    counts = profile.histograms(picture(size, size))
    # Counts with a common factor are the same histogram as those of a smaller cell.
    np.testing.assert_array_equal(
        profile.from_normalised(profile.normalised(counts)) * np.gcd.reduce(counts), counts
    )


@pytest.mark.parametrize(
    "spoil",
    [
        np.zeros_like,
        np.negative,
        np.sqrt,
        lambda h: h[1:],
        lambda h: h * np.nan,
        lambda h: h * 1e-30,
        lambda h: h / 2,
    ],
)
def test_other_arrays_are_not_taken_for_normalised_histograms(spoil):
    profile = ClassicProfile()
    with pytest.raises(Refusal):
        profile.from_normalised(spoil(profile.normalised(profile.histograms(picture(0)))))


@pytest.mark.parametrize("metric", TERMS)
def test_distances_are_the_textbooks(metric):
    profile = ClassicProfile(metric=metric, grid_x=4, grid_y=3, face_size=None)
    faces = [
        picture(0),
        retaken(picture(0), 1),
        picture(1, 30),
        picture(2, 400),
        np.zeros((1000, 1000), np.uint8),
    ]
    samples = [profile.histograms(face) for face in faces]
    table = np.array([profile.distances(probe, samples) for probe in samples])
    shares = [profile.normalised(counts) for counts in samples]
    expected = [[getattr(textbook, metric)(a, b) for b in shares] for a in shares]
    np.testing.assert_allclose(table, expected, rtol=1e-6, atol=0)
    np.testing.assert_array_equal(table, table.T)
    assert profile.distances(samples[0], []).shape == (0,)


@pytest.mark.parametrize("metric", TERMS)
def test_the_maximum_is_the_distance_between_disjoint_bins(metric):
    profile = ClassicProfile(metric=metric)
    first, second = np.zeros((2, 64, 256), np.uint8)
    first[:, 0] = second[:, 1] = 128
    assert profile.distances(first.ravel(), [second.ravel()])[0] == pytest.approx(profile.max_distance)


@pytest.mark.parametrize("metric", TERMS)
def test_cell_shares_add_up_and_point_at_the_change(metric):
    profile, face = ClassicProfile(metric=metric, grid_x=4, grid_y=2), picture(0)
    changed = face.copy()
    changed[55:95, 28:45] = picture(1)[55:95, 28:45]
    a, b, other = (profile.histograms(image) for image in (face, changed, picture(2)))
    assert np.argwhere(profile.explain(face, b).shares).tolist() == [[1, 1]]
    assert profile.explain(face, other).shares.sum() == pytest.approx(
        profile.distances(a, [other])[0], rel=1e-12
    )
    assert profile.explain(face, a).shares.tolist() == [[0] * 4] * 2


@pytest.mark.parametrize(
    ("parameters", "named"),
    [
        ({"neighbors": 24}, "neighbors"),
        ({"neighbors": 0}, "neighbors"),
        ({"neighbors": 16}, "neighbors"),
        ({"radius": 0}, "radius"),
        ({"radius": 50}, "radius"),
        ({"radius": 1.5}, "radius"),
        ({"radius": 10, "face_size": 20}, "radius"),
        ({"grid_x": 200}, "grid_x"),
        ({"grid_y": 40, "face_size": 32}, "grid_y"),
        ({"face_size": 100_000}, "face_size"),
        ({"metric": "cosine"}, "metric"),
    ],
)
def test_absurd_parameters_are_refused_by_name(parameters, named):
    with pytest.raises(Refusal, match=named) as caught:
        ClassicProfile(**parameters)
    assert caught.value.code == "invalid_request"


@pytest.mark.parametrize("shape", [(9, 100), (100, 9), (1, 1)])
def test_an_image_too_small_for_the_grid_is_refused(shape):
    with pytest.raises(Refusal, match="10x10") as caught:
        ClassicProfile(face_size=None).histograms(np.zeros(shape, np.uint8))
    assert caught.value.code == "invalid_image"


def test_a_profile_can_be_sent_to_another_process():
    profile = ClassicProfile(radius=2, metric="absolute", face_size=None)
    assert pickle.loads(pickle.dumps(profile)) == profile
