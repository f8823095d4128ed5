"""The whole evaluation of one folder."""

from dataclasses import dataclass

from app.errors import Refusal
from app.evaluation.photos import Album, Progress, no_progress
from app.evaluation.protocols import GalleryPlan, Kiosk, kiosk, pair_distances, rank_one
from app.evaluation.scores import Curve, Share, equal_error_rate, error_curve, match_rate_at
from app.kernels.arrays import Distances
from app.matching.profile import Profile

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

    def figures(self) -> list[tuple[str, str]]:
        """The headline results, labelled and formatted."""
        return [
            ("People", f"{self.people:,}"),
            ("Photos", f"{self.faces_found.trials:,}"),
            ("Faces found", percent(self.faces_found.rate)),
            ("Rank-1, one photo enrolled", percent(self.rank_one.rate)),
            ("Equal error rate", percent(equal_error_rate(self.curve))),
            ("Genuine pairs matched at 1% false matches", percent(match_rate_at(self.curve, 0.01))),
            ("Genuine pairs", f"{len(self.genuine):,}"),
            ("Impostor pairs", f"{len(self.impostor):,}"),
        ]


def percent(rate: float | None, decimals: int = 1) -> str:
    return "n/a" if rate is None else f"{rate:.{decimals}%}"


def kiosk_row(result: Kiosk) -> list[str]:
    """The cells under `KIOSK_COLUMNS`."""
    return [
        f"{result.people:,}",
        str(result.photos),
        percent(result.named_rightly.rate),
        percent(result.named_wrongly.rate, 2),
        percent(result.strangers_named.rate, 2),
        percent(result.owners_verified.rate),
        percent(result.impostors_verified.rate, 3),
    ]


def evaluate_album(album: Album, profile: Profile, on_progress: Progress = no_progress) -> Evaluation:
    people = album.people
    shots = [shot for own in people.values() for shot in own]
    found = Share(sum(shot.vector is not None for shot in shots), len(shots))
    known = len(GalleryPlan(0, photos=1).choices(people))
    if len(people) < 2 or not known:
        raise Refusal(
            "invalid_request",
            "An evaluation takes two or more people, a sub-folder each, and two usable photos of someone. "
            f"People: {len(people)}; photos: {found.trials}; with a face: {found.hits}; unreadable files: "
            f"{len(album.skipped)}. If the images are face crops already, pass --cropped.",
        )
    plans = _kiosk_plans(album)
    steps = len(plans) + 2
    on_progress("Matching", 0, steps)
    genuine, impostor = pair_distances(people, profile)
    on_progress("Matching", 1, steps)
    first = rank_one(people, profile, GalleryPlan(min(known, MAX_ENROLLED), photos=1))
    kiosks = []
    for done, plan in enumerate(plans, 2):
        on_progress("Matching", done, steps)
        kiosks.append(kiosk(people, profile, plan))
    on_progress("Matching", steps, steps)
    curve = error_curve(genuine, impostor)
    return Evaluation(len(people), found, album.skipped, genuine, impostor, curve, first, kiosks)


def _kiosk_plans(album: Album) -> list[GalleryPlan]:
    """One person with one photo; then one, three and half of the people with up to three photos each."""
    plans = [GalleryPlan(1, photos=1)]
    for photos in (3, 2, 1):
        if known := len(GalleryPlan(0, photos).choices(album.people)):
            sizes = {1, 3, min(known // 2, MAX_ENROLLED)}
            fitting = (size for size in sorted(sizes) if 0 < size <= known and size < len(album.people))
            plans += [GalleryPlan(size, photos) for size in fitting if (size, photos) != (1, 1)]
            break
    return plans
