"""How often enrolment's guards refuse an honest photo, and how often they catch a misfiled one."""

import random
from dataclasses import dataclass
from itertools import count

from app.evaluation.photos import People, Presentation
from app.evaluation.trials import NO_TRIALS, SEED, Share
from app.matching.enrolment_checks import screen
from app.matching.gallery import Gallery
from app.matching.matcher import Matcher
from app.matching.profile import Profile
from app.search.index import Entry
from training import gallery_plan
from training.face_sets import day
from training.gallery_plan import GalleryPlan


@dataclass
class Guards:
    """The share of each kind of photo that enrolment refused."""

    honest: Share = NO_TRIALS
    strangers: Share = NO_TRIALS  # under the id of someone enrolled
    colleagues: Share = NO_TRIALS  # an enrolled person's new photo, under another's id
    second_ids: Share = NO_TRIALS  # an enrolled person's new photo, under a new id


def guards(people: People, profile: Profile, photos_each: int, draws: int = 5) -> Guards:
    """Return the guards' rates when people enrol up to `photos_each` photos, one by one.

    The gallery starts empty. After each photo, one of each kind of mistake is tried, and not stored.
    """
    rng, result = random.Random(SEED), Guards()
    for _ in range(draws):
        gallery, keys = Gallery(profile), count()
        queue = [rng.sample(photos, len(photos)) for photos in rng.sample(list(people.values()), len(people))]
        for person, photos in enumerate(queue):
            for photo in photos[:photos_each]:
                refused = _refused(gallery, photo, person)
                result.honest = result.honest.plus(refused)
                if refused or photo.vector is None:
                    continue
                gallery.add([Entry(next(keys), person, photo.vector)])
                if later := queue[person + 1 :]:
                    result.strangers = result.strangers.plus(_refused(gallery, rng.choice(later)[0], person))
                if spare := [other for earlier in queue[:person] for other in earlier[photos_each:]]:
                    mistake = rng.choice(spare)
                    result.colleagues = result.colleagues.plus(_refused(gallery, mistake, person))
                    result.second_ids = result.second_ids.plus(_refused(gallery, mistake, len(queue)))
    return result


def suspensions(
    people: People, profile: Profile, enrolled: int, photos_each: int, draws: int = 40
) -> tuple[Share, Share]:
    """Suspend one of the people enrolled, and try the other photos under a new id.

    Return the share of that person's that get in, and the share of newcomers' that the suspension keeps out.
    """
    slipped = hindered = NO_TRIALS
    for draw in gallery_plan.draws(people, GalleryPlan(enrolled, photos_each, draws=draws, occasion=day)):
        matcher = Matcher(draw.gallery(profile))
        for owner, photo in draw.probes:
            if owner in (0, None) and photo.vector is not None and photo.enrollable:
                [(objection, _)] = screen(matcher, None, [photo.vector], suspended={0})
                if owner is None:
                    hindered = hindered.plus(objection == "resembles_suspended")
                else:
                    slipped = slipped.plus(objection is None)
    return slipped, hindered


def _refused(gallery: Gallery, photo: Presentation, person: int) -> bool:
    if photo.vector is None or not photo.enrollable:
        return True
    return screen(Matcher(gallery), person, [photo.vector])[0].objection is not None
