"""The whole evaluation of one profile on a user's photos."""

from collections.abc import Sequence
from dataclasses import dataclass

from app.errors import Refusal
from app.evaluation.photos import Album, People, Progress, no_progress
from app.evaluation.protocols import GalleryPlan, Kiosk, genuine_by_photo, kiosk, pair_distances, rank_one
from app.evaluation.scores import Curve, Share, equal_error_rate, error_curve, match_rate_at
from app.kernels.arrays import Distances
from app.matching.caveats import struggling, too_alike, too_few
from app.matching.profile import Profile
from app.matching.targets import IDENTIFY_RATE

MAX_ENROLLED = 1000
KIOSK_COLUMNS = (
    "People",
    "Photos each",
    "Right name",
    "Wrong name",
    "Strangers named",
    "Owners verified",
    "Impostors verified",
)


@dataclass(frozen=True)
class Evaluation:
    people: int
    faces_found: Share
    skipped: dict[str, str]  # file name -> why
    genuine: Distances
    impostor: Distances
    curve: Curve
    rank_one: Share
    kiosks: list[Kiosk]
    warnings: list[str]

    def figures(self) -> dict[str, str]:
        """Return the headline results, formatted, by their labels."""
        return {
            "People": f"{self.people:,}",
            "Photos": f"{self.faces_found.trials:,}",
            "Faces found": percent(self.faces_found.rate),
            "Rank-1, one photo enrolled": percent(self.rank_one.rate),
            "Equal error rate": percent(equal_error_rate(self.curve)),
            "Genuine pairs matched at 1% false matches": percent(match_rate_at(self.curve, 0.01)),
            "Genuine pairs": f"{len(self.genuine):,}",
            "Impostor pairs": f"{len(self.impostor):,}",
        }


def percent(rate: float | None, decimals: int = 1) -> str:
    return "n/a" if rate is None else f"{rate:.{decimals}%}"


def kiosk_row(result: Kiosk) -> list[str]:
    """Return the cells under `KIOSK_COLUMNS`."""
    return [
        f"{result.people:,}",
        str(result.photos),
        percent(result.named_rightly.rate),
        percent(result.named_wrongly.rate, 2),
        percent(result.strangers_named.rate, 2),
        percent(result.owners_verified.rate),
        percent(result.impostors_verified.rate, 3),
    ]


def side_by_side(evaluations: Sequence[Evaluation]) -> list[list[str]]:
    """Return a row for each headline result: its label, and then its value in each evaluation."""
    columns = [
        one.figures()
        | {
            "Right name, largest gallery": percent(one.kiosks[-1].named_rightly.rate),
            "Strangers named, worst gallery": percent(
                max((k.strangers_named.rate for k in one.kiosks), key=lambda rate: rate or 0), 2
            ),
        }
        for one in evaluations
    ]
    return [[label, *(column[label] for column in columns)] for label in columns[0]]


def evaluate_album(
    album: Album, profile: Profile, on_progress: Progress = no_progress, probes: Album | None = None
) -> Evaluation:
    """Enrol from `album`, and probe with its other photos or else with `probes`."""
    albums = [album] if probes is None else [album, probes]
    photos = [photo for one in albums for own in one.people.values() for photo in own]
    found = Share(sum(photo.vector is not None for photo in photos), len(photos))
    names = {name for one in albums for name in one.people}
    skipped = {name: why for one in albums for name, why in one.skipped.items()}
    people, probed_as = album.people, None if probes is None else probes.people
    single = GalleryPlan(1, photos=1, spare=probes is None)
    known = single.choices(people).keys()
    if len(names) < 2 or not known & (people if probed_as is None else probed_as).keys():
        needs = "two usable photos of someone" if probes is None else "someone of one name in both folders"
        raise Refusal(
            "invalid_request",
            f"An evaluation takes two or more people, a sub-folder each, and {needs}. "
            f"People: {len(names)}; photos: {found.trials}; with a face: {found.hits}; unreadable files: "
            f"{len(skipped)}. If the images are face crops already, pass --cropped.",
        )
    plans = _kiosk_plans(people, single, len(names))
    steps = len(plans) + 2
    on_progress("Matching", 0, steps)
    genuine, impostor = pair_distances(people, profile, probed_as)
    on_progress("Matching", 1, steps)
    first = rank_one(people, profile, single._replace(people=min(len(known), MAX_ENROLLED)), probed_as)
    kiosks = []
    for done, plan in enumerate(plans, 2):
        on_progress("Matching", done, steps)
        kiosks.append(kiosk(people, profile, plan, probed_as))
    on_progress("Matching", steps, steps)
    by_photo = genuine_by_photo(people, profile, probed_as)
    warnings = (
        too_few(len(names), IDENTIFY_RATE),
        too_alike(profile, [(photo.vector, own) for photo, own in by_photo if photo.vector is not None]),
        struggling(profile, *kiosks[-1].named_rightly),
    )
    curve = error_curve(genuine, impostor)
    return Evaluation(
        len(names), found, skipped, genuine, impostor, curve, first, kiosks, list(filter(None, warnings))
    )


def _kiosk_plans(people: People, single: GalleryPlan, everyone: int) -> list[GalleryPlan]:
    """Plan one person with one photo, and then one, three and half of the people with up to three each."""
    usable = len(single.choices(people))
    for photos in (3, 2, 1):
        plan = single._replace(photos=photos)
        # A few people with many photos must not stand for a folder of badge photos.
        if 2 * (known := len(plan.choices(people))) >= usable:
            break
    sizes = sorted({1, 3, min(known // 2, MAX_ENROLLED)})
    larger = (plan._replace(people=size) for size in sizes if 0 < size <= known and size < everyone)
    return [single, *(one for one in larger if one != single)]
