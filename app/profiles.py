"""The profiles that a collection can have. To add one, write its package and name its class here."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal

# They are imported when first used, so that the client and `lbph --help` know the names and stay light.
PROFILES = {
    "robust": "app.lbph.robust.profile:RobustProfile",
    "classic": "app.lbph.classic.profile:ClassicProfile",
    "neural": "app.neural.profile:NeuralProfile",
}

if TYPE_CHECKING:
    from app.matching.profile import Profile

    ProfileName = str
else:
    ProfileName = Literal[tuple(PROFILES)]


def profile_class(name: str) -> type["Profile"]:
    """Return the class of the profile with this name."""
    found: type[Profile] = resolve_name(PROFILES[name])
    return found
