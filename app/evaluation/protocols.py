"""Seeded trials of a gallery. A photo in which no face was found counts as a miss."""

import math
import random
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple, TypeVar

import numpy as np

from app.evaluation.photos import People, Presentation
from app.evaluation.scores import NO_TRIALS, Share
from app.kernels.arrays import Distances
from app.matching.gallery import Gallery
from app.matching.matcher import Matcher, Probe
from app.matching.profile import Profile
from app.matching.targets import IDENTIFY_RATE, VERIFY_RATE
from app.search.index import Entry

Item = TypeVar("Item")

SEED = 0
DRAWS = 20
# These bound the work on a large folder: beyond them, a random part stands for the whole.
MAX_PROBES_PER_DRAW = 300  # of enrolled people, and as many of strangers
MAX_PAIRS = 200_000
MAX_PAIRED_PHOTOS_EACH = 30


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


class Draw(NamedTuple):
    """The enrolled photos of people 0, 1, 2..., and the others with their person: None for a stranger."""

    enrolled: list[list[Presentation]]
    probes: list[tuple[int | None, Presentation]]

    def gallery(self, profile: Profile) -> Gallery:
        vectors = [(person, photo.vector) for person, theirs in enumerate(self.enrolled) for photo in theirs]
        gallery = Gallery(profile)
        gallery.add([Entry(key, person, v) for key, (person, v) in enumerate(vectors) if v is not None])
        return gallery


@dataclass
class Kiosk:
    """Outcomes under the automatic thresholds, pooled over the draws."""

    people: int
    photos: int
    named_rightly: Share = NO_TRIALS
    named_wrongly: Share = NO_TRIALS
    strangers_named: Share = NO_TRIALS
    owners_verified: Share = NO_TRIALS
    impostors_verified: Share = NO_TRIALS


def draws(people: People, plan: GalleryPlan, probed_as: People | None = None) -> Iterator[Draw]:
    """Yield the plan's galleries. Any `probed_as` are the photos to probe with, in place of the rest."""
    rng, choices = random.Random(plan.seed), plan.choices(people)
    for _ in range(plan.draws):
        numbers = {name: number for number, name in enumerate(rng.sample(list(choices), plan.people))}
        enrolled = [rng.sample(rng.choice(choices[name]), plan.photos) for name in numbers]
        taken = {photo.name for theirs in enrolled for photo in theirs}
        kinds: tuple[list[tuple[int | None, Presentation]], ...] = ([], [])
        for name, theirs in (probed_as or people).items():
            kinds[name in numbers].extend(
                (numbers.get(name), photo) for photo in theirs if photo.name not in taken
            )
        yield Draw(enrolled, [probe for kind in kinds for probe in _some(kind, plan.most_probes, rng)])


def kiosk(people: People, profile: Profile, plan: GalleryPlan, probed_as: People | None = None) -> Kiosk:
    """Return the open-set rates.

    Each photo that is not enrolled is identified, and verified as each enrolled person.
    """
    return run_draws(draws(people, plan, probed_as), profile, plan.people, plan.photos)


def run_draws(
    trials: Iterable[Draw],
    profile: Profile,
    people: int,
    photos: int,
    targets: tuple[float, float] = (IDENTIFY_RATE, VERIFY_RATE),
) -> Kiosk:
    """Pool the draws' outcomes. Impostors claim to be the first `people`, and the rest are a crowd."""
    result = Kiosk(people, photos)
    for draw in trials:
        matcher = Matcher(draw.gallery(profile), *targets)
        for person, photo in draw.probes:
            named, verified = _try(matcher, photo, person, people)
            claims = people - (person is not None)
            result.impostors_verified = result.impostors_verified.plus(len(verified - {person}), claims)
            if person is None:
                result.strangers_named = result.strangers_named.plus(named is not None)
            else:
                result.named_rightly = result.named_rightly.plus(named == person)
                result.named_wrongly = result.named_wrongly.plus(named not in (None, person))
                result.owners_verified = result.owners_verified.plus(person in verified)
    return result


def rank_one(people: People, profile: Profile, plan: GalleryPlan, probed_as: People | None = None) -> Share:
    """Return how often an enrolled person's other photos have that person as their first candidate."""
    right = NO_TRIALS
    for draw in draws(people, plan, probed_as):
        gallery = draw.gallery(profile)
        for person, photo in draw.probes:
            if person is not None:
                right = right.plus(
                    photo.vector is not None and gallery.nearest(photo.vector, 1)[0].person == person
                )
    return right


def distances_to(photo: Presentation, others: Sequence[Presentation], profile: Profile) -> Distances:
    """Return the photo's distance to each of `others`, which is infinite where either has no face."""
    distances = np.full(len(others), np.inf)
    vectors = {at: other.vector for at, other in enumerate(others) if other.vector is not None}
    if photo.vector is not None and vectors:
        distances[list(vectors)] = profile.distances(photo.vector, list(vectors.values()))
    return distances


def genuine_by_photo(
    people: People, profile: Profile, probed_as: People | None = None
) -> list[tuple[Presentation, Distances]]:
    """Return photos with their distances to the person's `probed_as`, or else to their earlier photos."""
    rng, found = random.Random(SEED), []
    for name, theirs in people.items():
        kept = _some(theirs, MAX_PAIRED_PHOTOS_EACH, rng)
        probes = None if probed_as is None else _some(probed_as.get(name, []), MAX_PAIRED_PHOTOS_EACH, rng)
        found += [
            (photo, distances_to(photo, kept[:at] if probes is None else probes, profile))
            for at, photo in enumerate(kept)
        ]
    return found


def pair_distances(
    people: People, profile: Profile, probed_as: People | None = None
) -> tuple[Distances, Distances]:
    """Return genuine and impostor distances. With `probed_as`, each pair has one photo from either side."""
    rng = random.Random(SEED)

    def labelled(side: People, most: int) -> list[tuple[str, Presentation]]:
        kept = [
            (name, photo)
            for name, theirs in side.items()
            for photo in _some(theirs, MAX_PAIRED_PHOTOS_EACH, rng)
        ]
        return _some(kept, most, rng)

    photos = labelled(people, math.isqrt(MAX_PAIRS * (2 if probed_as is None else 1)))
    probes = None if probed_as is None else labelled(probed_as, MAX_PAIRS // len(photos))
    impostor = [
        distances_to(photo, [other for owner, other in probes or photos[:at] if owner != person], profile)
        for at, (person, photo) in enumerate(photos)
    ]
    genuine = (distances for _, distances in genuine_by_photo(people, profile, probed_as))
    return np.concatenate([[], *genuine]), np.concatenate([[], *impostor])


def _some(items: Sequence[Item], most: int, rng: random.Random) -> list[Item]:
    return rng.sample(items, min(len(items), most))


def _try(
    matcher: Matcher, photo: Presentation, owner: int | None, people: int
) -> tuple[int | None, set[int]]:
    """Return whom a photo is identified as, and those of the first `people` whom it is verified as.

    A match must lead the probe's other nearest people, so claims to be anybody farther need not be tried.
    Of the nearest, claims are tried until one fails.
    """
    if photo.vector is None:
        return None, set()
    probe = Probe(photo.vector, photo.judgeable)
    verdict, found = matcher.identify(probe)

    def accepted(person: int) -> bool:
        return matcher.verify(probe, person, found=found)[0].match

    verified = set(takewhile(accepted, (one.person for one in found if owner != one.person < people)))
    if owner is not None and accepted(owner):
        verified.add(owner)
    return found[0].person if verdict.match else None, verified
