"""Fit a profile's automatic thresholds, in place: `python -m training.thresholds DATA PROFILE`.

The constants are those that name the most owners while every gallery keeps to the default targets. Caltech is
left out, so that it can show how they carry over to another camera.
"""

import argparse
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit
from threadpoolctl import threadpool_limits

from app.kernels.arrays import Vector
from app.matching.matcher import Matcher
from app.matching.profile import Profile, rule_file
from app.matching.targets import IDENTIFY_RATE, VERIFY_RATE
from app.matching.thresholds import NEIGHBOURS, Evidence, Rule, deviations
from app.profiles import PROFILES, profile_class
from app.search.index import Neighbour
from harness.galleries import COVERED, GROUPS, HARD, KIOSKS, Trial
from training.covers import FIRST_TRAINING_STYLE

HELD_OUT = "caltech"
# The benchmark draws its galleries with another seed.
SEED = 1
# Refusing this share of honest photos is as bad as guarding nothing. Across days and cameras, LBPH cannot
# guard at all without refusing many.
INTOLERABLE_REFUSALS = {"orl": 0.04, "london": 0.04, "nuaa": 0.4, "lfw": 0.4}
# These targets, for identify and for verify, hold for strangers who wear the same cover as somebody enrolled.
COVERED_TARGETS = (0.03, 0.003)
_COVER_STYLES = range(FIRST_TRAINING_STYLE, FIRST_TRAINING_STYLE + 24)
_OWNERS_UNDER_CEILING = 0.99
_CROWD = 500
_PROBES_PER_DRAW = 120
# Strangers farther than this share of their draw never come near a threshold, and are only counted.
_NEAREST_SHARE = 0.25

Floats = NDArray[np.float64]


class Aim(NamedTuple):
    """The share of the default targets that a profile is held to, and what each gallery's owners count."""

    target_share: float
    owner_weight: Callable[[Trial], float]
    # Without this, far neighbours never raise a limit over the base.
    relaxes: bool = True
    # With this, the constants that act on the profile's `cover_signs` are fitted too, on covered faces.
    covers: bool = False
    # One style can admit several times the mean of all, so the mean is held to this share of the targets.
    covered_share: float = 0.2


def _kiosks_first(trial: Trial) -> float:
    return {"orl": 4, "lfw": 2}.get(trial.folder, 1)


def _badges_and_other_days_first(trial: Trial) -> float:
    if trial.folder == "yale-b":
        return 0.1
    return 5 if trial.plan.photos == 1 or (trial.folder, trial.plan.people) == ("nuaa", 1) else 1


DEFAULT_AIM = Aim(1, _kiosks_first)
AIMS = {
    # A wider margin for covers would cost bare-faced owners over a point in some of ORL's galleries.
    "robust": Aim(1, _kiosks_first, covers=True, covered_share=0.5),
    # Classic distances hang much more on the camera, so it keeps a wider margin. A mask or glasses put a
    # person far from their neighbours and near to every stranger who wears the like.
    "classic": Aim(0.4, _kiosks_first, relaxes=False, covers=True),
    "neural": Aim(1, _badges_and_other_days_first),
}


class Probes(NamedTuple):
    """Some of a trial's probes, each beside one person, and how many there were in all."""

    scores: Floats
    evidence: Evidence
    total: int

    def share_under(self, limits: Any, softness: float) -> float:
        """Return the share under their limits. `softness` blurs the step, so that the share has a slope."""
        return float(expit((limits - self.scores) / softness).sum()) / max(1, self.total)


class TrialEvidence(NamedTuple):
    trial: Trial
    owners: Probes  # those whose nearest person is the right one
    strangers: Probes  # beside their nearest person
    honest: Probes  # owners' photos, as if enrolled under their own id
    misfiled: Probes  # strangers' photos, as if enrolled under somebody's id

    @property
    def people(self) -> int:
        return self.trial.plan.people + self.trial.crowd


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
    parser.add_argument("--covers-only", action="store_true", help="keep every constant but those for covers")
    options = parser.parse_args()
    kind = profile_class(options.profile)
    profile = kind().with_models(options.data / "models")
    aim = AIMS.get(options.profile, DEFAULT_AIM)
    if options.covers_only and not aim.covers:
        parser.error(f"{options.profile} gives no signs of a cover")
    with threadpool_limits(1):
        observed = [observe(trial, options.data, profile) for trial in fitting_trials(aim)]
        rule = _with_covers(profile.rule, observed, aim) if options.covers_only else fit(observed, aim)
    rule.save(rule_file(kind))
    print(f"Wrote {rule_file(kind)}")


def fitting_trials(aim: Aim) -> Iterator[Trial]:
    """Yield the trial galleries that the rule is fitted on."""
    for trial in (*KIOSKS, *HARD, *GROUPS):
        if trial.folder != HELD_OUT and trial.same_day is not True:
            # A small gallery's rates hang on who is drawn, so it is drawn more often.
            draws = 10 if trial.plan.people > 9 else 30 if trial.plan.people > 1 else 60
            plan = trial.with_plan(seed=SEED, draws=draws, most_probes=_PROBES_PER_DRAW)
            yield plan._replace(crowd=min(trial.crowd, _CROWD), same_day=None)
    for trial in COVERED if aim.covers else ():
        draws = (2 if trial.plan.people > 9 else 4) * len(_COVER_STYLES)
        yield trial.with_plan(seed=SEED, draws=draws)._replace(styles=_COVER_STYLES)


def observe(trial: Trial, data: Path, profile: Profile) -> TrialEvidence:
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
        # A cover can bring every stranger near.
        reach = math.inf if trial.cover else np.quantile(distances, _NEAREST_SHARE)
        for number, (owner, vector, found) in enumerate(searched):
            if owner == found[0].person:
                owners.record(matcher, vector, owner, found)
            elif owner is None and found[0].distance <= reach:
                strangers.record(matcher, vector, found[0].person, found)
            if trial.folder in INTOLERABLE_REFUSALS and not (trial.crowd or trial.cover) and number % 3 == 0:
                claims = misfiled if owner is None else honest
                claims.record(matcher, vector, number % trial.plan.people if owner is None else owner, found)
                claims.total += 1
    return TrialEvidence(trial, *(recorder.probes() for recorder in (owners, strangers, honest, misfiled)))


def fit(observed: Sequence[TrialEvidence], aim: Aim) -> Rule:
    """Return the best rule that keeps these observations to a share of the default targets."""
    bare = _without_repeats([one for one in observed if not one.trial.cover])
    start = _first_guess(bare)
    base, spread = start.base, start.spread
    bounds = {
        "base": (base - 3 * spread, base + 3 * spread),
        "samples_power": (0, 1.5),
        "people_power": (0, 1),
        "usual_apart": (base, base + 10 * spread),
        "apart_weight": (0, 1.5),
        "least_shift": (0, spread),
        "shift_weight": (0, 4),
        "least_variety": (base - 6 * spread, base),
        "most_variety": (base - 2 * spread, base + 4 * spread),
        "variety_weight": (0, 1),
        "variety_gain": (0, 0.5 / spread),
        "lead": (start.lead, start.lead + 4 * spread),
    }
    rule = _search(start, bounds, bare, aim)
    ceiling = np.quantile(np.concatenate([one.owners.scores for one in bare]), _OWNERS_UNDER_CEILING)
    farthest = max(one.owners.evidence.person_apart.max(initial=0) for one in bare)
    rule = rule._replace(ceiling=float(ceiling), most_apart=farthest if aim.relaxes else rule.usual_apart)
    if aim.covers:
        rule = _with_covers(rule, observed, aim)
    return _with_mismatch(rule, bare)


def _with_covers(rule: Rule, observed: Sequence[TrialEvidence], aim: Aim) -> Rule:
    """Return the rule with the constants for covers. They only lower limits, so other targets hold."""
    covered = [one for one in observed if one.trial.cover]
    bare = _without_repeats([one for one in observed if not one.trial.cover])
    by_sign: dict[str, dict[str, tuple[float, float]]] = {
        "imbalance": {"least_imbalance": (0, 3 * rule.spread), "imbalance_weight": (0, 8)},
        "rims": {"rims_weight": (0, 1)},
        "plainness": {"plainness_weight": (0, 40 * rule.spread)},
        "hidden_mouth": {"hidden_mouth_weight": (0, 12 * rule.spread)},
        "hidden_eyes": {"hidden_eyes_weight": (0, 12 * rule.spread)},
    }
    given = [sign for sign in by_sign if any(getattr(one.strangers.evidence, sign).any() for one in covered)]
    bounds = {name: ends for sign in given for name, ends in by_sign[sign].items()}
    start = rule._replace(**{name: (low + high) / 2 for name, (low, high) in bounds.items()})
    return _search(start, bounds, [*bare, *covered], aim)


def _search(
    start: Rule, bounds: Mapping[str, tuple[float, float]], observed: Sequence[TrialEvidence], aim: Aim
) -> Rule:
    """Return the rule with the best values for the constants that `bounds` names."""
    low, high = np.array(list(bounds.values()), float).T

    def rule_at(shares: Floats) -> Rule:
        return start._replace(**dict(zip(bounds, low + shares * (high - low), strict=True)))

    shares = (np.array([getattr(start, name) for name in bounds]) - low) / (high - low)
    # A mild penalty lets the search travel, and the full one then draws it back to the targets.
    for penalty, method in ((0.05, "L-BFGS-B"), (1.0, "SLSQP")):
        shares = minimize(
            lambda at, penalty: _loss(rule_at(at), observed, aim, penalty),
            shares,
            args=(penalty,),
            method=method,
            bounds=[(0, 1)] * len(low),
            options={"ftol": 1e-7, "maxiter": 50},
        ).x
    return rule_at(shares)


def _without_repeats(observed: Sequence[TrialEvidence]) -> list[TrialEvidence]:
    """FairFace holds a few people twice: take them to be the pairs nearer than most labelled strangers."""
    labelled = [one for one in observed if not one.trial.folder.startswith("fairface")]
    twice = np.quantile(
        [_quantile(one.strangers.scores, IDENTIFY_RATE, one.strangers) for one in labelled], 0.1
    )
    cleaned = []
    for one in (one for one in observed if one.trial.folder.startswith("fairface")):
        scores, evidence, total = one.strangers
        kept = scores > twice
        cleaned.append(
            one._replace(strangers=Probes(scores[kept], Evidence(*(f[kept] for f in evidence)), total))
        )
    return labelled + cleaned


def _quantile(values: Floats, rate: float, probes: Probes) -> float:
    """Return the value that `rate` of all the probes come under, given those of the recorded ones."""
    return float(np.sort(values)[int(rate * probes.total)])


def _first_guess(observed: Sequence[TrialEvidence]) -> Rule:
    """Measure the spread and the least lead, and give the search for the rest a cautious start."""
    strangers = [one.strangers for one in observed]
    near, far = (
        np.array([_quantile(s.scores, rate, s) for s in strangers]) for rate in (IDENTIFY_RATE, 0.05)
    )
    spread = float(np.median(far - near) / (deviations(IDENTIFY_RATE) - deviations(0.05)))
    # The lead alone must keep to the target in the largest galleries, whose runners-up lie nearest.
    leads = [
        -_quantile(s.scores - s.evidence.probe_apart, IDENTIFY_RATE, s)
        for one, s in zip(observed, strangers, strict=True)
        if one.trial.plan.people > NEIGHBOURS
    ]
    base = float(np.quantile(near, 0.1))
    frames = next(one.owners.evidence.variety for one in observed if one.trial.folder == "nuaa")
    return Rule(
        base=base,
        spread=spread,
        samples_power=1,
        people_power=0.6,
        usual_apart=base + 4 * spread,
        most_apart=math.inf,
        apart_weight=0.8,
        least_shift=spread / 4,
        shift_weight=3,
        least_variety=base - 4 * spread,
        most_variety=base + 3 * spread,
        variety_weight=0.5,
        variety_gain=0.15 / spread,
        ceiling=math.inf,
        lead=float(np.quantile(leads, 0.25)),
        mismatch=base + 3 * spread,
        mismatch_lead=spread,
        one_moment=float(np.quantile(frames, 0.7)),
    )


def _loss(rule: Rule, observed: Sequence[TrialEvidence], aim: Aim, penalty: float) -> float:
    """Return a penalty for each gallery that exceeds a target, less the share of owners let in."""
    loss = 0.0
    for one in observed:
        owners, strangers = one.owners, one.strangers
        weight = aim.owner_weight(one.trial) / len(observed)
        identify, verify = COVERED_TARGETS if one.trial.cover else (IDENTIFY_RATE, VERIFY_RATE)
        share = aim.covered_share if one.trial.cover else aim.target_share
        for rate, target, people, claims in (
            (IDENTIFY_RATE, identify, one.people, 1),
            (VERIFY_RATE, verify, 1, one.trial.plan.people),
        ):
            loss -= weight * owners.share_under(rule.limit(owners.evidence, rate, people), rule.spread / 3)
            admitted = strangers.share_under(rule.limit(strangers.evidence, rate, people), rule.spread / 10)
            loss += penalty * np.log(max(1.0, admitted / claims / target / share)) ** 2
    return loss


def _with_mismatch(rule: Rule, observed: Sequence[TrialEvidence]) -> Rule:
    """Return the rule with the enrolment guard that makes the fewest mistakes."""

    def rule_at(values: Floats) -> Rule:
        return rule._replace(mismatch=values[0], mismatch_lead=values[1])

    def mistakes(values: Floats) -> float:
        def accepted(probes: Probes) -> float:
            return probes.share_under(rule_at(values).mismatch_limit(probes.evidence), rule.spread / 4)

        total = 0.0
        for one in observed:
            if one.honest.total:
                refused = 1 - accepted(one.honest)
                total += (
                    accepted(one.misfiled) + refused + (refused / INTOLERABLE_REFUSALS[one.trial.folder]) ** 2
                )
        return total

    return rule_at(minimize(mistakes, [rule.mismatch, rule.mismatch_lead], method="Nelder-Mead").x)


if __name__ == "__main__":
    main()
