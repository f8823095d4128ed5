"""Four bits a bin are enough to prove that nearly every sample is too far from a probe to be worth measuring.

Each normalised bin is reduced to one of 16 levels, and the lowest and highest value ever filed under each
level are kept. A bin's term is then at least the term against the nearest point of its level's range. For
one bin of the probe that is a table of 16 figures, which a byte shuffle applies to 32 samples at once, as in
André, Kermarrec and Le Scouarnec's PQ Fast Scan. Levels are stored bin by bin, so a scan reads only the
bins that the probe uses.

A second plane of four bits can say how far above the top level a bin lies, which makes 31 levels.
"""

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Distances
from app.kernels.jit import kernel
from app.kernels.simd import CACHE_LINE, LINE_WORDS, add_lookups, prefetch
from app.lbph.classic.distances import Metric, Shares, pixel_share, term_of
from app.lbph.classic.sparse import Sparse, Wide, bins_of
from app.search.blocks import Blocks
from app.search.slots import Slots, with_room

Block = NDArray[np.uint16]  # (planes * bins, slots / 4); nibble n of column c is slot n * columns + c
Places = NDArray[np.int64]

_TOP = 15  # the highest value of a nibble

_SMALLEST_BLOCK = 2 * CACHE_LINE
_LARGEST_BLOCK = 15 * _SMALLEST_BLOCK
_BLOCK_BYTES = 2**24
_TOP_LEVEL_SHARE = 0.25  # few bins hold more of their cell than this
# A plane is read only for the probe's bins that hold this much of its lowest share. The rest gain little.
_LEAST_REACH = 0.3
_ROWS_PER_PARTIAL_SUM = 256  # bytes that a uint16 can add up
_ROWS_AHEAD = 16  # rows lie far apart, so the processor cannot guess the next and has to be told
# Bounds are lowered by far more than rounding can move them or a distance, and too little to cost time.
_RELATIVE_MARGIN, _ABSOLUTE_MARGIN = 1e-5, 1e-7


class Sketch:
    """A sketch gives lower bounds for any mix of cell areas, and they are tightest for `usual_area`."""

    def __init__(self, metric: Metric, usual_area: float, planes: int = 1) -> None:
        self._metric, self._planes, levels = metric, planes, planes * _TOP + 1
        usual_area *= planes  # finer levels at the bottom, for the larger crops of a mix
        # Small counts are the commonest and get a level each; larger ones share ever wider levels.
        steps = np.arange(2, levels)
        counts = np.maximum(steps, (_TOP_LEVEL_SHARE * usual_area) ** (steps / (levels - 1)))
        self._edges = np.concatenate([[0], (counts - 0.5) / usual_area]).astype(np.float32)
        self._ranges = np.array([[0, 0]] + [[np.inf, 0]] * (levels - 1), np.float32)
        self._bins_by_level = np.empty((0, levels), np.int32)
        self._blocks = Blocks(
            lambda size: _new_block(planes * metric.bins, size),
            smallest=_SMALLEST_BLOCK,
            largest=min(_LARGEST_BLOCK, 2 * _BLOCK_BYTES // metric.bins),
        )

    def write(self, slots: Slots, histograms: list[Sparse]) -> None:
        """File histograms in empty slots."""
        extent = int(slots.max()) + 1
        self._blocks.reserve(extent)
        self._bins_by_level = with_room(self._bins_by_level, extent, 0)
        for block, places, members in self._blocks.locate(slots):
            for place, member in zip(places.tolist(), members.tolist(), strict=True):
                tally = self._bins_by_level[slots[member]]
                planes = block.reshape(self._planes, self._metric.bins, -1)
                _file(planes, place, *self._runs(histograms[member]), self._edges, self._ranges, tally)

    def wipe(self, slots: Slots, histograms: list[Sparse]) -> None:
        """Empty the slots that hold these histograms."""
        self._bins_by_level[slots] = 0
        for block, places, members in self._blocks.locate(slots):
            for place, member in zip(places.tolist(), members.tolist(), strict=True):
                nibble, column = divmod(place, block.shape[1])
                planes = block.reshape(self._planes, self._metric.bins, -1)
                planes[:, bins_of(histograms[member]), column] &= np.uint16(0xFFFF ^ (15 << 4 * nibble))

    def lower_bounds(self, probe: Sparse, extent: int) -> Distances:
        bins, runs, shares = self._runs(probe)
        # Start as if the probe were empty, and let each bin that it does use correct that.
        least = self._least_terms(np.concatenate([np.zeros(1, np.float32), shares]))
        if_empty, corrections = least[0], least[1:] - least[0]
        reads, starts, steps = self._by_plane(bins, runs, shares, corrections)
        floors = steps.min(axis=1)
        steps -= floors[:, None]
        units = steps.max(axis=1) / 255.001 + 1e-100
        tables = (steps / units[:, None]).astype(np.uint8)  # rounded down, so still a lower bound
        start = float((floors * (starts[1:] - starts[:-1])).sum())

        sums, bins_by_level = np.empty(extent), self._bins_by_level
        for block, span in self._blocks.covering(extent):
            _start_sums(bins_by_level[span], if_empty, start, sums[span])
            _scan(block, reads, starts, tables, units, np.zeros((4, block.shape[1]), np.uint16), sums[span])
        sums = sums * (1 - _RELATIVE_MARGIN) - _ABSOLUTE_MARGIN
        return self._metric.finish(np.maximum(sums, 0.0, out=sums))

    def _by_plane(
        self, bins: Places, runs: Places, shares: Shares, corrections: Distances
    ) -> tuple[Places, Places, Distances]:
        """Return the rows to read, where each run of them starts, and what its nibbles add to a sum."""
        if self._planes == 1:
            return bins, runs, corrections
        first = int(shares.searchsorted(_LEAST_REACH * self._edges[_TOP]))
        lower, upper = corrections[:, : _TOP + 1], corrections[first:, _TOP:]
        lower[:first, _TOP] = corrections[:first, _TOP:].min(axis=1)
        return (
            np.concatenate([bins, bins[runs[first] :] + self._metric.bins]),
            np.concatenate([runs, runs[first + 1 :] - runs[first] + len(bins)]),
            np.concatenate([lower, upper - upper[:, :1]]),
        )

    def _runs(self, sparse: Sparse) -> tuple[Places, Places, Shares]:
        """Return the bins in use sorted by count, where each run of equal counts starts, and its share.

        A face has a few dozen distinct counts, so levels and tables are worked out once a run.
        """
        gaps, counts = sparse.astype(np.uint32, copy=False)
        bins, starts = np.empty(len(counts), np.int64), np.empty(len(counts) + 1, np.int64)
        shares, tally = np.empty(len(counts), np.float32), np.zeros(int(counts.max()) + 1, np.uint32)
        runs = _sort_by_count(gaps, counts, self._metric.cells, tally, bins, starts, shares)
        return bins, starts[: runs + 1], shares[:runs]

    def _least_terms(self, shares: Shares) -> Distances:
        """Return the smallest term that each share can make with each level, shape (shares, levels)."""
        lowest, highest = self._ranges.T.copy()
        # A level that was never used has a highest of 0, and so acts like the empty one.
        nearest = np.minimum(np.maximum(shares[:, None], lowest), highest)
        least: Distances = term_of(self._metric.term, shares[:, None], nearest)
        return least


def _new_block(rows: int, slots: int) -> Block:
    """Return a block whose rows start on cache lines, so that reading one fetches no other."""
    memory = np.zeros(rows * slots // 2 + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start - CACHE_LINE].view(np.uint16).reshape(rows, -1)


@kernel()
def _sort_by_count(
    gaps: Wide, counts: Wide, cells: int, tally: Wide, bins: Places, starts: Places, shares: Shares
) -> int:
    """Fill `bins`, `starts` and `shares` by a counting sort, and return the number of runs."""
    pixels = 0
    for used in range(len(counts)):
        tally[counts[used]] += 1
        pixels += counts[used]
    runs = starts[0] = 0
    for count in range(len(tally)):
        if tally[count]:
            shares[runs] = np.float32(count) * pixel_share(pixels // cells)
            starts[runs + 1] = starts[runs] + tally[count]
            tally[count] = starts[runs]
            runs += 1
    at = 0
    for used in range(len(counts)):
        at += gaps[used]
        count = counts[used]
        place = tally[count]
        bins[place], tally[count] = at, place + 1
    return runs


@kernel()
def _file(
    planes: Block,
    place: int,
    bins: Places,
    runs: Places,
    shares: Shares,
    edges: Shares,
    ranges: Shares,
    tally: NDArray[np.int32],
) -> None:
    nibble, column = place // planes.shape[2], np.uint64(place % planes.shape[2])
    level = 0
    for run in range(len(shares)):
        share = shares[run]
        while level < len(edges) and share > edges[level]:
            level += 1
        ranges[level, 0], ranges[level, 1] = min(ranges[level, 0], share), max(ranges[level, 1], share)
        tally[level] += runs[run + 1] - runs[run]
        for row in bins[runs[run] : runs[run + 1]]:
            planes[0, np.uint64(row), column] |= min(level, _TOP) << 4 * nibble
            if level > _TOP:
                planes[1, np.uint64(row), column] |= level - _TOP << 4 * nibble


@kernel(fastmath={"reassoc"})
def _start_sums(bins_by_level: NDArray[np.int32], terms: Distances, start: float, sums: Distances) -> None:
    for slot in range(len(sums)):
        total = start
        for level in range(len(terms)):
            total += bins_by_level[slot, level] * terms[level]
        sums[slot] = total


@kernel()
def _scan(
    block: Block,
    bins: NDArray[np.int64],
    runs: NDArray[np.int64],
    tables: NDArray[np.uint8],
    units: Distances,
    partial: NDArray[np.uint16],
    sums: Distances,
) -> None:
    """Add to each slot's sum what its levels look up in `tables`, a table for each run of `bins`."""
    columns, by_slot, last = block.shape[1], partial.reshape(-1), len(bins) - 1
    for run in range(len(tables)):
        for first in range(runs[run], runs[run + 1], _ROWS_PER_PARTIAL_SUM):
            at, stop = first, min(first + _ROWS_PER_PARTIAL_SUM, runs[run + 1])
            while at + 4 <= stop:  # four rows for each trip to `partial`
                rows = (bins[at], bins[at + 1], bins[at + 2], bins[at + 3])
                soon = min(at + _ROWS_AHEAD, last - 3)
                later = (bins[soon], bins[soon + 1], bins[soon + 2], bins[soon + 3])
                for column in range(0, columns, LINE_WORDS):
                    for row in later:
                        prefetch(block, row, column)
                    add_lookups(partial, tables, run, block, rows, column)
                at += 4
            for single in range(at, stop):
                for column in range(0, columns, LINE_WORDS):
                    prefetch(block, bins[min(single + _ROWS_AHEAD, last)], column)
                    add_lookups(partial, tables, run, block, (bins[single],), column)
            unit = units[run]
            for slot in range(len(sums)):
                sums[slot] += unit * by_slot[slot]
                by_slot[slot] = 0
