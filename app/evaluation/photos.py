"""Labelled photos, read and described as the service would."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from app.errors import Refusal
from app.kernels.arrays import Vector
from app.matching.profile import Profile
from app.services.enrolment import digest_of
from app.services.pipeline import FaceReader, describe
from app.transfer.photos.folders import person_of, photos_in, read_photo
from app.vision.face import Face
from app.vision.finding.finder import rivals

_MAX_FILE_BYTES = 200_000_000

# This is called with what is being done, the steps done and the steps in all.
Progress = Callable[[str, int, int], None]


class Presentation(NamedTuple):
    """The largest face of a photo that is presented to the service. Without one, `vector` is None."""

    name: str
    vector: Vector | None = None
    judgeable: bool = False
    enrollable: bool = False  # of good enough quality, with no second face of its size


People = Mapping[str, Sequence[Presentation]]


@dataclass
class Album:
    """A folder's photos by person, and the files that could not be read."""

    people: dict[str, list[Presentation]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # file name -> why
    digests: set[tuple[str, str]] = field(default_factory=set)  # each with its person


def no_progress(step: str, done: int, total: int) -> None:
    """Do nothing, for callers that show no progress."""


def presentation_of(name: str, faces: Sequence[Face], profile: Profile) -> Presentation:
    """Describe the first of a photo's faces, which must be in order of size."""
    if not faces:
        return Presentation(name)
    quality = faces[0].quality
    enrollable = not quality.reasons and len(rivals(faces)) == 1
    return Presentation(name, describe(faces[0], profile).vector, quality.judgeable, enrollable)


def read_album(
    folder: Path,
    profile: Profile,
    reader: FaceReader,
    detect: bool,
    on_progress: Progress = no_progress,
    beside: Album | None = None,
) -> Album:
    """Read every photo in `folder`. Unreadable files are set aside, as are copies, also of those `beside`."""
    paths, album = list(photos_in(folder)), Album(digests=set(beside.digests if beside else ()))
    for done, path in enumerate(paths, 1):
        relative = path.relative_to(folder)
        try:
            image = read_photo(path, _MAX_FILE_BYTES)
            # macOS spells accents apart, and a name must be the same person in both folders.
            person = unicodedata.normalize("NFC", person_of(relative, None).strip())
            # A photo is known by its bytes, as in enrolment. Matching a copy of itself would prove nothing.
            if (known_as := (person, digest_of(image))) in album.digests:
                raise Refusal("invalid_image", "It is a copy of another photo of this person.")
            faces = reader.find(image, profile, detect, box=None)
            photo = presentation_of(str(folder.resolve() / relative), faces, profile)
            album.people.setdefault(person, []).append(photo)
            album.digests.add(known_as)
        except Refusal as refusal:
            album.skipped[(folder.resolve().name / relative).as_posix()] = refusal.detail
        on_progress("Reading photos", done, len(paths))
    return album
