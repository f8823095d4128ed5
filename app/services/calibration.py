"""A collection's error rates, measured on its own samples."""

import math
import random
from bisect import bisect_left
from itertools import accumulate

import numpy as np

from app.kernels.arrays import Vector
from app.matching.caveats import ERRORS_EXPECTED, struggling, too_alike, too_few
from app.matching.matcher import passes
from app.schemas.collections import Calibration, CalibrationRow
from app.services.galleries import View
from app.services.service import Service

MAX_SAMPLES = 1000
MAX_SAMPLES_EACH = 10
ROWS = 101


def calibrate(service: Service, name: str, rate: float) -> Calibration:
    """Return the gallery's error rates by threshold, and the threshold for the false match `rate`."""
    view = service.galleries.settled_view(name)
    drawn = _drawn(view)
    genuine, impostor, strangers, earlier = list[float](), list[float](), list[float](), list[Vector]()
    trials, named = [], 0
    for person, own in drawn.items():
        for at, vector in enumerate(own):
            others = view.nearest_others(vector, person)
            genuine += view.profile.distances(vector, own[:at]).tolist()
            impostor += view.profile.distances(vector, earlier).tolist()
            strangers += [nearest.distance for nearest in others[:1]]
            # The warnings go by each sample as a probe against the rest of its person's.
            if siblings := own[:at] + own[at + 1 :]:
                trials.append((vector, view.profile.distances(vector, siblings)))
                mine = view.weigh(vector, siblings, others)
                named += passes(mine.distance, view.threshold(mine, view.identify_target, len(others) + 1))
        earlier += own
    genuine, impostor, strangers = sorted(genuine), sorted(impostor), sorted(strangers)
    needed = math.ceil(ERRORS_EXPECTED / rate)
    threshold = impostor[int(rate * len(impostor))] if len(impostor) >= needed else None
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
    profile = view.profile
    caveats = too_few(len(drawn), rate), too_alike(profile, trials), struggling(profile, named, len(trials))
    warnings = [text.replace("--collection NAME", f"--collection {name}") for text in caveats if text]
    farthest = max([0.0, *genuine[-1:], *impostor[-1:]])
    steps = np.linspace(0, min(farthest * 1.01, view.profile.max_distance), ROWS if farthest else 0)
    return Calibration(
        samples_used=len(earlier),
        genuine_pairs=len(genuine),
        impostor_pairs=len(impostor),
        false_accept_rate=rate,
        enough_pairs=threshold is not None,
        threshold=threshold,
        message=" ".join([message, *warnings]),
        warnings=warnings,
        table=[_row(step, genuine, impostor, strangers) for step in steps.tolist()],
    )


def _drawn(view: View) -> dict[int, list[Vector]]:
    """Return the vectors of whole people, in a random order that is always the same."""
    everyone = [person for person in view.gallery.people() if person not in view.expired]
    random.Random(0).shuffle(everyone)
    totals = accumulate(min(view.gallery.sample_count_of(person), MAX_SAMPLES_EACH) for person in everyone)
    drawn = [person for person, total in zip(everyone, totals, strict=True) if total <= MAX_SAMPLES]
    return {person: list(view.gallery.vectors_of(person, MAX_SAMPLES_EACH).values()) for person in drawn}


def _row(
    threshold: float, genuine: list[float], impostor: list[float], strangers: list[float]
) -> CalibrationRow:
    accepts, matches, named = (bisect_left(ranked, threshold) for ranked in (impostor, genuine, strangers))
    return CalibrationRow(
        threshold=threshold,
        false_accepts=accepts,
        false_accept_rate=accepts / len(impostor) if impostor else None,
        false_rejects=len(genuine) - matches,
        false_reject_rate=1 - matches / len(genuine) if genuine else None,
        stranger_rate=named / len(strangers) if strangers else None,
    )
