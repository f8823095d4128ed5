"""Whether this release can use a collection's samples, and whether it may describe them again."""

import re
from pathlib import Path

from app import __version__
from app.errors import Refusal
from app.matching.profile import Profile
from app.services.pipeline import pipeline_version
from app.services.profile_options import profile_for
from app.storage.collections import CollectionRow


def made_by_this_release(profile: Profile) -> dict[str, str]:
    """Return the columns that say which code described a collection's samples."""
    return {"pipeline": pipeline_version(profile), "release": __version__}


def current_profile(row: CollectionRow, model_dir: Path) -> Profile:
    """Return the collection's profile, provided that its samples are as this release would describe them."""
    outdated = is_outdated(row)
    profile = profile_for(row.options).with_models(model_dir)
    if outdated:
        profile.load()  # a missing model is what kept the start from rebuilding it
        raise _mismatch(row, "an older")
    return profile


def stored_profile(row: CollectionRow) -> Profile:
    """Return the profile that the collection's options stand for, or refuse options that cannot be read."""
    try:
        return profile_for(row.options)
    except (KeyError, TypeError, ValueError, Refusal):
        if _order(row.release) > _order(__version__):  # such as a profile that came later
            raise _mismatch(row, "a newer") from None
        detail = f"The stored options of the collection {row.name} are damaged. Restore it from a backup."
        raise Refusal("internal_error", detail) from None


def is_outdated(row: CollectionRow) -> bool:
    """Tell whether the collection is due for a rebuild. Refuse one that a newer release has described.

    Releases are ordered by their versions, and builds of one version by the numbers in their pipelines.
    """
    pipeline = pipeline_version(stored_profile(row))
    if row.pipeline == pipeline:
        return False
    if _order(row.release, row.pipeline) > _order(__version__, pipeline):
        raise _mismatch(row, "a newer")
    return True


def _order(release: str, pipeline: str = "") -> list[list[int]]:
    # The digests between a pipeline's numbers are longer than four digits, and have no order.
    numbers = re.findall(r"\d+", release)[:3], re.findall(r"\b\d{1,4}\b", pipeline)
    return [list(map(int, part)) for part in numbers]


def _mismatch(row: CollectionRow, which: str) -> Refusal:
    return Refusal(
        "release_mismatch",
        f"The samples of the collection {row.name} were made by {which} release ({row.release}, pipeline "
        f"{row.pipeline}). Run the newest release on every server.",
    )
