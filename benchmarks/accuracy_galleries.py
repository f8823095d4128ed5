"""The automatic thresholds under every profile: their error rates, and what they cost."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from app.evaluation.summary import kiosk_row, percent
from app.evaluation.trials import Kiosk, run_draws
from app.matching.gallery import Gallery
from app.matching.matcher import Matcher, Override, Probe
from app.search.index import Entry
from training.face_sets import CROWD, day, described, profiles
from training.galleries import KIOSKS, Trial
from training.gallery_plan import GalleryPlan, draws

Table = Iterator[list[str]]


def by_profile(data: Path, trials: Sequence[Trial], slow_probes: int = 60) -> Table:
    """The classic profile is slow to search, so each of its draws takes only `slow_probes` of each kind."""
    yield ["Profile", "Gallery", *kiosk_row(Kiosk(0, 0))]
    for name, profile in profiles(data).items():
        for trial in trials:
            sized = trial.with_plan(most_probes=slow_probes) if name == "classic" else trial
            yield [f"`{name}`", trial.label, *kiosk_row(sized.run(data, profile)).values()]


def other_targets(data: Path) -> Table:
    """Each cell is the highest rate in any of the galleries of 4, 9, 20 or 51 people at one camera."""
    yield ["Profile", "Both targets", "Strangers named", "Impostors verified"]
    trials = [
        trial for trial in KIOSKS if trial.plan.people in (4, 9, 20, 51) and trial.same_day is not False
    ]
    for name, profile in profiles(data).items():
        for target in (0.05, 0.0005):
            results = [
                run_draws(one.draws(data, profile), profile, *one.plan[:2], (target, target))
                for one in trials
            ]
            named = max(result.strangers_named.rate or 0 for result in results)
            verified = max(result.impostors_verified.rate or 0 for result in results)
            yield [f"`{name}`", percent(target, 2), percent(named, 2), percent(verified, 3)]


def prints(data: Path) -> Table:
    """All eight NUAA people are enrolled live, from three frames of one day, and their prints are held up."""
    yield ["Profile", "Print named as the person", "Print verified as the person"]
    for name, profile in profiles(data).items():
        live, printed = (described(data / folder, profile) for folder in ("nuaa", "nuaa-prints"))
        printed = {
            who: [shot._replace(name=f"print of {shot.name}") for shot in own] for who, own in printed.items()
        }
        result = run_draws(draws(live, GalleryPlan(len(live), occasion=day), printed), profile, len(live), 3)
        yield [f"`{name}`", percent(result.named_rightly.rate), percent(result.owners_verified.rate)]


def cost(data: Path) -> Table:
    """Copies of the crowd fill the gallery, and 20 ORL people who are enrolled among them probe it."""
    yield [
        "Profile",
        "Samples",
        "Identify, fixed",
        "Identify, automatic",
        "Verify, fixed",
        "Verify, automatic",
    ]
    for name, profile in profiles(data).items():
        crowd = [
            own[0].vector for own in described(data / CROWD, profile).values() if own[0].vector is not None
        ]
        draw = next(draws(described(data / "orl", profile), GalleryPlan(20)))
        probes = [
            (owner, Probe(shot.vector))
            for owner, shot in draw.probes
            if owner is not None and shot.vector is not None
        ]
        for size in (60, 10_000 if name == "classic" else 100_000):
            gallery: Gallery = draw.gallery(profile)
            rng = random.Random(0)
            gallery.add(
                [Entry(key, key // 3, rng.choice(crowd)) for key in range(gallery.sample_count, size)]
            )
            matcher, overrides = Matcher(gallery), (Override(fixed=0.0), Override())
            jobs: list[list[Callable[[], object]]] = [
                *(
                    [partial(matcher.identify, probe, 5, override) for _, probe in probes]
                    for override in overrides
                ),
                *(
                    [partial(matcher.verify, probe, owner, override) for owner, probe in probes]
                    for override in overrides
                ),
            ]
            yield [f"`{name}`", f"{size:,}", *(f"{1000 * _mean_seconds(calls):.2f} ms" for calls in jobs)]


def _mean_seconds(calls: list[Callable[[], object]]) -> float:
    """Return the CPU time of a call, in the best of three passes."""
    times = [time.thread_time()]
    for _ in range(3):
        for call in calls:
            call()
        times.append(time.thread_time())
    return float(np.diff(times).min()) / len(calls)
