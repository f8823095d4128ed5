"""Seeded trials of a gallery. A photo in which no face was found counts as a miss."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple, TypeVar

from app.evaluation.photos import People, Presentation
from app.matching.gallery import Gallery
from app.matching.matcher import Matcher, Probe
from app.matching.profile import Profile
from app.matching.targets import IDENTIFY_RATE, VERIFY_RATE
from app.search.index import Entry

Item = TypeVar("Item")

SEED = 0
DRAWS = 20
MAX_PROBES_PER_DRAW = 300  # of enrolled people, and as many of strangers


class Share(NamedTuple):
    hits: int
    trials: int

    @property
    def rate(self) -> float | None:
        return self.hits / self.trials if self.trials else None

    def plus(self, hits: int, trials: int = 1) -> "Share":
        return Share(self.hits + hits, self.trials + trials)


NO_TRIALS = Share(0, 0)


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


class Draw(NamedTuple):
    """The enrolled photos of people 0, 1, 2..., and the others with their person: None for a stranger."""

    enrolled: list[list[Presentation]]
    probes: list[tuple[int | None, Presentation]]

    def gallery(self, profile: Profile) -> Gallery:
        vectors = [(person, photo.vector) for person, theirs in enumerate(self.enrolled) for photo in theirs]
        gallery = Gallery(profile)
        gallery.add([Entry(key, person, v) for key, (person, v) in enumerate(vectors) if v is not None])
        return gallery


def at_most(most: int, items: Sequence[Item], rng: random.Random) -> list[Item]:
    return rng.sample(items, min(len(items), most))


def draw_probes(enrolled: People, probes: People, most: int, rng: random.Random) -> Draw:
    """Pick among the `probes` that are not enrolled: up to `most` of strangers, and as many of owners."""
    numbers = {name: number for number, name in enumerate(enrolled)}
    taken = {photo.name for theirs in enrolled.values() for photo in theirs}
    free = [
        (numbers.get(name), photo) for name in probes for photo in probes[name] if photo.name not in taken
    ]
    strangers = at_most(most, [probe for probe in free if probe[0] is None], rng)
    owners = at_most(most, [probe for probe in free if probe[0] is not None], rng)
    return Draw([list(theirs) for theirs in enrolled.values()], strangers + owners)


def draws(enrollable: People, probes: People, people: int, photos: int) -> Iterator[Draw]:
    """Yield random galleries of so many `people`, with so many `photos` each."""
    rng = random.Random(SEED)
    for _ in range(DRAWS):
        enrolled = {
            name: rng.sample(enrollable[name], photos) for name in rng.sample(list(enrollable), people)
        }
        yield draw_probes(enrolled, probes, MAX_PROBES_PER_DRAW, rng)


def rank_one(trials: Iterable[Draw], profile: Profile) -> Share:
    """Return how often an enrolled person's other photos have that person as their first candidate."""
    right = NO_TRIALS
    for draw in trials:
        gallery = draw.gallery(profile)
        for person, photo in draw.probes:
            if person is not None:
                first = None if photo.vector is None else gallery.nearest(photo.vector, 1)[0].person
                right = right.plus(first == person)
    return right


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
