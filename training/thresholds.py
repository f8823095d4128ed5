"""Fit a profile's automatic thresholds, in place: `python -m training.thresholds DATA PROFILE`.

The constants are those that name the most owners while every gallery keeps to the default targets. Caltech
and two of NUAA's three people who have several days are left out, to show how the constants carry over.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit
from threadpoolctl import threadpool_limits

from app.kernels.arrays import Vector
from app.matching.matcher import Matcher
from app.matching.profile import Profile
from app.matching.targets import IDENTIFY_RATE, VERIFY_RATE
from app.matching.thresholds import Evidence, Rule, deviations
from app.profiles import PROFILES
from app.search.index import Neighbour
from training.covers import FIRST_TRAINING_STYLE
from training.face_sets import profiles
from training.galleries import COVERED, GROUPS, HARD, KIOSKS, Trial

HELD_OUT_SET, HELD_OUT_OF_NUAA = "caltech", frozenset({"p04", "p06"})
# The benchmark draws its galleries with another seed.
SEED = 1
# Each gallery is held to this many times the default targets. Classic's distances hang more on the camera.
_TOLERANCE = {"robust": 1.2, "neural": 1.2, "classic": 0.5}
# The same where strangers all wear one cover.
_COVERED_TOLERANCE = 3.0
# One pair of look-alikes makes up this much more of NUAA's strangers when two people are left out.
_FEWER_PEOPLE = 2.0
_COVER_STYLES = range(FIRST_TRAINING_STYLE, FIRST_TRAINING_STYLE + 8)
# Refusing this share of honest photos is as bad as guarding nothing.
_INTOLERABLE_REFUSALS = {"orl": 0.04, "london": 0.04, "nuaa": 0.2, "lfw": 0.2}
_CROWD = 500
_PROBES_PER_DRAW = 100
# Strangers farther than this share of their draw never come near a threshold, and are only counted.
_NEAREST_SHARE = 0.25

Floats = NDArray[np.float64]


class Probes(NamedTuple):
    """Some of a trial's probes, each beside one person, and how many there were in all."""

    scores: Floats
    evidence: Evidence
    total: int

    def share_under(self, limits: Any, softness: float) -> float:
        """Return the share under their limits. `softness` blurs the step, so that the share has a slope."""
        return float(expit((limits - self.scores) / softness).sum()) / max(1, self.total)

    def quantile(self, rate: float) -> float:
        return float(np.sort(self.scores)[int(rate * self.total)])


class Observed(NamedTuple):
    trial: Trial
    owners: Probes  # those whose nearest person is the right one
    strangers: Probes  # beside their nearest person
    honest: Probes  # owners' photos, as if enrolled under their own id
    misfiled: Probes  # strangers' photos, as if enrolled under somebody's id


class _Recorder:
    def __init__(self) -> None:
        self.total = 0
        self._rows: list[tuple[float, ...]] = []

    def record(self, matcher: Matcher, probe: Vector, person: int, found: list[Neighbour]) -> None:
        own = list(matcher.gallery.vectors_of(person).values())
        distance, evidence, scale = matcher.weigh(probe, own, [one for one in found if one.person != person])
        self._rows.append((scale.score(distance), *evidence))

    def probes(self) -> Probes:
        scores, *evidence = np.array(self._rows).reshape(-1, 1 + len(Evidence._fields)).T.copy()
        return Probes(scores, Evidence(*evidence), self.total)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.thresholds", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of face sets")
    parser.add_argument("profile", choices=PROFILES)
    options = parser.parse_args()
    profile = profiles(options.data)[options.profile]
    with threadpool_limits(1):
        observed = [observe(trial, options.data, profile) for trial in fitting_trials()]
        rule = fit(observed, _TOLERANCE[options.profile])
    rounded = {name: round(float(value), 4) for name, value in rule._asdict().items()}
    profile.file("rule.json").write_text(json.dumps(rounded, indent=2) + "\n", encoding="utf-8")
    print(f"Wrote {profile.file('rule.json')}")


def fitting_trials() -> Iterator[Trial]:
    for trial in (*KIOSKS, *HARD, *GROUPS):
        left_out = HELD_OUT_OF_NUAA if trial.folder == "nuaa" else frozenset()
        # Too few of NUAA's people are left for its largest galleries.
        if trial.folder != HELD_OUT_SET and not (left_out and trial.plan.people > 3):
            # A small gallery's rates hang on who is drawn, so it is drawn more often.
            draws = 12 if trial.plan.people > 9 else 30 if trial.plan.people > 1 else 60
            trial = trial.with_plan(seed=SEED, draws=draws, most_probes=_PROBES_PER_DRAW)
            yield trial._replace(crowd=min(trial.crowd, _CROWD), left_out=left_out)
    for trial in COVERED:
        draws = (2 if trial.plan.people > 9 else 4) * len(_COVER_STYLES)
        yield trial.with_plan(seed=SEED, draws=draws, most_probes=_PROBES_PER_DRAW)._replace(
            styles=_COVER_STYLES
        )


def observe(trial: Trial, data: Path, profile: Profile) -> Observed:
    """Put the trial's probes to the service's own matcher, and record the evidence that it gathers."""
    owners, strangers, honest, misfiled = (_Recorder() for _ in range(4))
    for draw in trial.draws(data, profile):
        matcher = Matcher(draw.gallery(profile))
        searched = []
        for owner, photo in draw.probes:
            (strangers if owner is None else owners).total += 1
            # A gallery is empty if enrolment refused a cover on everybody.
            if photo.vector is not None and photo.judgeable and matcher.gallery.sample_count:
                searched.append((owner, photo.vector, matcher.nearest(photo.vector)))
        distances = [found[0].distance for owner, _, found in searched if owner is None]
        reach = np.quantile(distances or [0], _NEAREST_SHARE)
        for number, (owner, vector, found) in enumerate(searched):
            if owner == found[0].person:
                owners.record(matcher, vector, owner, found)
            elif owner is None and found[0].distance <= reach:
                strangers.record(matcher, vector, found[0].person, found)
            if trial.folder in _INTOLERABLE_REFUSALS and not (trial.crowd or trial.cover or number % 5):
                claims = misfiled if owner is None else honest
                claims.record(matcher, vector, number % trial.plan.people if owner is None else owner, found)
                claims.total += 1
    return Observed(trial, *(recorder.probes() for recorder in (owners, strangers, honest, misfiled)))


def fit(observed: Sequence[Observed], tolerance: float) -> Rule:
    """Return the best rule that keeps these observations to `tolerance` times the default targets."""
    bare = [one.strangers for one in observed if not one.trial.cover]
    near, far = (np.array([probes.quantile(rate) for probes in bare]) for rate in (IDENTIFY_RATE, 0.05))
    # The spread is measured, so that targets other than the default ones mean what they say.
    spread = float(np.median(far - near) / (deviations(IDENTIFY_RATE) - deviations(0.05)))
    base = float(np.quantile(near, 0.1))
    bounds = {
        "base": (base - 3 * spread, base + 3 * spread),
        "samples_power": (0.5, 2),
        "crowding_weight": (0, 3),
        "between_samples_weight": (0, 1),
        "beyond_nearest_weight": (0, 1),
        "shift_weight": (0, 2),
        "neighbours_weight": (0, 1),
        # No set measured needs much of a lead, but a camera that makes everybody alike does.
        "lead": (1.3 * spread, 4 * spread),
    }
    low, high = np.array(list(bounds.values())).T

    def rule_at(shares: Floats) -> Rule:
        return Rule(spread=spread, mismatch=0, **dict(zip(bounds, low + shares * (high - low), strict=True)))

    shares = np.full(len(bounds), 0.4)
    # A mild penalty lets the search travel, and the full one then draws it back to the targets.
    for penalty in (0.03, 1.0):
        shares = minimize(
            lambda at, penalty: _loss(rule_at(at), observed, tolerance, penalty),
            shares,
            args=(penalty,),
            method="SLSQP",
            bounds=[(0, 1)] * len(bounds),
            options={"ftol": 1e-6, "maxiter": 80},
        ).x
    rule = rule_at(shares)
    best = minimize_scalar(
        lambda at: _guard_mistakes(rule._replace(mismatch=at), observed), bounds=(0, 5.5 * spread)
    )
    return rule._replace(mismatch=best.x)


def _owner_weight(trial: Trial) -> float:
    """Knowing people on another day counts most, then in another photo, and under a cover least."""
    if trial.same_day is False:
        return 6
    return 0.1 if trial.cover else 3 if trial.folder == "lfw" else 1


def _loss(rule: Rule, observed: Sequence[Observed], tolerance: float, penalty: float) -> float:
    """Return a penalty for each gallery that exceeds a target, less the share of owners let in."""
    loss = 0.0
    for trial, owners, strangers, *_ in observed:
        allowed = _COVERED_TOLERANCE if trial.cover else tolerance * (_FEWER_PEOPLE if trial.left_out else 1)
        for rate, people, claims in (
            (IDENTIFY_RATE, trial.plan.people + trial.crowd, 1),
            (VERIFY_RATE, 1, trial.plan.people),
        ):
            let_in = owners.share_under(rule.limit(owners.evidence, rate, people), rule.spread / 3)
            admitted = strangers.share_under(rule.limit(strangers.evidence, rate, people), rule.spread / 10)
            loss += penalty * np.log(max(1.0, admitted / claims / rate / allowed)) ** 2
            loss -= let_in * _owner_weight(trial) / len(observed)
    return loss


def _guard_mistakes(rule: Rule, observed: Sequence[Observed]) -> float:
    def accepted(probes: Probes) -> float:
        return probes.share_under(rule.mismatch_limit(probes.evidence), rule.spread / 4)

    total = 0.0
    for one in observed:
        if one.honest.total:
            refused = 1 - accepted(one.honest)
            total += (
                accepted(one.misfiled) + refused + (refused / _INTOLERABLE_REFUSALS[one.trial.folder]) ** 2
            )
    return total


if __name__ == "__main__":
    main()
