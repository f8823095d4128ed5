"""What to tell a user whose photos cannot support a measured rate, or show that the profile struggles."""

import math
from collections.abc import Sequence
from statistics import median

from app.kernels.arrays import Distances, Vector
from app.matching.profile import Profile

# With no error in n trials, the true rate may still be 3/n (the rule of three).
ERRORS_EXPECTED = 3
# A profile struggles when it names fewer owners than this, in at least so many trials.
_STRUGGLING_RATE = 0.8
_LEAST_TRIALS = 10


def too_few(people: int, rate: float) -> str | None:
    """Return a warning if this many people cannot show a false match rate, however many photos they have."""
    pairs = math.comb(people, 2)
    if pairs * rate >= ERRORS_EXPECTED:
        return None
    needed = math.ceil(0.5 + math.sqrt(0.25 + 2 * ERRORS_EXPECTED / rate))
    return (
        f"Too few people: a rate of {rate:g} takes about {needed:,}, and there are {people:,}. More photos "
        "of the same people do not make up for it, so strangers may get in even where the measured rate is 0."
    )


def too_alike(profile: Profile, genuine: Sequence[tuple[Vector, Distances]]) -> str | None:
    """Return a warning if most photos are like frames of one moment.

    Each item is a photo, with its distances to other photos of the same person.
    """
    scores = [profile.scale(vector).score(median(own.tolist())) for vector, own in genuine if len(own)]
    if not scores or median(scores) >= profile.same_sitting_score:
        return None
    return (
        "Too alike: each person's photos lie as close together as frames of one sitting do, so the rates say "
        "little about another day or other light. Measure with photos from another day."
    )


def struggling(profile: Profile, named: int, trials: int) -> str | None:
    """Return a warning, with advice, if the automatic thresholds `named` too few of the owners' photos."""
    if trials < _LEAST_TRIALS or named >= _STRUGGLING_RATE * trials:
        return None
    advice = profile.advice_when_struggling
    return f"Only {named / trials:.0%} of enrolled people's photos get their name. {advice}"
