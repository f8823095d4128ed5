"""The formula that gives each face its automatic threshold. docs/measurements/threshold-rule.md explains it.

This is adaptive score normalisation, as in speaker recognition, solved for the nearest distance. It looks
only at the two faces, the person's other samples and the probe's few nearest other people, so nothing
depends on the order in which a gallery was filled. `python -m training.thresholds` fits the constants.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from app.matching.targets import IDENTIFY_RATE

# With the nearest person, these are the five that an identification lists anyway.
NEIGHBOURS = 4
# The most samples of one person that are judged together, nearest first.
POOLED_SAMPLES = 5
# The share of new people who may be taken for someone enrolled. `force` gets them in.
DUPLICATE_RATE = 0.015
# A person with more samples than this repeats themselves, and gives a stranger no further chances.
_DISTINCT_SAMPLES = 30


class ScoreScale(NamedTuple):
    """The map from a profile's distances to the scores that its rule works on. By default they are equal.

    Distances that spread in proportion to their size are `logarithmic`. Where the map is itself an estimate,
    `doubt` is the score by which the rule's base is lowered for that.
    """

    logarithmic: bool = False
    origin: float = 0.0
    unit: float = 1.0
    doubt: float = 0.0

    def score(self, distance: float) -> float:
        if self.logarithmic:
            distance = math.log(max(distance, 1e-30))
        return (distance - self.origin) / self.unit

    def distance(self, score: float) -> float:
        value = self.origin + score * self.unit
        return math.exp(value) if self.logarithmic else value


class Evidence(NamedTuple):
    """What is known about one probe and one person beside their distance, in scores.

    The defaults describe an ordinary face that is alone in a gallery. In training, each field is an array.
    """

    crowding: Any = 0.0  # how much more the two faces share with many other people than is usual
    samples: Any = 1  # how many the person has
    between_samples: Any = 0.0  # the mean score between two of their pooled samples
    beyond_nearest: Any = 0.0  # how much farther the probe is from them, on average, than from the nearest
    neighbours: Any = 0  # how many other people were consulted
    probe_to_neighbours: Any = 0.0  # the mean score from the probe to those people
    person_to_neighbours: Any = 0.0  # the same from the person's nearest sample


class Rule(NamedTuple):
    """A profile's fitted constants. All but the weights are scores."""

    base: float  # the limit for the default `Evidence`, at the default identify target
    spread: float  # how far the limit moves for one standard deviation's change in the rate
    samples_power: float  # a person's n samples divide the rate by n to this power
    crowding_weight: float
    between_samples_weight: float
    beyond_nearest_weight: float
    neighbours_weight: float
    shift_weight: float
    lead: float  # how much nearer the probe must be to the person than to the neighbours
    mismatch: float  # enrolment doubts a face that is this far beyond the limit for a duplicate

    def limit(self, evidence: Evidence, rate: float, people: Any = 1) -> Any:
        """Return the score that at most about `rate` of strangers come under, with any of `people` people."""
        crowding, samples, between_samples, beyond_nearest, neighbours, to_probe, to_person = evidence
        # Each person and each sample is another chance for a stranger.
        chances = (
            np.minimum(people, NEIGHBOURS + 1) * np.minimum(samples, _DISTINCT_SAMPLES) ** self.samples_power
        )
        limit = self.base - self._margin(rate / chances)
        # Infants, covered faces and poor pictures lie near many faces, and so near each other.
        limit -= self.crowding_weight * crowding
        # The middle of varied samples is nearer to their owner than each of them is. A stranger who happens
        # to resemble one sample is far from the others.
        limit += self.between_samples_weight * between_samples * (1 - 1 / np.minimum(samples, POOLED_SAMPLES))
        limit -= self.beyond_nearest_weight * beyond_nearest
        # The neighbours show how alike this camera makes people. One says little, and four a good deal.
        camera = self.neighbours_weight * (to_person - self.base - _USUAL_DEVIATIONS * self.spread)
        # Light that takes a probe away from the person's neighbours takes it away from the person as well.
        camera += self.shift_weight * np.maximum(to_probe - to_person, 0)
        limit += camera * neighbours / (neighbours + 1)
        # On any camera, a stranger is about as near to the runners-up as to the first.
        lead = self.lead + self._margin(rate * (neighbours + 1) / np.minimum(people, neighbours + 1))
        return np.minimum(limit, np.where(neighbours, to_probe - np.maximum(lead, 0), np.inf))

    def mismatch_limit(self, evidence: Evidence, people: int = 1) -> Any:
        """Return the score beyond which a new sample is more likely misfiled than the person's own."""
        return self.limit(evidence, DUPLICATE_RATE, people) + self.mismatch

    def _margin(self, rate: Any) -> Any:
        return self.spread * (deviations(rate) - _USUAL_DEVIATIONS)


def deviations(rate: Any) -> Any:
    """Return a bound on the standard deviations beyond which this share of a normal distribution lies."""
    return np.sqrt(-2 * np.log(np.minimum(rate + 1e-300, 1)))


_USUAL_DEVIATIONS = deviations(IDENTIFY_RATE)
