"""Names for the kinds of array that pass between the layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Grey = NDArray[np.uint8]
Floats = NDArray[np.float32]
Distances = NDArray[np.float64]
# These two are flat and little-endian, and their `tobytes()` is what the database stores.
Histograms = NDArray[np.unsignedinteger[Any]]
Vector = NDArray[np.integer[Any]]
