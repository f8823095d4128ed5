"""Merging each channel's 256 codes into a few bins.

The usual uniform patterns lump all other codes together, and in filtered views those are a large share.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Grey
from app.lbph.robust.histograms import BINS, CHANNELS, GRID_PLACES, channel_codes


def learn_bins(faces: Iterable[Grey]) -> Grey:
    """Return the bin of each code, with shape (channels, 256), from aligned faces."""
    frequencies = np.ones((len(CHANNELS), 256))
    for face in faces:
        for seen, codes in zip(frequencies, channel_codes(face), strict=True):
            seen += np.bincount(codes.ravel()[GRID_PLACES], minlength=256)
    return np.array([_merge(seen) for seen in frequencies], np.uint8)


def _merge(frequencies: NDArray[np.float64]) -> NDArray[np.intp]:
    """Return each code's bin by Ward's clustering: rare codes join their nearest, and common ones do not."""
    bits = (np.arange(256)[:, None] >> np.arange(8)) & 1
    # The bits are blurred around the circle, so that a pattern turned by one step counts as near.
    centres = bits + 0.3 * (np.roll(bits, 1, axis=1) + np.roll(bits, -1, axis=1))
    sizes, bin_of_code = frequencies.copy(), np.arange(256)
    while len(sizes) > BINS:
        costs = ((centres[:, None] - centres) ** 2).sum(axis=2) / np.add.outer(1 / sizes, 1 / sizes)
        np.fill_diagonal(costs, np.inf)
        kept, gone = sorted(divmod(int(costs.argmin()), len(sizes)))
        centres[kept] = np.average(centres[[kept, gone]], axis=0, weights=sizes[[kept, gone]])
        sizes[kept] += sizes[gone]
        centres, sizes = np.delete(centres, gone, axis=0), np.delete(sizes, gone)
        bin_of_code[bin_of_code == gone] = kept
        bin_of_code[bin_of_code > gone] -= 1
    return bin_of_code
