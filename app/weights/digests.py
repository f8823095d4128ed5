"""Short names for the contents of files."""

import hashlib
from functools import cache
from pathlib import Path


@cache
def weights_digest(weights: Path) -> str:
    """Return twelve hex digits that change whenever the file does."""
    return hashlib.sha256(weights.read_bytes()).hexdigest()[:12]
