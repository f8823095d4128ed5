"""The plain NumPy distances and search that the fast ones are held to."""

import gc

import numpy as np

from app.search.index import Neighbour

METRICS = ["chi_square", "euclidean", "normalized_euclidean", "absolute"]


def classic_distance(profile, first, second):
    a, b = (profile.normalised(counts).astype(np.float64) for counts in (first, second))
    squares, used = (a - b) ** 2, a + b > 0
    return {
        "chi_square": 2 * (squares[used] / (a + b)[used]).sum(),
        "euclidean": np.sqrt(squares.sum()),
        "normalized_euclidean": np.sqrt(squares.mean()),
        "absolute": np.abs(a - b).sum(),
    }[profile.metric]


def cosine_distance(first, second):
    a, b = first.astype(np.float64), second.astype(np.float64)
    return 1 - a @ b / np.sqrt((a @ a) * (b @ b)) if a.any() and b.any() else 1.0


def nearest(distances, entries, probe, count):
    """Measure every entry, sort, and keep each person's first."""
    entries = list(entries)
    measured = distances(probe, [entry.vector for entry in entries])
    people = {}
    for distance, (sample, person, _) in sorted(zip(measured, entries, strict=True)):
        people.setdefault(person, Neighbour(person, sample, distance))
    return list(people.values())[:count]


def arrays_within(owner):
    found, waiting = [], [owner]
    while waiting:
        item = waiting.pop()
        if isinstance(item, np.ndarray):
            found.append(item)
        elif isinstance(item, dict | list | tuple) or type(item).__module__.startswith("app."):
            waiting += [part for part in gc.get_referents(item) if not isinstance(part, type)]
    return found
