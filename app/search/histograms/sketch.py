"""Four bits a bin are enough to prove that nearly every sample is too far from a probe to be worth measuring.

Each normalised bin is reduced to one of 16 levels, and the lowest and highest value ever filed under each
level are kept. A bin's term is then at least the term against the nearest point of its level's range. For
one bin of the probe that is a table of 16 figures, which a byte shuffle applies to 32 samples at once, as in
André, Kermarrec and Le Scouarnec's PQ Fast Scan. Levels are stored in a row for each bin, so a scan reads
only the bins that the probe uses.

A slot's sum starts as if the probe were empty, and each bin that the probe does use corrects that. For a bin
of share b, the start holds `tilt` of term(0, b) itself, and the rest of it only up to an allowance for b's
level. The correction takes both back. So the tables bound term(a, b) - tilt * term(0, b), which is convex in
b as well, and part of what a level hides is recovered.

A second plane of four bits can split the top level into 15, which makes 30 levels.
"""

from bisect import bisect_right

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Distances
from app.kernels.jit import kernel
from app.kernels.simd import CACHE_LINE, LINE_WORDS, add_lookups, prefetch
from app.search.histograms.distances import CHI_SQUARE, SQUARED, Metric, pixel_share, term_of
from app.search.histograms.sparse import Sparse, Wide, used_bins
from app.search.index import with_room

Block = NDArray[np.uint16]  # (planes, bins, slots / 4), where `_place_of` finds a slot
Levels = NDArray[np.float64]  # a row for each level: its upper edge, allowance, lowest and highest share
Rows = NDArray[np.int64]
Tables = NDArray[np.uint8]  # 16 figures for each row that is scanned

_TOP = 15  # the highest value of a nibble
_TOP_LEVEL_SHARE = 0.25  # few bins hold more of their cell than this
# The second plane is read only for the probe's bins that hold this much of its lowest share.
_LEAST_REACH = 0.3
_LINE_SLOTS = 4 * LINE_WORDS
_MOST_LINES, _BLOCK_BYTES = 31, 2**25  # a block with this many lines a row, or bytes, is not outgrown
_ROWS_PER_UNIT = 128  # a uint16 can add up this many bytes
_ROWS_AHEAD = 16  # rows lie far apart, so the processor cannot guess the next and has to be told
_LARGEST_SORTED = 1023  # larger counts are few, and their order changes only the speed
# Bounds are lowered by far more than rounding can move them or a distance, and too little to cost time.
_RELATIVE_MARGIN, _ABSOLUTE_MARGIN = 1e-5, 1e-7
# These two are indexed by term: chi-square, squared, absolute. Any tilt from 0 up to 1 gives true
# bounds, and these left few faces to measure. The tilted term is least where b / a is `_LEAST_AT`.
_TILTS = (0.4, 0.25, 0.6)
_LEAST_AT = (2 / (1 - _TILTS[CHI_SQUARE]) ** 0.5 - 1, 1 / (1 - _TILTS[SQUARED]), 1.0)


class Sketch:
    """A sketch gives lower bounds for any mix of cell areas, and they are tightest for `usual_area`."""

    def __init__(self, metric: Metric, usual_area: float, planes: int = 1) -> None:
        self._metric, self._planes, last = metric, planes, 1 + planes * (_TOP - 1)
        usual_area *= planes  # finer levels at the bottom, for the larger crops of a mix
        # Small counts are the commonest and get a level each; larger ones share ever wider levels.
        steps = np.arange(2, last + 1)
        counts = np.maximum(steps, (_TOP_LEVEL_SHARE * usual_area) ** (steps / last)) - 0.5
        self._levels = np.zeros((last + 1, 4))
        edges, allowances, lowest, _ = self._levels.T
        edges[1:], lowest[1:] = [*counts / usual_area, np.inf], np.inf
        allowances[1:] = term_of(metric.term, 0, np.ceil([1, *counts]) / usual_area)
        self._if_empty: Distances = np.empty(0)
        # Growing adds a block, so that it never copies what is there.
        self._blocks: list[Block] = []
        self._starts = [0]  # each block's first slot, and the end of the last

    def write(self, slot: int, histograms: Sparse) -> None:
        """File histograms in an empty slot."""
        while slot >= self._starts[-1]:
            self._add_block()
        self._if_empty = with_room(self._if_empty, slot + 1)
        term, cells = self._metric.term, self._metric.cells
        self._if_empty[slot] = _file(term, cells, histograms, self._levels, *self._place_of(slot))

    def wipe(self, slot: int, histograms: Sparse) -> None:
        """Empty the slot that holds these histograms."""
        block, column, shift = self._place_of(slot)
        block[:, histograms[0].cumsum(dtype=np.int64), column] &= ~np.uint16(_TOP << shift)
        self._if_empty[slot] = 0

    def lower_bounds(self, probe: Wide, extent: int) -> Distances:
        """Return, for each of the first `extent` slots, a figure no greater than its distance."""
        metric, sums = self._metric, self._if_empty[:extent].copy()
        for plane in range(self._planes):
            lookups = _tabulate(metric.term, metric.patterns, probe, self._levels, plane)
            for block, start, stop in zip(self._blocks, self._starts, self._starts[1:], strict=False):
                _scan(block[plane], *lookups, sums[start:stop])
        bounds: Distances = metric.finish(sums)
        return bounds

    def _place_of(self, slot: int) -> tuple[Block, int, int]:
        """Return a slot's block, column and shift. Slots fill one cache line before the next."""
        number = bisect_right(self._starts, slot) - 1
        line, within = divmod(slot - self._starts[number], _LINE_SLOTS)
        return self._blocks[number], line * LINE_WORDS + within % LINE_WORDS, 4 * (within // LINE_WORDS)

    def _add_block(self) -> None:
        """Add rows of 1, 3, 7 or more cache lines. An even number would make rows evict each other."""
        bytes_per_line = self._planes * self._metric.bins * CACHE_LINE
        lines = min(2 ** (len(self._blocks) + 1) - 1, _MOST_LINES, _BLOCK_BYTES // bytes_per_line | 1)
        memory = np.zeros(lines * bytes_per_line + CACHE_LINE, np.uint8)
        aligned = memory[-memory.ctypes.data % CACHE_LINE :][: lines * bytes_per_line]
        self._blocks.append(aligned.view(np.uint16).reshape(self._planes, self._metric.bins, -1))
        self._starts.append(self._starts[-1] + lines * _LINE_SLOTS)


@kernel()
def _file(
    term: int, cells: int, histograms: Sparse, levels: Levels, block: Block, column: int, shift: int
) -> float:
    """Write the histograms' levels, and return what their sum starts from."""
    gaps, counts = histograms[0], histograms[1]
    row, if_empty, tilt, pixel = np.uint64(0), 0.0, _TILTS[term], pixel_share(counts, cells)
    # A face has a few dozen distinct counts, and each is worked out when it is first met.
    level_of, start_of = np.zeros(counts.max() + 1, np.uint8), np.empty(counts.max() + 1)
    for used in range(len(counts)):
        count = counts[used]
        if not level_of[count]:
            share = np.float64(np.float32(count) * pixel)
            level = (share > levels[:, 0]).sum()
            levels[level, 2], levels[level, 3] = min(levels[level, 2], share), max(levels[level, 3], share)
            alone = term_of(term, 0.0, share) * (1 - _RELATIVE_MARGIN)
            level_of[count], start_of[count] = level, tilt * alone + (1 - tilt) * min(alone, levels[level, 1])
        row, level = row + gaps[used], level_of[count]
        if_empty += start_of[count]
        block[0, row, column] |= min(level, _TOP) << shift
        if len(block) > 1 and level >= _TOP:
            block[1, row, column] |= level - _TOP + 1 << shift
    return if_empty


@kernel()
def _fullest_first(counts: Wide) -> Rows:
    """Return the bins in use, by a counting sort."""
    bins, places = used_bins(counts), np.zeros(_LARGEST_SORTED + 2, np.uint32)
    for at in bins:
        places[min(counts[at], _LARGEST_SORTED) - 1] += 1
    for count in range(_LARGEST_SORTED, -1, -1):
        places[count] += places[count + 1]
    ordered = np.empty(len(bins), np.int64)
    for at in bins:
        count = min(counts[at], _LARGEST_SORTED)
        ordered[places[count]] = at
        places[count] += 1
    return ordered


@kernel()
def _corrections(term: int, share: float, levels: Levels, plane: int) -> Distances:
    """Return the least that each value of a plane's nibble adds, where the probe's bin holds `share`."""
    by_level, tilt = np.empty(len(levels)), _TILTS[term]
    for level in range(len(levels)):
        # A level that was never used has a highest of 0, and so acts like the empty one.
        _, allowance, lowest, highest = levels[level]
        best = min(max(_LEAST_AT[term] * share, lowest), highest)
        least = term_of(term, share, best) - tilt * term_of(term, 0.0, best)
        by_level[level] = least * (1 - _RELATIVE_MARGIN) - ((1 - tilt) * allowance if highest else 0.0)
    # The first plane adds the least of the top levels, and the second adds what each has beyond that.
    top = float(by_level[_TOP:].min())
    if plane:
        by_level[_TOP - 1] = top
        return by_level[_TOP - 1 :] - top
    by_level[_TOP] = top
    return by_level[: _TOP + 1]


@kernel(nogil=False)
def _tabulate(
    term: int, patterns: int, probe: Wide, levels: Levels, plane: int
) -> tuple[Rows, Tables, Distances, float]:
    """Return the rows to scan, their tables, each group of rows' unit, and what the tables leave out.

    Fuller bins come first, so that a group's first row sets a unit that is fine enough for the rest.
    """
    rows, pixel = _fullest_first(probe), pixel_share(probe[:patterns])
    tables, units = np.zeros((len(rows) + 7, _TOP + 1), np.uint8), np.empty(len(rows) // _ROWS_PER_UNIT + 1)
    table, floor, left_out = tables[0], 0.0, -_ABSOLUTE_MARGIN
    for at in range(len(rows)):
        group, within = divmod(at, _ROWS_PER_UNIT)
        if within == 0 or probe[rows[at]] != probe[rows[at - 1]]:
            share = np.float64(np.float32(probe[rows[at]]) * pixel)
            if plane and share < _LEAST_REACH * levels[_TOP - 1, 0]:
                return rows[:at], tables, units, left_out
            corrections = _corrections(term, share, levels, plane)
            table, floor = tables[at], corrections.min()
            if within == 0:
                units[group] = (corrections.max() - floor) / 255.001 + 1e-100
            for nibble in range(_TOP + 1):  # storing a figure rounds it down
                table[nibble] = min((corrections[nibble] - floor) / units[group], 255)
        for nibble in range(_TOP + 1):
            tables[at, nibble] = table[nibble]
        left_out += floor
    return rows, tables, units, left_out


@kernel()
def _scan(
    words: NDArray[np.uint16], rows: Rows, tables: Tables, units: Distances, left_out: float, sums: Distances
) -> None:
    """Add to each slot's sum what its levels look up. Tables past the last row must hold zeros."""
    partial, last = np.zeros(4 * words.shape[1], np.uint16), len(rows) - 1

    def four_from(at: int) -> tuple[int, ...]:
        return rows[min(at, last)], rows[min(at + 1, last)], rows[min(at + 2, last)], rows[min(at + 3, last)]

    for start in range(0, len(rows), _ROWS_PER_UNIT):
        for at in range(start, min(start + _ROWS_PER_UNIT, len(rows)), 8):
            now = four_from(at) + four_from(at + 4)  # eight rows share each trip to the partial sums
            soon = four_from(at + _ROWS_AHEAD) + four_from(at + _ROWS_AHEAD + 4)
            for column in range(0, (len(sums) + 3) // 4, LINE_WORDS):
                for row in soon:
                    prefetch(words, row, column)
                add_lookups(partial, tables[at], words, now, column)
        for line in range(0, len(partial), _LINE_SLOTS):  # as `add_lookups` asks
            low, high = partial[line:], partial[line + _LINE_SLOTS // 2 :]
            for slot in range(_LINE_SLOTS // 2):
                low[slot] -= high[slot] << 8
        unit = units[start // _ROWS_PER_UNIT]
        for slot in range(len(sums)):
            sums[slot] += unit * partial[slot]
        partial.fill(0)
    sums += left_out
