import numpy as np
import pytest

from app.search.histograms.sparse import narrowest, to_dense, to_sparse


@pytest.mark.parametrize("largest", [1, 255, 256, 65_535, 65_536])
@pytest.mark.parametrize(("bins", "used"), [(2, 1), (2, 2), (300, 300), (5000, 3), (2**18, 2)])
def test_counts_come_back_as_they_went_in(largest, bins, used):
    random, counts = np.random.default_rng(bins), np.zeros(bins, np.uint32)
    places = random.choice(bins, used, replace=False)
    counts[places] = [largest, *random.integers(1, largest + 1, used - 1)]
    places.sort()
    sparse = to_sparse(counts)
    expected = narrowest(np.array([np.diff(places, prepend=0), counts[places]]))
    np.testing.assert_array_equal(sparse, expected, strict=True)
    np.testing.assert_array_equal(to_dense(sparse, bins), narrowest(counts), strict=True)
