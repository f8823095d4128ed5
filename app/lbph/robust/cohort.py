"""Taking out of a vector what it shares with faces of its type, so that look-alikes move apart.

This is cohort normalisation, done once to the vector so that a search stays a plain cosine. A type is the
average of many training people who resemble each other. The arithmetic is in integers.
"""

from typing import NamedTuple

import numpy as np

from app.kernels.jit import kernel
from app.lbph.robust.projection import Bytes, Longs, Shorts, multiply, rescaled

# `Cohort.strengths` are in units of 1 / COHORT_UNIT.
COHORT_UNIT = 1024
NEAREST_TYPES = 32


class Cohort(NamedTuple):
    types: Bytes  # (types, dimensions), all of one length
    strengths: Longs  # (types,): what one unit of a type takes from a direction

    def vector(self, direction: Shorts) -> Bytes:
        """Return the searched vector for a `Projection.direction`. Both have shape (dimensions,)."""
        similarities = multiply(self.types, direction)
        weights = similarities - np.partition(similarities, -NEAREST_TYPES)[-NEAREST_TYPES]
        vector = np.empty(len(direction), np.int8)
        _less_typical(direction, self.types, self.strengths, weights, vector)
        return vector


@kernel(nogil=False)
def _less_typical(direction: Shorts, types: Bytes, strengths: Longs, weights: Longs, vector: Bytes) -> None:
    """Take off the mean of the types with positive weights. The last one's is 0, so the mean never jumps."""
    values, total = np.zeros(len(direction), np.int64), 0
    for row in range(len(types)):
        if weights[row] > 0:
            total += weights[row]
            for at in range(len(values)):
                values[at] += weights[row] * strengths[row] * types[row, at]
    largest = 0
    for at in range(len(values)):
        values[at] = direction[at] * COHORT_UNIT - values[at] // max(1, total)
        largest = max(largest, abs(values[at]))
    for at in range(len(values)):
        vector[at] = rescaled(values[at], 127, largest)
