"""The nearest people to many int8 vectors at once, by cosine, from matrix products.

A product uses each row for hundreds of probes while it is in the cache, where a scan waits on memory.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Distances, Floats
from app.kernels.jit import kernel
from app.search.index import Neighbour
from app.search.slots import EMPTY, Keys

Vectors = NDArray[np.int8]  # (count, dimensions)

# The products of this many probes and rows stay in the cache until they have been read.
_PROBES_AT_ONCE = 512
ROWS_AT_ONCE = 2048
_BEYOND_ALL = 3.0
_RUN = 64  # products that are tested together
_ROUNDING = 1e-5  # more than a cosine can lose in float32


def nearest_by_products(
    probes: Vectors, blocks: Iterable[tuple[Vectors, Keys, Keys]], count: int
) -> list[list[Neighbour]]:
    """Return each probe's `count` nearest people, exactly as `ExactIndex.nearest` finds them.

    Each of `blocks` is up to `ROWS_AT_ONCE` vectors, with the keys of their samples and of their people.
    """
    # Every partial sum is a whole number, which a float32 holds exactly up to 2**24.
    exact = np.float32 if probes.shape[1] * 128**2 <= 2**24 else np.float64
    wide, probe_squares = probes.astype(exact), _squares(probes)
    best_people, best_samples = np.full((2, len(probes), count), EMPTY)
    best = np.full((len(probes), count), _BEYOND_ALL)
    room = np.empty(_PROBES_AT_ONCE * ROWS_AT_ONCE, exact)
    for vectors, samples, people in blocks:
        columns, squares = vectors.astype(exact).T, _squares(vectors)
        inverse_lengths = (np.maximum(squares, 1) ** -0.5).astype(np.float32)
        for start in range(0, len(probes), _PROBES_AT_ONCE):
            part = slice(start, start + _PROBES_AT_ONCE)
            dots = room[: len(wide[part]) * len(vectors)].reshape(-1, len(vectors))
            np.matmul(wide[part], columns, out=dots)
            leaders = best_people[part], best_samples[part], best[part]
            _admit(dots, probe_squares[part], squares, inverse_lengths, samples, people, *leaders)
    return [
        [Neighbour(*fields) for fields in zip(*found, strict=True) if fields[0] != EMPTY]
        for found in zip(best_people.tolist(), best_samples.tolist(), best.tolist(), strict=True)
    ]


def _squares(vectors: Vectors) -> Distances:
    squares: Distances = np.einsum("ij,ij->i", vectors, vectors, dtype=np.int32).astype(np.float64)
    return squares


@kernel()
def _admit(
    dots: NDArray[Any],
    probe_squares: Distances,
    squares: Distances,
    inverse_lengths: Floats,
    samples: Keys,
    people: Keys,
    best_people: Keys,
    best_samples: Keys,
    best: Distances,
) -> None:
    """Bring each probe's best people, who are kept in order, up to date with its row of `dots`."""
    last = best.shape[1] - 1
    for probe in range(len(dots)):
        length = math.sqrt(probe_squares[probe])
        for start in range(0, len(samples), _RUN):
            bar, stop = (
                np.float32((1 - best[probe, last] - _ROUNDING) * length),
                min(start + _RUN, len(samples)),
            )
            hopeful = False
            for row in range(np.uint64(start), np.uint64(stop)):  # unsigned, so that the loop vectorises
                hopeful |= dots[probe, row] * inverse_lengths[row] >= bar
            for row in range(start, stop if hopeful else start):
                if dots[probe, row] * inverse_lengths[row] < bar:
                    continue
                both = probe_squares[probe] * squares[row]
                distance = 1.0 - dots[probe, row] / math.sqrt(both) if both else 1.0
                # The sample contends for its person's place, or else for the last one.
                at, entry = 0, (distance, samples[row])
                while at < last and best_people[probe, at] != people[row]:
                    at += 1
                if entry >= (best[probe, at], best_samples[probe, at]):
                    continue
                while at and entry < (best[probe, at - 1], best_samples[probe, at - 1]):
                    best[probe, at], best_samples[probe, at] = (
                        best[probe, at - 1],
                        best_samples[probe, at - 1],
                    )
                    best_people[probe, at] = best_people[probe, at - 1]
                    at -= 1
                best[probe, at], best_samples[probe, at] = entry
                best_people[probe, at] = people[row]
