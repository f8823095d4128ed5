"""The rule that gives each face its automatic threshold. See docs/measurements/threshold-rule.md.

The rule starts from the threshold that keeps strangers out on the worst camera measured. It then looks only
at the person in question and at the probe's few nearest other people, so nothing depends on the order in
which a gallery was filled. `python -m training.thresholds` fits a profile's constants.
"""

import json
import math
from pathlib import Path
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
# This many neighbours count as much as the expectation that they correct.
_PRIOR_NEIGHBOURS = 1.5
# Bare faces may seem to lack this share of a part. About nine owners in ten stay under it.
_LEAST_HIDDEN = 0.2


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


class CoverSigns(NamedTuple):
    """What two faces show of a cover that they share. Each sign is a share of the figure for a whole face."""

    imbalance: float = 0.0  # how much more they differ above the mouth than on the whole
    rims: float = 0.0  # how much less they differ just under the eyes than at the eyes and brows
    plainness: float = 0.0  # how many fewer patterns they hold above the mouth than on the whole
    hidden_mouth: float = 0.0  # how much of the mouth and chin both of them lack
    hidden_eyes: float = 0.0  # how much of the eyes both of them lack


class Evidence(NamedTuple):
    """What a gallery shows about one probe and one person, in scores.

    The defaults describe a person who is alone and has one sample. In training, each field is an array.
    """

    samples: Any = 1  # how many the person has
    variety: Any = 0.0  # the mean score between two of their pooled samples
    lag: Any = 0.0  # by how much the probe's mean score to those samples exceeds that to the nearest one
    neighbours: Any = 0  # how many other people were consulted
    person_apart: Any = 0.0  # the mean score from the person's nearest sample to those people
    probe_apart: Any = 0.0  # the mean score from the probe to those people
    enrolled: Any = 1  # how many people the gallery holds
    # These are the `CoverSigns` of the probe and the person's nearest sample.
    imbalance: Any = 0.0
    rims: Any = 0.0
    plainness: Any = 0.0
    hidden_mouth: Any = 0.0
    hidden_eyes: Any = 0.0


class Rule(NamedTuple):
    """A profile's fitted constants. All but the weights and powers are scores."""

    base: float  # the limit for a lone person with one sample, at the default identify target
    spread: float  # how far the limit moves for one standard deviation's change in the rate
    samples_power: float  # a person's n samples divide the rate by n to this power
    people_power: float  # the same for people, up to the number whose distances the rule sees
    usual_apart: float  # a person this far from their neighbours keeps the base
    most_apart: float  # neighbours who lie farther than this raise the limit no further
    apart_weight: float
    least_shift: float  # the probe may by chance be this much farther from the neighbours than the person
    shift_weight: float
    least_variety: float  # samples nearer to each other than this say no more than one sample
    most_variety: float  # samples farther apart than this may not be of one person
    variety_weight: float
    variety_gain: float  # how fast that weight grows with the distance to the neighbours
    ceiling: float  # nearly every owner comes under this, so a higher limit would admit only strangers
    lead: float  # how much nearer the probe must be to the person than to the neighbours
    mismatch: float  # enrolment doubts that a face this far from a lone person is theirs
    mismatch_lead: float  # and likewise one that is not this much nearer than the person's neighbours
    one_moment: float  # photos nearer to each other than this are like frames of one sitting
    # The rest serve only a profile that gives `CoverSigns`.
    least_imbalance: float = 0.0  # bare faces may differ this much more above the mouth than on the whole
    imbalance_weight: float = 0.0
    rims_weight: float = 0.0
    plainness_weight: float = 0.0
    hidden_mouth_weight: float = 0.0
    hidden_eyes_weight: float = 0.0

    @classmethod
    def load(cls, path: Path) -> "Rule":
        return cls(**json.loads(path.read_text(encoding="utf-8")))

    def save(self, path: Path) -> None:
        rounded = {name: round(float(value), 4) for name, value in self._asdict().items()}
        path.write_text(json.dumps(rounded, indent=2) + "\n", encoding="utf-8")

    def doubting(self, doubt: float, evidence: Evidence) -> "Rule":
        """Return the rule for an uncertain scale. Neighbours show the true one, and lift some doubt."""
        return self._replace(base=self.base - doubt * (1 - _trust(evidence) ** 2))

    def limit(self, evidence: Evidence, rate: float, people: Any = 1) -> Any:
        """Return the score that at most about `rate` of strangers come under, with any of `people` people."""
        limit = _lesser(
            self.base + self._allowance(evidence, rate, people), self.ceiling - self._caution(rate)
        )
        # Whatever the camera does to faces, a stranger is about as near to the runners-up as to the first,
        # and the more so the more people there are. A claim to be one person also needs them to come first.
        seen = evidence.neighbours + 1
        lead = self.lead * (1 + 1 / evidence.enrolled) + self._caution(rate * seen / _lesser(people, seen))
        limit = _where(evidence.neighbours, _lesser(limit, evidence.probe_apart - lead), limit)
        return limit - self._owed_to_cover(evidence)

    def mismatch_limit(self, evidence: Evidence) -> Any:
        """Return the score beyond which a new sample is more likely misfiled than the person's own."""
        by_neighbours = evidence.person_apart - self.mismatch_lead
        limit = self.mismatch + _trust(evidence) * (by_neighbours - self.mismatch)
        limit = limit - self._caution(IDENTIFY_RATE / self._chances(evidence.samples))
        # A face that would be named is never doubted.
        return _greater(limit, self.limit(evidence, DUPLICATE_RATE))

    def _allowance(self, evidence: Evidence, rate: float, people: Any) -> Any:
        samples, variety, lag, _, person_apart, probe_apart, *_ = evidence
        chances = self._chances(samples) * _lesser(people, NEIGHBOURS + 1) ** self.people_power
        # Where other people lie near a person, strangers do too.
        trust = _trust(evidence)
        apart = trust * (_lesser(person_apart, self.most_apart) - self.usual_apart)
        room = self.apart_weight * apart
        # Light that takes a probe away from the person's neighbours takes it away from the person as well.
        room += self.shift_weight * _greater(trust * (probe_apart - person_apart) - self.least_shift, 0)
        # The middle of varied samples is nearer to their owner than each of them is. A stranger who happens
        # to resemble one sample lags behind on the others, and gains nothing.
        variety = _lesser(variety, self.most_variety) - self.least_variety
        weight = self.variety_weight + self.variety_gain * apart
        support = weight * (1 - 1 / _lesser(samples, POOLED_SAMPLES)) * variety - lag
        return room + _greater(support, 0) - self._caution(rate / chances)

    def _owed_to_cover(self, evidence: Evidence) -> Any:
        """Return how much nearer two people may seem because they wear the same thing."""
        # A mask or a scarf makes faces agree at the mouth and chin, where one person's photos differ most.
        masked = _greater(evidence.imbalance - self.least_imbalance, 0)
        # The rims of glasses agree under the eyes, and their clean edges leave few patterns around them.
        glasses = _greater(self.rims_weight * evidence.rims + self.plainness_weight * evidence.plainness, 0)
        # A distance that leaves covered cells out rests on fewer, so strangers come near more often.
        mouth = self.hidden_mouth_weight * _greater(evidence.hidden_mouth - _LEAST_HIDDEN, 0)
        eyes = self.hidden_eyes_weight * _greater(evidence.hidden_eyes - _LEAST_HIDDEN, 0)
        return self.imbalance_weight * masked + glasses + mouth + eyes

    def _chances(self, samples: Any) -> Any:
        return _lesser(samples, _DISTINCT_SAMPLES) ** self.samples_power

    def _caution(self, rate: Any) -> Any:
        return self.spread * (deviations(rate) - _USUAL_DEVIATIONS)


def _trust(evidence: Evidence) -> Any:
    return evidence.neighbours / (evidence.neighbours + _PRIOR_NEIGHBOURS)


def deviations(rate: Any) -> Any:
    """Return a bound on the standard deviations beyond which this share of a normal distribution lies."""
    log = np.log if isinstance(rate, np.ndarray) else math.log
    return (-2 * log(rate + 1e-300)) ** 0.5


# Training needs the rule on arrays. A request has single numbers, on which NumPy is several times slower.
def _lesser(a: Any, b: Any) -> Any:
    return np.minimum(a, b) if isinstance(a, np.ndarray) or isinstance(b, np.ndarray) else min(a, b)


def _greater(a: Any, b: Any) -> Any:
    return np.maximum(a, b) if isinstance(a, np.ndarray) or isinstance(b, np.ndarray) else max(a, b)


def _where(condition: Any, chosen: Any, other: Any) -> Any:
    if isinstance(condition, np.ndarray):
        return np.where(condition, chosen, other)
    return chosen if condition else other


_USUAL_DEVIATIONS = float(deviations(IDENTIFY_RATE))
