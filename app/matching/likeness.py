"""Gathering from a gallery the evidence on which one probe's threshold for one person rests."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from app.kernels.arrays import Vector
from app.matching.gallery import Gallery
from app.matching.thresholds import NEIGHBOURS, POOLED_SAMPLES, Evidence, ScoreScale
from app.search.index import Neighbour


class Likeness(NamedTuple):
    """A probe's distance to a person's nearest sample, and what the rule needs to judge that distance."""

    distance: float
    evidence: Evidence
    scale: ScoreScale


def likeness_to_person(
    gallery: Gallery,
    probe: Vector,
    own: Sequence[Vector],
    distances: Sequence[float],
    others: Sequence[Neighbour],
    enrolled: int,
) -> Likeness:
    """Return the likeness of a probe that lies at `distances` from a person's `own` vectors.

    `others` are the probe's nearest other people, among `enrolled` people in all.
    """
    profile = gallery.profile
    order = sorted(range(len(own)), key=distances.__getitem__)[:POOLED_SAMPLES]
    nearest, *siblings = (own[at] for at in order)
    scale = profile.scale(nearest)

    def scores(vector: Vector, vectors: Sequence[Vector]) -> list[float]:
        return list(map(scale.score, profile.distances(vector, vectors).tolist())) if vectors else []

    theirs = gallery.vectors(other.sample for other in others[:NEIGHBOURS])
    from_nearest = scores(nearest, [*siblings, *theirs.values()])

    variety = lag = 0.0
    if siblings:
        pairs = from_nearest[: len(siblings)]
        pairs += [score for at, sibling in enumerate(siblings) for score in scores(sibling, siblings[:at])]
        from_probe = [scale.score(distances[at]) for at in order]
        variety, lag = _mean(pairs), _mean(from_probe) - from_probe[0]

    probe_to = {other.sample: scale.score(other.distance) for other in others[:NEIGHBOURS]}
    apart = sorted(zip(from_nearest[len(siblings) :], map(probe_to.__getitem__, theirs), strict=True))
    # One neighbour who matches the person is their second id, and says nothing about strangers.
    if apart and apart[0][0] < profile.rule.base:
        del apart[0]
    person_apart, probe_apart = map(_mean, zip(*apart, strict=True)) if apart else (0.0, 0.0)
    imbalance, rims, *shares = profile.cover_signs(probe, nearest)
    # The first two are shares of a distance, which the scale's unit turns into scores.
    signs = imbalance / scale.unit, rims / scale.unit, *shares
    evidence = Evidence(
        len(own), variety, lag, len(apart), person_apart, probe_apart, max(1, enrolled), *signs
    )
    return Likeness(distances[order[0]], evidence, scale)


def _mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values)
