"""The whole evaluation of one profile on a user's photos."""

from collections.abc import Sequence
from typing import NamedTuple

from app.errors import Refusal
from app.evaluation.pairs import Curve, compare_pairs
from app.evaluation.photos import People
from app.evaluation.trials import Kiosk, draws, rank_one, run_draws
from app.matching.caveats import struggling, too_alike, too_few
from app.matching.profile import Profile
from app.matching.targets import IDENTIFY_RATE

_MAX_ENROLLED = 1000


class Evaluation(NamedTuple):
    figures: dict[str, str]  # the headline results, by their labels
    kiosks: list[dict[str, str]]  # a row for each size of gallery
    warnings: list[str]
    curve: Curve


def percent(rate: float | None, decimals: int = 1) -> str:
    return "n/a" if rate is None else f"{rate:.{decimals}%}"


def kiosk_row(result: Kiosk) -> dict[str, str]:
    """Return the cells of a table's row, by their headings."""
    return {
        "People": f"{result.people:,}",
        "Photos each": str(result.photos),
        "Right name": percent(result.named_rightly.rate),
        "Wrong name": percent(result.named_wrongly.rate, 2),
        "Strangers named": percent(result.strangers_named.rate, 2),
        "Owners verified": percent(result.owners_verified.rate),
        "Impostors verified": percent(result.impostors_verified.rate, 3),
    }


def evaluate_profile(profile: Profile, folders: Sequence[People]) -> Evaluation:
    """Enrol from the first folder. Probe with the second, or else with the first one's other photos."""
    people, probes = folders[0], folders[-1]
    is_one_folder = len(folders) == 1
    names = {name for folder in folders for name in folder}
    has_face = [photo.vector is not None for folder in folders for own in folder.values() for photo in own]

    def enrollable(photos: int) -> People:
        """Return those who can enrol so many photos. With one folder, another must be left to probe with."""
        usable = {name: [photo for photo in theirs if photo.enrollable] for name, theirs in people.items()}
        needed = photos + is_one_folder
        return {
            name: own for name, own in usable.items() if len(own) >= photos and len(people[name]) >= needed
        }

    known = enrollable(1)
    if len(names) < 2 or not known.keys() & probes.keys():
        needs = "two usable photos of someone" if is_one_folder else "someone of one name in both folders"
        raise Refusal(
            "invalid_request",
            f"An evaluation takes two or more people, a sub-folder each, and {needs}. "
            f"People: {len(names)}; photos: {len(has_face)}; with a face: {sum(has_face)}. "
            "If the images are face crops already, pass --cropped.",
        )
    # A few people with many photos must not stand for a folder of badge photos.
    photos = next(count for count in (3, 2, 1) if 2 * len(enrollable(count)) >= len(known))
    available = len(enrollable(photos))
    sizes = [size for size in (1, 3, min(available // 2, _MAX_ENROLLED)) if 0 < size <= available]
    plans = sorted({(1, 1), *((size, photos) for size in sizes if size < len(names))})
    kiosks = [run_draws(draws(enrollable(plan[1]), probes, *plan), profile, *plan) for plan in plans]
    first = rank_one(draws(known, probes, min(len(known), _MAX_ENROLLED), 1), profile)
    curve, genuine = compare_pairs(people, profile, None if is_one_folder else probes)
    worst = max((kiosk.strangers_named.rate for kiosk in kiosks), key=lambda rate: rate or 0)
    figures = {
        "People": f"{len(names):,}",
        "Photos": f"{len(has_face):,}",
        "Faces found": percent(sum(has_face) / len(has_face)),
        "Right name, largest gallery": percent(kiosks[-1].named_rightly.rate),
        "Strangers named, worst gallery": percent(worst, 2),
        "Rank-1, one photo enrolled": percent(first.rate),
        "Equal error rate": percent(curve.equal_error_rate()),
        "Genuine pairs matched at 1% false matches": percent(curve.match_rate_at(0.01)),
        "Genuine pairs": f"{len(curve.genuine):,}",
        "Impostor pairs": f"{len(curve.impostor):,}",
    }
    warnings = (
        too_few(len(names), IDENTIFY_RATE),
        too_alike(profile, [(photo.vector, own) for photo, own in genuine if photo.vector is not None]),
        struggling(profile, *kiosks[-1].named_rightly),
    )
    return Evaluation(figures, list(map(kiosk_row, kiosks)), list(filter(None, warnings)), curve)


def side_by_side(evaluations: dict[str, Evaluation]) -> list[dict[str, str]]:
    """Return a row for each headline result, with a column for each profile."""
    labels = next(iter(evaluations.values())).figures
    return [{"": label} | {name: one.figures[label] for name, one in evaluations.items()} for label in labels]
