"""A collection's stored options, and the profile that they stand for."""

from collections.abc import Mapping
from typing import Any

from app.errors import Refusal
from app.lbph.classic.profile import ClassicProfile
from app.lbph.robust.profile import RobustProfile
from app.matching.profile import Profile
from app.schemas.collections import ProfileOptions

Options = dict[str, Any]

_NOT_PARAMETERS = ("profile", "keep_faces")


def settle_options(given: Mapping[str, Any], current: Options | None = None) -> Options:
    """Complete, checked options: `given` over `current` over the defaults."""
    options = ProfileOptions(**{**(current or {}), **given}).model_dump()
    if options["profile"] == "classic":
        profile_for(options)
        return options
    if not options["keep_faces"]:
        raise Refusal(
            "invalid_request", "The robust profile needs its crops. Set keep_faces to true, or use classic."
        )
    misplaced = [name for name in given if name not in _NOT_PARAMETERS]
    if misplaced:
        raise Refusal(
            "invalid_request",
            f"The robust profile has no option {', '.join(misplaced)}. Drop it, or use profile classic.",
        )
    return {"profile": "robust", "keep_faces": True}


def profile_for(options: Options) -> Profile:
    if options["profile"] == "robust":
        return RobustProfile()
    return ClassicProfile(**{name: value for name, value in options.items() if name not in _NOT_PARAMETERS})


def check_threshold(threshold: float | None, profile: Profile, name: str = "threshold") -> None:
    if threshold is not None and not 0 <= threshold <= profile.max_distance:
        raise Refusal(
            "invalid_request",
            f"{name} {threshold:g} is outside the range of this collection's distances, 0 to "
            f"{profile.max_distance:g}. Leave it out to use the automatic one.",
        )
