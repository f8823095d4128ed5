"""Four bits a bin are enough to prove that nearly every sample is too far from a probe to be worth measuring.

Each normalised bin is reduced to one of 16 levels, and the lowest and highest value ever filed under each
level are kept. A bin's term is then at least the term against the nearest point of its level's range. For
one bin of the probe that is a table of 16 figures, which a byte shuffle applies to 32 samples at once, as in
André, Kermarrec and Le Scouarnec's PQ Fast Scan. Levels are stored bin by bin, so a scan reads only the
bins that the probe uses.

A slot's sum starts as if the probe were empty, and each bin that the probe does use corrects that. For a bin
of share b, the start holds `tilt` of term(0, b) itself, and the rest of it only up to an allowance for b's
level. The correction takes both back. So the tables bound term(a, b) - tilt * term(0, b), which is convex in
b as well, and part of what a level hides is recovered.

A second plane of four bits can say how far above the top level a bin lies, which makes 31 levels.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Distances
from app.kernels.jit import kernel
from app.kernels.simd import CACHE_LINE, LINE_WORDS, add_lookups, prefetch
from app.search.histograms.distances import CHI_SQUARE, SQUARED, Metric, Shares, pixel_share, term_of
from app.search.histograms.sparse import Sparse, Wide
from app.search.index import Blocks, with_room

Block = NDArray[np.uint16]  # (planes, bins, slots / 4), where `_nibble_of` finds a slot
Places = NDArray[np.int64]

_TOP = 15  # the highest value of a nibble

_SMALLEST_BLOCK = 2 * CACHE_LINE
_LARGEST_BLOCK = 15 * _SMALLEST_BLOCK
_BLOCK_BYTES = 2**24
_TOP_LEVEL_SHARE = 0.25  # few bins hold more of their cell than this
# A plane is read only for the probe's bins that hold this much of its lowest share. The rest gain little.
_LEAST_REACH = 0.3
_ROWS_PER_PARTIAL_SUM = 256  # bytes that a uint16 can add up
# A run shorter than this takes the next one's unit, if that is no more than so many times its own.
_SHORT_RUN, _COARSEST = 32, 1.3
_ROWS_AHEAD = 24  # rows lie far apart, so the processor cannot guess the next and has to be told
# Bounds are lowered by far more than rounding can move them or a distance, and too little to cost time.
_RELATIVE_MARGIN, _ABSOLUTE_MARGIN = 1e-5, 1e-7
# These two are indexed by term: chi-square, squared, absolute. Any tilt from 0 up to 1 gives true
# bounds, and these left few faces to measure. The tilted term is least where b / a is `_LEAST_AT`.
_TILTS = (0.4, 0.25, 0.6)
_LEAST_AT = (2 / (1 - _TILTS[CHI_SQUARE]) ** 0.5 - 1, 1 / (1 - _TILTS[SQUARED]), 1.0)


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
        least_shares = (np.concatenate([[0, 1], np.ceil(counts - 0.5)]) / usual_area).astype(np.float32)
        self._allowances = term_of(metric.term, np.float32(0), least_shares)
        self._if_empty: Distances = np.empty(0)
        self._blocks = Blocks(
            lambda size: _new_block(planes, metric.bins, size),
            smallest=_SMALLEST_BLOCK,
            largest=min(_LARGEST_BLOCK, 2 * _BLOCK_BYTES // metric.bins),
        )

    def write(self, slots: Sequence[int], histograms: list[Sparse]) -> None:
        """File histograms in empty slots."""
        extent = max(slots) + 1
        self._blocks.reserve(extent)
        self._if_empty = with_room(self._if_empty, extent, 0)
        for slot, sparse in zip(slots, histograms, strict=True):
            block, place = self._blocks.place_of(slot)
            nibble, column = _nibble_of(place)
            levels = self._edges, self._ranges, self._allowances
            bins, runs, shares = self._runs(sparse)
            self._if_empty[slot] = _file(
                self._metric.term, block, nibble, column, bins, runs, shares, *levels
            )

    def wipe(self, slots: Sequence[int], histograms: list[Sparse]) -> None:
        """Empty the slots that hold these histograms."""
        self._if_empty[slots] = 0
        for slot, sparse in zip(slots, histograms, strict=True):
            block, place = self._blocks.place_of(slot)
            nibble, column = _nibble_of(place)
            block[:, sparse[0].cumsum(dtype=np.int64), column] &= np.uint16(0xFFFF ^ (15 << 4 * nibble))

    def lower_bounds(self, probe: Sparse, extent: int) -> Distances:
        bins, runs, shares = self._runs(probe)
        first = len(shares)  # the runs from here on read the second plane too
        if self._planes > 1:
            first = int(shares.searchsorted(_LEAST_REACH * self._edges[_TOP]))
        tables, units = np.empty((2, len(shares), _TOP + 1), np.uint8), np.empty((2, len(shares)))
        steps = np.empty(len(self._ranges))
        start = _tabulate(
            self._metric.term, runs, shares, first, self._ranges, self._allowances, steps, tables, units
        )
        sums = self._if_empty[:extent] + (start - _ABSOLUTE_MARGIN)
        partial = np.zeros(_LARGEST_BLOCK, np.uint16)
        for block, span in self._blocks.covering(extent):
            _scan(block, bins, runs, first, tables, units, partial, sums[span])
        return self._metric.finish(np.maximum(sums, 0.0, out=sums))

    def _runs(self, sparse: Sparse) -> tuple[Places, Places, Shares]:
        """Return the bins in use sorted by count, where each run of equal counts starts, and its share.

        A face has a few dozen distinct counts, so levels and tables are worked out once a run.
        """
        gaps, counts = sparse.astype(np.uint32)
        bins, starts = np.empty(len(counts), np.int64), np.empty(len(counts) + 1, np.int64)
        shares, tally = np.empty(len(counts), np.float32), np.zeros(int(counts.max()) + 1, np.uint32)
        runs = _sort_by_count(gaps, counts, self._metric.cells, tally, bins, starts, shares)
        return bins, starts[: runs + 1], shares[:runs]


def _nibble_of(place: int) -> tuple[int, int]:
    """Return a slot's nibble and column. Neighbours share a cache line, so spare slots are never read."""
    line, within = divmod(place, 4 * LINE_WORDS)
    return within // LINE_WORDS, line * LINE_WORDS + within % LINE_WORDS


def _new_block(planes: int, bins: int, slots: int) -> Block:
    """Return a block whose rows start on cache lines, so that reading one fetches no other."""
    memory = np.zeros(planes * bins * slots // 2 + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start - CACHE_LINE].view(np.uint16).reshape(planes, bins, -1)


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
    term: int,
    planes: Block,
    nibble: int,
    column: int,
    bins: Places,
    runs: Places,
    shares: Shares,
    edges: Shares,
    ranges: Shares,
    allowances: Distances,
) -> float:
    """Write a histogram's levels, and return what its sum starts from."""
    level, if_empty, tilt = 0, 0.0, _TILTS[term]
    for run in range(len(shares)):
        share = shares[run]
        while level < len(edges) and share > edges[level]:
            level += 1
        ranges[level, 0], ranges[level, 1] = min(ranges[level, 0], share), max(ranges[level, 1], share)
        alone = term_of(term, np.float32(0), share) * (1 - _RELATIVE_MARGIN)
        if_empty += (tilt * alone + (1 - tilt) * min(alone, allowances[level])) * (runs[run + 1] - runs[run])
        for row in bins[runs[run] : runs[run + 1]]:
            planes[0, np.uint64(row), column] |= min(level, _TOP) << 4 * nibble
            if level > _TOP:
                planes[1, np.uint64(row), column] |= level - _TOP << 4 * nibble
    return if_empty


@kernel(nogil=False)
def _tabulate(
    term: int,
    runs: Places,
    shares: Shares,
    first: int,
    ranges: Shares,
    allowances: Distances,
    steps: Distances,
    tables: NDArray[np.uint8],
    units: Distances,
) -> float:
    """Fill each plane's `tables` with what a level adds for a bin of each run, in `units`.

    Return what the tables leave out, which is the same for every slot.
    """
    start, tilt = 0.0, _TILTS[term]
    for run in range(len(shares) - 1, -1, -1):
        share, length = shares[run], runs[run + 1] - runs[run]
        for level in range(len(ranges)):
            # A level that was never used has a highest of 0, and so acts like the empty one.
            lowest, highest = ranges[level, 0], ranges[level, 1]
            best = min(max(np.float32(_LEAST_AT[term] * share), lowest), highest)
            least = term_of(term, share, best) - tilt * term_of(term, np.float32(0), best)
            allowance = allowances[level] if highest else 0.0
            steps[level] = least * (1 - _RELATIVE_MARGIN) - (1 - tilt) * allowance
            if level > _TOP and run < first:  # unread, the second plane may hold anything
                steps[_TOP] = min(steps[_TOP], steps[level])
        for plane in range(1 + (run >= first)):
            base = plane * _TOP
            floor = ceiling = steps[base]
            for level in range(base, base + _TOP + 1):
                floor, ceiling = min(floor, steps[level]), max(ceiling, steps[level])
            unit = (ceiling - floor) / 255.001 + 1e-100
            # Runs of one unit are added up together, which repays a coarser table for a short run.
            if run + 1 < len(shares) and length < _SHORT_RUN and 1 < units[plane, run + 1] / unit < _COARSEST:
                unit = units[plane, run + 1]
            units[plane, run] = unit
            for nibble in range(_TOP + 1):
                tables[plane, run, nibble] = (steps[base + nibble] - floor) / unit  # rounded down
            # The second plane adds only what a level has beyond the top of the first.
            start += length * (floor - plane * steps[_TOP])
    return start


@kernel()
def _scan(
    block: Block,
    bins: Places,
    runs: Places,
    first: int,
    tables: NDArray[np.uint8],
    units: Distances,
    partial: NDArray[np.uint16],
    sums: Distances,
) -> None:
    """Add to each slot's sum what its levels look up in `tables`, a table for each run of `bins`.

    `partial` starts at zero, and is left so for these slots.
    """
    columns, last, end = (len(sums) + 3) // 4, len(bins) - 1, len(runs) - 1
    for plane in range(len(block)):
        words, held = block[plane], 0
        for run in range(plane * first, end):
            at, table, unit = runs[run], tables[plane, run], units[plane, run]
            while at < runs[run + 1]:
                if at + 4 <= runs[run + 1]:  # four rows for each trip to `partial`
                    rows = (bins[at], bins[at + 1], bins[at + 2], bins[at + 3])
                    soon = min(at + _ROWS_AHEAD, last - 3)
                    later = (bins[soon], bins[soon + 1], bins[soon + 2], bins[soon + 3])
                    for column in range(0, columns, LINE_WORDS):
                        for row in later:
                            prefetch(words, row, column)
                        add_lookups(partial, table, words, rows, column)
                    at, held = at + 4, held + 4
                else:
                    for column in range(0, columns, LINE_WORDS):
                        prefetch(words, bins[min(at + _ROWS_AHEAD, last)], column)
                        add_lookups(partial, table, words, (bins[at],), column)
                    at, held = at + 1, held + 1
                unit_ends = at == runs[run + 1] and (run + 1 == end or units[plane, run + 1] != unit)
                if unit_ends or held + 4 > _ROWS_PER_PARTIAL_SUM:
                    for slot in range(len(sums)):
                        sums[slot] += unit * partial[slot]
                        partial[slot] = 0
                    held = 0
