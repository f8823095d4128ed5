"""Who a face is: the search, the threshold and the verdict. The service and the evaluation both ask here."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

from app.kernels.arrays import Vector
from app.matching.gallery import Gallery
from app.matching.profile import Profile
from app.matching.targets import IDENTIFY_RATE, VERIFY_RATE
from app.matching.thresholds import DUPLICATE_RATE, NEIGHBOURS, POOLED_SAMPLES, Evidence, ScoreScale
from app.schemas.recognition import Outcome
from app.search.index import Neighbour

# Both are shares of the threshold, so that they hold for every metric.
AMBIGUITY_MARGIN = 0.03
NEAR_MISS_MARGIN = 0.2
# No threshold falls under this share of the base, so that a copy of an enrolled photo always matches.
_LOWEST_SHARE = 0.005
# Neighbours show the true scale, and lift this share of a doubt. More would name strangers in large crops.
_DOUBT_LIFTED = 0.35


class Probe(NamedTuple):
    """A face to be recognised. One that is not `judgeable` is too poor ever to match."""

    vector: Vector
    judgeable: bool = True


class Override(NamedTuple):
    """A user's say in a threshold: `fixed` replaces the automatic one, and `at_most` can only tighten."""

    fixed: float | None = None
    at_most: float = math.inf

    def threshold(self, automatic: Callable[[], float]) -> float:
        return min(automatic() if self.fixed is None else self.fixed, self.at_most)


AUTOMATIC = Override()


class Comparison(NamedTuple):
    """A probe's distance to a person's nearest sample, and what the rule needs to judge that distance."""

    distance: float
    evidence: Evidence
    scale: ScoreScale


class Verdict(NamedTuple):
    """`near_miss` says that a refusal was close enough for more enrolled photos to be likely to help."""

    outcome: Outcome
    threshold: float
    near_miss: bool = False

    @property
    def match(self) -> bool:
        return self.outcome == "match"


def passes(distances: Any, threshold: float) -> Any:
    """Say whether a distance, or each of an array of them, is near enough to match."""
    return distances < threshold


def decide(distances: Sequence[float], threshold: float, judgeable: bool = True) -> Verdict:
    """Judge a probe by its distances to the people it may be, nearest first.

    A verification has one distance. An identification needs the nearest two to see an ambiguity. A probe
    that is not `judgeable` is too poor to match anybody.
    """
    if not (distances and judgeable):
        return Verdict("no_match", threshold)
    nearest, *rivals = distances[:2]
    if not passes(nearest, threshold):
        return Verdict("no_match", threshold, near_miss=nearest < threshold * (1 + NEAR_MISS_MARGIN))
    close = any(
        passes(rival, threshold) and rival - nearest < AMBIGUITY_MARGIN * threshold for rival in rivals
    )
    return Verdict("ambiguous" if close else "match", threshold)


@dataclass(frozen=True)
class Matcher:
    """A gallery, and the shares of strangers and impostors that its automatic thresholds may admit."""

    gallery: Gallery
    identify_target: float = IDENTIFY_RATE
    verify_target: float = VERIFY_RATE
    # People whose time has run out are about to be erased, and are never found meanwhile.
    expired: frozenset[int] = frozenset()

    @property
    def profile(self) -> Profile:
        return self.gallery.profile

    def nearest(self, probe: Vector, count: int = NEIGHBOURS + 1) -> list[Neighbour]:
        """Return up to `count` distinct people, nearest first."""
        found = self.gallery.nearest(probe, count + len(self.expired))
        return [neighbour for neighbour in found if neighbour.person not in self.expired][:count]

    def nearest_others(self, probe: Vector, person: int | None) -> list[Neighbour]:
        """Return the nearest people but this one: enough to judge the first of them by the rest."""
        return _without(person, self.nearest(probe, NEIGHBOURS + 2))

    def base_thresholds(self) -> tuple[float, float]:
        """Return the thresholds for identify and for verify, before a face and its neighbours move them."""
        scale = self.gallery.typical_scale()
        identify = self.base_threshold(self.identify_target, scale)
        return identify, self.base_threshold(self.verify_target, scale)

    def base_threshold(self, rate: float, scale: ScoreScale) -> float:
        """Return the threshold of a person who is alone and has one sample."""
        return self.threshold(Comparison(math.inf, Evidence(), scale), rate)

    def threshold(self, comparison: Comparison, rate: float, people: int = 1) -> float:
        """Return the distance that `rate` of strangers come under, if they may pass as any of `people`."""
        rule, (_, evidence, scale) = self.profile.rule, comparison
        if scale.doubt:
            lifted = _DOUBT_LIFTED * evidence.neighbours / NEIGHBOURS
            rule = rule._replace(base=rule.base - scale.doubt * (1 - lifted))
        threshold = scale.distance(float(rule.limit(evidence, rate, people)))
        return min(max(threshold, _LOWEST_SHARE * scale.distance(rule.base)), self.profile.max_distance)

    def identify(
        self, probe: Probe, count: int = 1, override: Override = AUTOMATIC
    ) -> tuple[Verdict, list[Neighbour]]:
        """Say whether the probe is the nearest person, and return at least `count` people if there are."""
        found = self.nearest(probe.vector, max(count, NEIGHBOURS + 1))
        threshold = override.threshold(
            lambda: self._threshold_of_first(probe.vector, found, self.identify_target)
        )
        return decide([neighbour.distance for neighbour in found], threshold, probe.judgeable), found

    def verify(
        self, probe: Probe, person: int, override: Override = AUTOMATIC, found: list[Neighbour] | None = None
    ) -> tuple[Verdict, Neighbour | None]:
        """Say whether the probe is this person, and return their nearest sample if they have one.

        `found` spares a search for a caller who has just identified the same probe.
        """
        own = self.gallery.vectors_of(person)
        if not own:
            return decide([], override.threshold(lambda: self.base_thresholds()[1])), None
        vectors = list(own.values())
        distances = self.profile.distances(probe.vector, vectors).tolist()
        distance, sample = min(zip(distances, own, strict=True))

        def automatic() -> float:
            others = _without(person, found or self.nearest(probe.vector))
            return self.threshold(self.weigh(probe.vector, vectors, others, distances), self.verify_target)

        verdict = decide([distance], override.threshold(automatic), probe.judgeable)
        return verdict, Neighbour(person, sample, distance)

    def compare(self, a: Probe, b: Probe, override: Override = AUTOMATIC) -> tuple[Verdict, float]:
        """Say whether two probes are one person, and return their distance."""
        distance = float(self.profile.distances(a.vector, [b.vector])[0])

        def automatic() -> float:
            # Each face in turn stands for a person who is enrolled alone.
            return min(
                self.threshold(self.weigh(probe, [sample], [], [distance]), self.verify_target)
                for probe, sample in ((a.vector, b.vector), (b.vector, a.vector))
            )

        return decide([distance], override.threshold(automatic), a.judgeable and b.judgeable), distance

    def duplicate_threshold(self, vector: Vector, others: list[Neighbour]) -> float:
        """Return the distance under which a face is taken to be the first of its `nearest_others`."""
        return self._threshold_of_first(vector, others, DUPLICATE_RATE)

    def mismatch_threshold(self, comparison: Comparison, people: int = 1) -> float:
        """Return the distance beyond which a face is taken not to be the person it was compared with."""
        return comparison.scale.distance(float(self.profile.rule.mismatch_limit(comparison.evidence, people)))

    def base_guard_thresholds(self, vector: Vector) -> tuple[float, float]:
        """Return the duplicate and mismatch thresholds of a person who is alone and has this one sample."""
        alone = Comparison(math.inf, Evidence(), self.profile.scale(vector))
        return self.threshold(alone, DUPLICATE_RATE), self.mismatch_threshold(alone)

    def weigh(
        self, probe: Vector, own: Sequence[Vector], others: Sequence[Neighbour], known: Sequence[float] = ()
    ) -> Comparison:
        """Compare a probe with one person's vectors, at distances that may be `known`, among `others`."""
        distances = known or self.profile.distances(probe, own).tolist()
        profile, pooled = self.profile, sorted(range(len(own)), key=distances.__getitem__)[:POOLED_SAMPLES]
        nearest, *siblings = (own[at] for at in pooled)
        scale = profile.scale(nearest)

        def scores(vector: Vector, vectors: Sequence[Vector]) -> list[float]:
            return list(map(scale.score, profile.distances(vector, vectors).tolist())) if vectors else []

        to_samples = [scale.score(distances[at]) for at in pooled]
        to_probe = {other.sample: scale.score(other.distance) for other in others[:NEIGHBOURS]}
        theirs = self.gallery.vectors(to_probe)
        from_nearest = scores(nearest, [*theirs.values(), *siblings])
        neighbours, between = sorted(zip(from_nearest, theirs, strict=False)), from_nearest[len(theirs) :]
        for at in range(1, len(siblings)):
            between += scores(siblings[at], siblings[:at])
        # One neighbour who matches the person is their second id, and says nothing about strangers.
        if neighbours and neighbours[0][0] < profile.rule.base:
            del neighbours[0]
        evidence = Evidence(
            crowding=profile.crowding(probe, nearest, scale),
            samples=len(own),
            between_samples=fmean(between or [0]),
            beyond_nearest=fmean(to_samples) - to_samples[0],
            neighbours=len(neighbours),
            probe_to_neighbours=fmean([to_probe[sample] for _, sample in neighbours] or [0]),
            person_to_neighbours=fmean([score for score, _ in neighbours] or [0]),
        )
        return Comparison(distances[pooled[0]], evidence, scale)

    def _threshold_of_first(self, probe: Vector, found: list[Neighbour], rate: float) -> float:
        own = self.gallery.exemplars(found[0]) if found else []
        if not own:  # the gallery is empty, or the person was erased a moment ago
            return self.base_threshold(rate, self.profile.scale(probe))
        # The search has already measured the distance to a person's only sample.
        known = [found[0].distance] if len(own) == 1 else []
        distance, evidence, scale = self.weigh(probe, own, found[1:], known)
        evidence = evidence._replace(samples=max(len(own), self.gallery.sample_count_of(found[0].person)))
        return self.threshold(Comparison(distance, evidence, scale), rate, len(found))


def _without(person: int | None, found: list[Neighbour]) -> list[Neighbour]:
    return [neighbour for neighbour in found if neighbour.person != person]
