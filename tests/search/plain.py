"""The plain search that the indexes are held to."""

import gc

import numpy as np

from app.search.index import Neighbour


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
