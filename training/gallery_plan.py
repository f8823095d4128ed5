"""Random galleries under the conditions that the face sets call for, such as one day or even light."""

import random
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from app.evaluation.photos import People, Presentation
from app.evaluation.trials import DRAWS, MAX_PROBES_PER_DRAW, SEED, Draw, Kiosk, draw_probes, run_draws
from app.matching.profile import Profile


class GalleryPlan(NamedTuple):
    """How a trial's galleries are drawn: `photos` each of `people` people, among the photos `allowed`.

    All of one person's enrolled photos are of one `occasion`. With `spare`, only people who would have a
    photo left to probe with are enrolled.
    """

    people: int
    photos: int = 3
    allowed: Callable[[Presentation], bool] = lambda photo: True
    draws: int = DRAWS
    occasion: Callable[[Presentation], Hashable] = lambda photo: None
    spare: bool = True
    seed: int = SEED
    most_probes: int = MAX_PROBES_PER_DRAW

    def choices(self, people: People) -> dict[str, list[list[Presentation]]]:
        """Return the people who can be enrolled, each with their usable photos by occasion."""
        choices = {}
        for name, theirs in people.items():
            occasions: dict[Hashable, list[Presentation]] = {}
            for photo in theirs:
                if photo.enrollable and self.allowed(photo):
                    occasions.setdefault(self.occasion(photo), []).append(photo)
            enough = [usable for usable in occasions.values() if len(usable) >= self.photos]
            if enough and len(theirs) >= self.photos + self.spare:
                choices[name] = enough
        return choices


def draws(people: People, plan: GalleryPlan, probed_as: People | None = None) -> Iterator[Draw]:
    """Yield the plan's galleries. Any `probed_as` are the photos to probe with, in place of the rest."""
    rng, choices = random.Random(plan.seed), plan.choices(people)
    for _ in range(plan.draws):
        names = rng.sample(list(choices), plan.people)
        enrolled = {name: rng.sample(rng.choice(choices[name]), plan.photos) for name in names}
        yield draw_probes(enrolled, probed_as or people, plan.most_probes, rng)


def kiosk(people: People, profile: Profile, plan: GalleryPlan, probed_as: People | None = None) -> Kiosk:
    """Return the open-set rates of the plan's galleries."""
    return run_draws(draws(people, plan, probed_as), profile, plan.people, plan.photos)
