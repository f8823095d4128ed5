"""A collection's stored options, and the profile that they stand for."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from app.errors import Refusal
from app.matching.profile import Profile
from app.profiles import profile_class
from app.schemas.collections import ProfileOptions
from app.schemas.common import DEFAULT_COLLECTION
from app.settings import Settings

Options = dict[str, Any]


def parameters_of(name: str) -> list[str]:
    """Return the names of the options that belong to this profile alone."""
    return [field.name for field in fields(profile_class(name)) if field.compare]  # type: ignore[arg-type]


def inapplicable(name: str, given: Mapping[str, Any]) -> list[str]:
    """Return those of the `given` options that this profile cannot take."""
    known = ["profile", *parameters_of(name)]
    if given.get("keep_faces") or not profile_class(name).needs_crops:
        known.append("keep_faces")
    return [option for option in given if option not in known]


def settle_options(given: Mapping[str, Any], current: Options | None = None) -> Options:
    """Return complete, checked options: `given` over `current` over the defaults."""
    options = ProfileOptions(**{**(current or {}), **given}).model_dump()
    name = options["profile"]
    if not options["keep_faces"] and profile_class(name).needs_crops:
        detail = f"The {name} profile needs its crops. Set keep_faces to true, or use classic."
        raise Refusal("invalid_request", detail)
    if misplaced := inapplicable(name, given):
        detail = f"The {name} profile has no option {', '.join(misplaced)}. Drop it, or use profile classic."
        raise Refusal("invalid_request", detail)
    profile_for(options)  # checks the parameters together
    return {option: options[option] for option in ("profile", *parameters_of(name), "keep_faces")}


def profile_for(options: Options) -> Profile:
    """Return the profile that settled options stand for."""
    name = options["profile"]
    return profile_class(name)(**{parameter: options[parameter] for parameter in parameters_of(name)})


def check_settings_agree(settings: Settings, collection: str, options: Options) -> None:
    """Refuse options for `default` that the settings contradict, since the server does not start so."""
    given = settings.default_profile_options if collection == DEFAULT_COLLECTION else {}
    for name, value in given.items():
        if options.get(name) != value:
            raise Refusal(
                "invalid_request",
                f"LBPH_{name.upper()} is {value}, so the collection `default` cannot have {name} "
                f"{options.get(name)}. Unset it. A setting never changes a stored collection: "
                "PATCH /collections/default does, and so does `lbph rebuild`.",
            )


def require_installed(profile: Profile) -> None:
    """Refuse the choice of a profile whose model is missing. Trying again would not help, so it is no 503."""
    try:
        profile.load()
    except Refusal as refusal:
        raise Refusal("invalid_request", refusal.detail) from None


def check_threshold(threshold: float | None, profile: Profile, name: str = "threshold") -> None:
    """Refuse a threshold outside the profile's range of distances. `name` is what the user calls it."""
    if threshold is not None and not 0 <= threshold <= profile.max_distance:
        raise Refusal(
            "invalid_request",
            f"{name} {threshold:g} is outside the range of this collection's distances, 0 to "
            f"{profile.max_distance:g}. Leave it out to use the automatic one.",
        )
