"""A collection's error rates, measured on its own samples."""

import math
import random

import numpy as np

from app.kernels.arrays import Distances, Vector
from app.matching.caveats import ERRORS_EXPECTED, struggling, too_alike, too_few
from app.matching.matcher import passes
from app.schemas.collections import Calibration, CalibrationRow
from app.search.index import Neighbour
from app.services.galleries import View
from app.services.service import Service

MAX_SAMPLES = 1000
MAX_SAMPLES_EACH = 10
ROWS = 101


def calibrate(service: Service, name: str, rate: float) -> Calibration:
    """Return the gallery's error rates by threshold, and the threshold for the false match `rate`."""
    view = service.galleries.settled_view(name)
    owners, vectors = _drawn(view)
    rows = [view.profile.distances(vector, vectors[:at]) for at, vector in enumerate(vectors) if at]
    distances = np.concatenate([np.empty(0), *rows])
    later, earlier = np.tril_indices(len(owners), -1)
    same = np.take(owners, later) == np.take(owners, earlier)
    genuine, impostor = np.sort(distances[same]), np.sort(distances[~same])
    others = list(map(view.nearest_others, vectors, owners))
    strangers = np.sort([found[0].distance for found in others if found])
    needed = math.ceil(ERRORS_EXPECTED / rate)
    threshold = float(impostor[int(rate * len(impostor))]) if len(impostor) >= needed else None
    if threshold is None:
        message = (
            f"Too few pairs: a rate of {rate:g} takes at least {needed:,} pairs of different people, and the "
            f"gallery gives {len(impostor):,}. Enrol more people, or keep the automatic threshold."
        )
    else:
        message = (
            f"Under {threshold:.4g}, at most {rate:g} of {len(impostor):,} pairs of different people pass. "
            "That is a rate for verify. Identify compares a face with everyone: see stranger_rate."
        )
    warnings = _warnings(view, rate, owners, vectors, others)
    farthest = max([0.0, *genuine[-1:], *impostor[-1:]])
    steps = np.linspace(0, min(farthest * 1.01, view.profile.max_distance), ROWS if farthest else 0)
    return Calibration(
        samples_used=len(vectors),
        genuine_pairs=len(genuine),
        impostor_pairs=len(impostor),
        false_accept_rate=rate,
        enough_pairs=threshold is not None,
        threshold=threshold,
        message=" ".join([message, *warnings]),
        warnings=warnings,
        table=[_row(step, genuine, impostor, strangers) for step in steps.tolist()],
    )


def _warnings(
    view: View, rate: float, owners: list[int], vectors: list[Vector], others: list[list[Neighbour]]
) -> list[str]:
    """Return the caveats on these rates, trying each sample as a probe against the rest of its person's."""
    genuine, named = [], 0
    for at, (owner, vector, found) in enumerate(zip(owners, vectors, others, strict=True)):
        if siblings := [vectors[other] for other in np.flatnonzero(np.equal(owners, owner)) if other != at]:
            genuine.append((vector, view.profile.distances(vector, siblings)))
            likeness = view.weigh(vector, siblings, found)
            named += passes(likeness.distance, view.threshold(likeness, view.identify_target, len(found) + 1))
    warnings = (
        too_few(len(set(owners)), rate),
        too_alike(view.profile, genuine),
        struggling(view.profile, named, len(genuine)),
    )
    return [text.replace("--collection NAME", f"--collection {view.row.name}") for text in warnings if text]


def _drawn(view: View) -> tuple[list[int], list[Vector]]:
    """Return the owners and vectors of whole people, in a random order that is always the same."""
    everyone = [person for person in view.gallery.people() if person not in view.expired]
    random.Random(0).shuffle(everyone)
    owners: list[int] = []
    vectors: list[Vector] = []
    for person in everyone:
        theirs = list(view.gallery.vectors_of(person, MAX_SAMPLES_EACH).values())
        if len(vectors) + len(theirs) > MAX_SAMPLES:
            break
        owners += [person] * len(theirs)
        vectors += theirs
    return owners, vectors


def _row(threshold: float, genuine: Distances, impostor: Distances, strangers: Distances) -> CalibrationRow:
    accepts, matches, named = (
        int(np.count_nonzero(passes(d, threshold))) for d in (impostor, genuine, strangers)
    )
    return CalibrationRow(
        threshold=threshold,
        false_accepts=accepts,
        false_accept_rate=accepts / len(impostor) if len(impostor) else None,
        false_rejects=len(genuine) - matches,
        false_reject_rate=1 - matches / len(genuine) if len(genuine) else None,
        stranger_rate=named / len(strangers) if len(strangers) else None,
    )
