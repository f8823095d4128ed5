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
        values = direction.astype(np.int64) * COHORT_UNIT - self._typical(direction)
        return rescaled(values, 127, int(np.abs(values).max())).astype(np.int8)

    def _typical(self, direction: Shorts) -> Longs:
        """Return the mean of the nearest types. The last of them has no weight, so the mean never jumps."""
        similarities = multiply(self.types, direction)
        weights = np.maximum(similarities - np.partition(similarities, -NEAREST_TYPES)[-NEAREST_TYPES], 0)
        return _weighted_sum(self.types, weights * self.strengths) // max(1, int(weights.sum()))


@kernel(nogil=False)
def _weighted_sum(rows: Bytes, weights: Longs) -> Longs:
    total = np.zeros(rows.shape[1], np.int64)
    for row in range(len(rows)):
        weight = weights[row]
        if weight != 0:
            for at in range(len(total)):
                total[at] += weight * rows[row, at]
    return total
