"""The galleries on which automatic thresholds are fitted, measured and tested."""

import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from app.evaluation.photos import People, Presentation
from app.evaluation.trials import DRAWS, Draw, Kiosk, run_draws
from app.matching.profile import Profile
from training.covers import COVERS
from training.face_sets import (
    CROWD,
    INFANTS,
    day,
    described,
    described_with_cover,
    near_frontal,
    repeated_people,
)
from training.gallery_plan import GalleryPlan, draws

WHOLE_CROWD = 10_000
FAIRFACE_GROUPS = (
    "black",
    "east-asian",
    "indian",
    "latino-hispanic",
    "middle-eastern",
    "southeast-asian",
    "white",
)


class Trial(NamedTuple):
    """Galleries drawn by `plan` from the set in `folder`, with up to `crowd` people of LFW enrolled too."""

    label: str
    folder: str
    plan: GalleryPlan
    crowd: int = 0
    detector: str | None = "haar"
    # This says whether a photo is used at all.
    used: Callable[[Presentation], bool] = lambda shot: True
    # These people are neither enrolled nor probed.
    left_out: frozenset[str] = frozenset()
    # If set, owners are probed only on the day of their enrolment, or only on other days.
    same_day: bool | None = None
    # If set, the strangers are the people of this other set, whom another camera took.
    strangers: str | None = None
    # If set, all strangers wear this kind of cover, and so do `wearers` of the enrolled people.
    cover: str | None = None
    wearers: int = 0
    # The draws take these styles of cover in turn. Nothing was trained or fitted on the default ones.
    styles: range = range(4)

    def with_plan(self, **changes: Any) -> "Trial":
        return self._replace(plan=self.plan._replace(**changes))

    def run(self, data: Path, profile: Profile) -> Kiosk:
        """Return the outcomes under the automatic thresholds."""
        return run_draws(self.draws(data, profile), profile, self.plan.people, self.plan.photos)

    def draws(self, data: Path, profile: Profile) -> Iterator[Draw]:
        everyone = described(data / self.folder, profile, self.detector)
        left_out = self.left_out | repeated_people(data / self.folder)
        people = {
            name: list(filter(self.used, shots)) for name, shots in everyone.items() if name not in left_out
        }
        crowd = described(data / CROWD, profile).values() if self.crowd else []
        others = [list(shots) for shots in crowd if shots[0].enrollable][: self.crowd]
        for number, draw in enumerate(draws(people, self.plan)):
            if self.cover:
                style = self.styles[number % len(self.styles)]
                draw = self._covered(
                    draw, described_with_cover(data / self.folder, profile, self.cover, style)
                )
            probes = [
                (owner, shot)
                for owner, shot in draw.probes
                if owner is None
                or self.same_day is None
                or self.same_day == (day(shot) == day(draw.enrolled[owner][0]))
            ]
            if self.strangers:
                outsiders = [
                    shot for own in described(data / self.strangers, profile).values() for shot in own
                ]
                picked = random.Random(number).sample(outsiders, min(len(outsiders), self.plan.most_probes))
                probes = [probe for probe in probes if probe[0] is not None] + [
                    (None, shot) for shot in picked
                ]
            yield Draw(draw.enrolled + others, probes)

    def _covered(self, draw: Draw, wearing: People) -> Draw:
        """A covered photo that enrolment would refuse leaves its person without a sample."""
        by_name = {shot.name: shot for shots in wearing.values() for shot in shots}
        wearers = [
            [by_name[shot.name] for shot in shots if by_name[shot.name].enrollable]
            for shots in draw.enrolled[: self.wearers]
        ]
        probes = [
            (owner, by_name[shot.name])
            for owner, shot in draw.probes
            if owner is None or owner < self.wearers
        ]
        return Draw(wearers + draw.enrolled[self.wearers :], probes)


def _plan(people: int, photos: int = 3) -> GalleryPlan:
    """Yale B is enrolled in even light, and each NUAA person on any one day."""
    return GalleryPlan(people, photos, near_frontal, occasion=day)


def _enrolled_on(session: str, people: int) -> GalleryPlan:
    return GalleryPlan(people, allowed=lambda shot: day(shot) == session)


KIOSKS = [
    Trial(label, folder, _plan(people, photos))
    for label, folder, most in (
        ("ORL", "orl", 20),
        ("Caltech", "caltech", 6),
        ("Yale B", "yale-b", 9),
        ("LFW", "lfw", 60),
    )
    for people, photos in ((1, 1), (1, 3), (3, 3), (most, 1), (most, 3))
] + [
    Trial("LFW", "lfw", _plan(70)),
    *(Trial("London", "london", _plan(people, 1)) for people in (1, 10, 51)),
    *(Trial("NUAA, same day", "nuaa", _plan(people), same_day=True) for people in (1, 3, 4)),
    *(Trial("NUAA, another day", "nuaa", _plan(people), same_day=False) for people in (1, 3, 4)),
    *(
        Trial(
            f"NUAA, all enrolled on day {n}, another day", "nuaa", _enrolled_on(f"day{n}", 4), same_day=False
        )
        for n in (1, 3)
    ),
]

HARD = [
    Trial("LFW, in the crowd", "lfw", _plan(60), WHOLE_CROWD),
    Trial("ORL, in the crowd", "orl", _plan(20), WHOLE_CROWD),
    Trial("Yale B, in the crowd", "yale-b", _plan(9), WHOLE_CROWD),
    Trial("NUAA, in the crowd", "nuaa", _plan(4), WHOLE_CROWD),
    Trial("London, in the crowd", "london", _plan(10, 1), WHOLE_CROWD),
    Trial("Caltech, among 46 of LFW", "caltech", _plan(6), 46),
    Trial("NUAA, among 46 of LFW", "nuaa", _plan(1), 46),
    Trial("NUAA, from one frame", "nuaa", _plan(1, 1)),
    Trial("NUAA, from one frame", "nuaa", _plan(3, 1)),
    Trial("NUAA", "nuaa", _plan(2)),
    Trial("Yale B", "yale-b", _plan(2)),
    Trial("London", "london", _plan(3, 1)),
    Trial("NUAA, enrolled on mixed days", "nuaa", GalleryPlan(3)),
    Trial("Yale B, enrolled in any light", "yale-b", GalleryPlan(1)),
    Trial("Yale B, enrolled in any light", "yale-b", GalleryPlan(9)),
    Trial("Yale B, enrolled in any light", "yale-b", GalleryPlan(5, 10)),
    Trial("Yale B, everyone in even light", "yale-b", GalleryPlan(1), used=near_frontal),
    Trial("Yale B, enrolled in any light", "yale-b", GalleryPlan(2, 40)),
    Trial("NUAA", "nuaa", _plan(3, 25)),
    Trial("ORL", "orl", GalleryPlan(10, 2)),
    Trial("ORL", "orl", GalleryPlan(10, 8)),
    Trial("ORL, `detect=false`", "orl", _plan(20), detector=None),
    Trial("Yale B, `detect=false`", "yale-b", _plan(3), detector=None),
]

OUTSIDERS = [
    Trial(
        "NUAA, with strangers from FairFace", "nuaa", _enrolled_on("day1", 4), strangers="fairface/east-asian"
    ),
    Trial("London, with strangers from LFW", "london", _plan(10, 1), strangers="lfw"),
]

GROUPS = [
    *(Trial(group, f"fairface/{group}", GalleryPlan(100, 1, spare=False)) for group in FAIRFACE_GROUPS),
    *(Trial("infants", INFANTS, GalleryPlan(people, 1, spare=False, draws=60)) for people in (1, 3, 10, 80)),
]

# The rates of a gallery with few people hang on who they are, so it is drawn more often.
COVERED = [
    Trial(f"{kind}, worn by {wearers}", "london", _plan(people, 1), cover=kind, wearers=wearers).with_plan(
        draws=DRAWS if people == 10 else 4 * DRAWS
    )
    for kind in COVERS
    for people in (1, 2, 3, 10)
    for wearers in sorted({1, people})
]
