"""Telling from a vector alone that a part of its face was hidden.

The projection gives covered cells little trust, so the vector is short in the directions that those cells
would have filled. It then rests on fewer cells, and strangers who hide the same part come nearer to it.
`python -m training.hidden` finds the directions.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from app.kernels.arrays import Vector
from app.lbph.robust.projection import Bytes, Longs, multiply

PARTS = Path(__file__).parent / "parts.npz"


class Parts(NamedTuple):
    """The directions that the mouth and the eyes fill, in that order. Integers make every machine agree."""

    directions: Bytes  # (2, directions, dimensions)
    usual: Longs  # (2,): the sum of the squared products with a bare face's vector of length 1

    def hidden(self, vector: Vector) -> tuple[float, float]:
        """Return the shares of the mouth and of the eyes that a face lacks. Bare faces lie around 0."""
        values = vector.astype(np.int16)
        length = max(1, int(np.square(values).sum()))
        mouth, eyes = (multiply(part, values) for part in self.directions)
        usual_mouth, usual_eyes = self.usual.tolist()
        return 1 - int(mouth @ mouth) / (usual_mouth * length), 1 - int(eyes @ eyes) / (usual_eyes * length)

    def save(self, path: Path) -> None:
        np.savez_compressed(path, **self._asdict())


@cache
def parts() -> Parts:
    with np.load(PARTS) as arrays:
        return Parts(*(arrays[name] for name in Parts._fields))
