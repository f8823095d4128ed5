import numpy as np
import pytest

from app.search.cosine import CosineIndex, cosine_distances
from app.search.index import Entry
from tests.search import plain


def cosine_distance(first, second):
    a, b = first.astype(np.float64), second.astype(np.float64)
    return 1 - a @ b / np.sqrt((a @ a) * (b @ b)) if a.any() and b.any() else 1.0


@pytest.mark.parametrize("dimensions", [1, 3, 31, 32, 256, 360, 4096])
def test_distances_follow_their_formula(dimensions):
    vectors = list(np.random.default_rng(0).integers(-128, 128, (8, dimensions), np.int8))
    vectors += [np.full(dimensions, value, np.int8) for value in (-128, 0, 127)]
    for probe in vectors:
        expected = [cosine_distance(probe, other) for other in vectors]
        assert cosine_distances(probe, vectors).tolist() == expected


def test_the_ends_of_the_range_are_exact():
    vector = np.array([3, -7, 11, 40], np.int8)
    assert cosine_distances(vector, [vector, 3 * vector, 0 * vector, -vector]).tolist() == [0, 0, 1, 2]
    assert cosine_distances(vector, []).shape == (0,)


def test_a_gallery_of_many_blocks_is_searched_exactly_and_stays_lean():
    random = np.random.default_rng(1)
    vectors = random.integers(-128, 128, (50_000, 40), np.int8)
    entries = [Entry(number, number // 3, vector) for number, vector in enumerate(vectors)]
    index = CosineIndex(40)
    for start in range(0, len(entries), 1000):
        index.add(entries[start : start + 1000])
    for probe in vectors[[0, -1]]:
        assert index.nearest(probe, 5) == plain.nearest(cosine_distances, entries, probe, 5)
    assert sum(array.nbytes for array in plain.arrays_within(index)) < len(entries) * (
        1.5 * 40 + 24
    )  # a spare block, and the keys and lengths
