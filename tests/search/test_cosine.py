import numpy as np
import pytest

from app.search.cosine import CosineIndex, cosine_distances
from app.search.index import Entry
from tests.lbph import reference


@pytest.mark.parametrize("dimensions", [1, 3, 31, 32, 256, 360, 4096])
def test_distances_follow_their_formula(dimensions):
    vectors = list(np.random.default_rng(0).integers(-128, 128, (8, dimensions), np.int8))
    vectors += [np.full(dimensions, value, np.int8) for value in (-128, 0, 127)]
    for probe in vectors:
        expected = [reference.cosine_distance(probe, other) for other in vectors]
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
        assert index.nearest(probe, 5) == reference.nearest(cosine_distances, entries, probe, 5)
    assert sum(array.nbytes for array in reference.arrays_within(index)) < len(entries) * (
        1.5 * 44 + 32
    )  # a spare block, and the keys both ways


@pytest.mark.parametrize(("dimensions", "people"), [(3, 4), (3, 900), (40, 900), (1100, 50)])
def test_many_probes_at_once_find_what_each_finds_alone(dimensions, people):
    random = np.random.default_rng(2)
    # Few different values make for ties and zero vectors, and the extremes for the largest sums.
    vectors = random.choice(np.array([-128, 0, 127], np.int8), (4500, dimensions))
    vectors[:20] = np.sort(random.integers(120, 128, (20, dimensions)))
    index = CosineIndex(dimensions)
    entries = list(
        map(Entry, range(len(vectors)), random.integers(people, size=len(vectors)).tolist(), vectors)
    )
    index.add(entries[:4400])
    index.remove([*range(30, 100), *range(2000, 4100)])
    index.add(entries[4400:])  # later samples now lie in earlier slots
    probes = list(vectors[:530])
    assert index.nearest_each(probes, 6) == [index.nearest(probe, 6) for probe in probes]
    assert np.array_equal(index.vectors([4499, 7]), vectors[[4499, 7]])
    with pytest.raises(KeyError):
        index.vectors([7, 30])
