"""A photo's one way through the service: decode, find, align, describe, search, decide.

`faces.FaceReader` takes the first two steps, a profile the next two, and `matching.Matcher` the last two.
"""

from app.matching.profile import Description, Profile
from app.vision.aligning import aligner
from app.vision.face import Face
from app.weights.digests import weights_digest

# Raise it with any change to the code that would give the same crop other landmarks or another warp.
_ALIGNMENT_VERSION = 1


def describe(face: Face, profile: Profile) -> Description:
    """Align a found face and describe it."""
    return profile.describe(profile.align(face))


def pipeline_version(profile: Profile) -> str:
    """Return a name that changes whenever stored samples must be described again from their crops."""
    return f"{profile.version}-{_ALIGNMENT_VERSION}-{weights_digest(aligner.WEIGHTS)}"
