"""Automatic thresholds: as many spreads below the distance between strangers as the rate calls for.

They start from what is expected of the worst camera, and move to what the gallery shows as it grows.
docs/thresholds.md explains each step.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Distances, Vector
from app.matching.profile import Profile
from app.matching.strangers import Expectation, Strangers

# The share of new people who may be taken for someone enrolled. `force` gets them in.
DUPLICATE_RATE = 0.015

# A gallery's first and last people are also judged on their own, in case they are a kiosk's.
KIOSK_PEOPLE = 14
# A person's samples resemble each other, so n of them give a stranger only n ** 0.7 chances.
_CHANCES_POWER = 0.7
_USUAL_CHANCES = 3**_CHANCES_POWER
# The pairs of people at which a measured figure counts as much as the expected one.
_PAIRS_FOR_CENTRE = 8
_PAIRS_FOR_SPREAD = 30
# Two ids this many spreads nearer than the most alike strangers are taken for one person.
_SAME_PERSON = 3.5
_LOW_QUANTILE = 0.05
_LIGHT_TAIL = 1.5
# With more samples to be near to, both honest and misfiled photos come nearer.
_MISMATCH_SLOPE = 0.42


class Thresholds(NamedTuple):
    identify: float
    verify: float
    duplicate: float  # enrolment refuses a face that is nearer than this to another person
    mismatch: float  # and one that is farther than this from the person's own samples


class Group(NamedTuple):
    """What some people's samples say about strangers."""

    expectation: Expectation
    people: int
    strangers: Strangers  # never more lenient than the evidence warrants
    typical: Strangers  # the best guess, for the guard that errs the other way


class Survey(NamedTuple):
    """A run of consecutive people, as a whole and by the part of it that is at the gallery's end."""

    whole: Group
    end: Group


def survey(
    profile: Profile, vectors: Sequence[Vector], counts: Sequence[int], distances: Distances
) -> Survey:
    """`counts` says how many of `vectors` are each person's, starting from the gallery's end."""
    expectation = profile.expect_strangers(vectors)
    scores = expectation.scores(distances)
    whole = _group(expectation, np.array(counts, np.intp), scores)
    if len(counts) <= KIOSK_PEOPLE:
        return Survey(whole, whole)
    end = sum(counts[:KIOSK_PEOPLE])
    return Survey(whole, _group(expectation, np.array(counts[:KIOSK_PEOPLE], np.intp), scores[:end, :end]))


def automatic_thresholds(
    windows: Sequence[Survey], people: int, samples: int, identify_rate: float, verify_rate: float
) -> Thresholds:
    """`people` and `samples` count the whole gallery."""
    chances_each = (samples / people) ** _CHANCES_POWER if people else 1.0
    surveyed = sum(window.whole.people for window in windows)
    unseen_share = max(0.0, 1 - surveyed / people) if people else 0.0

    def limit(rate: float, candidates: int) -> float:
        among_all = _deviations(rate / (chances_each * max(1, candidates)))
        kiosk = min(max(1, candidates), 2 * KIOSK_PEOPLE)
        at_kiosk = _deviations(rate / (chances_each * kiosk))
        unseen = _deviations(rate / (max(chances_each, _USUAL_CHANCES) * kiosk))
        limits = []
        for whole, end in windows:
            score = min(whole.strangers.below(among_all), end.strangers.below(at_kiosk))
            # A kiosk's people may also be among those whom no window shows.
            score -= unseen_share * max(0.0, score - whole.expectation.ordinary.below(unseen))
            limits.append(whole.expectation.distance(score))
        return min(limits)

    duplicate = limit(DUPLICATE_RATE, people)
    mismatch = max(_mismatch(window.whole, chances_each) for window in windows)
    return Thresholds(
        limit(identify_rate, people), limit(verify_rate, 1), duplicate, max(mismatch, duplicate)
    )


def _mismatch(group: Group, chances: float) -> float:
    expectation = group.expectation
    deviations = expectation.mismatch_deviations + _MISMATCH_SLOPE * math.log(chances)
    return expectation.distance(group.typical.below(deviations))


def _deviations(rate: float) -> float:
    return -NormalDist().inv_cdf(min(max(rate, 1e-300), 0.5))


def _group(expectation: Expectation, counts: NDArray[np.intp], scores: Distances) -> Group:
    if not len(counts):
        return Group(expectation, 0, expectation.alike, expectation.ordinary)
    starts, owners = np.cumsum(counts) - counts, np.repeat(np.arange(len(counts)), counts)
    apart = scores + np.diag(np.full(len(scores), np.inf))
    nearest = np.minimum.reduceat(np.minimum.reduceat(apart, starts, axis=0), starts, axis=1)

    variety = _variety(expectation, nearest.diagonal(), counts)
    strangers = expectation.alike.towards(expectation.varied, variety)
    typical = expectation.ordinary.towards(expectation.varied, variety)
    distinct = np.triu(nearest > expectation.alike.below(_SAME_PERSON), 1)
    if pairs := int(distinct.sum()):
        between = np.sort(scores[distinct[owners][:, owners]])
        centre, low = float(between[len(between) // 2]), float(between[int(_LOW_QUANTILE * len(between))])
        spread = (centre - low) / _deviations(_LOW_QUANTILE)
        widened = expectation.tail_factor * spread + expectation.tail_addend
        # Varied photos of people who still resemble each other mean one camera under changing light.
        # Strangers come much nearer in the few pairs that share a light.
        widened += _LIGHT_TAIL * variety * max(0.0, expectation.unrelated - centre)
        strangers = _informed(strangers, Strangers(centre, widened), pairs)
        typical = _informed(typical, Strangers(centre, spread), pairs)
    return Group(expectation, len(counts), strangers, typical)


def _variety(expectation: Expectation, own_nearest: Distances, counts: NDArray[np.intp]) -> float:
    """From 0 to 1, how sure it is that people's photos come from different cameras and occasions."""
    several = counts > 1
    if expectation.own_range is None or not several.any():
        return 0.0
    shares = np.interp(own_nearest[several], expectation.own_range, (0, 1))
    # Two photos of one occasion are often unlike each other; three, seldom all.
    return float(np.mean(shares * np.where(counts[several] == 2, 0.6, 1.0)))


def _informed(expected: Strangers, measured: Strangers, pairs: int) -> Strangers:
    return Strangers(
        expected.towards(measured, pairs / (pairs + _PAIRS_FOR_CENTRE)).centre,
        expected.towards(measured, pairs / (pairs + _PAIRS_FOR_SPREAD)).spread,
    )
