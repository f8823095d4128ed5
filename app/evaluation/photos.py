"""Labelled photos, read and described as the service would."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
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


class Presentation(NamedTuple):
    """The largest face of a photo that is presented to the service. Without one, `vector` is None."""

    name: str
    vector: Vector | None = None
    judgeable: bool = False
    enrollable: bool = False  # of good enough quality, with no second face of its size


People = Mapping[str, Sequence[Presentation]]


def presentation_of(name: str, faces: Sequence[Face], profile: Profile) -> Presentation:
    """Describe the first of a photo's faces, which must be in order of size."""
    if not faces:
        return Presentation(name)
    quality = faces[0].quality
    enrollable = not quality.reasons and len(rivals(faces)) == 1
    return Presentation(name, describe(faces[0], profile).vector, quality.judgeable, enrollable)


def read_folders(
    folders: list[Path], profile: Profile, reader: FaceReader, detect: bool, show: Callable[[int, int], None]
) -> tuple[list[People], dict[str, str]]:
    """Return each folder's photos by person, and the reason for each file that was skipped."""
    people: dict[Path, dict[str, list[Presentation]]] = {folder: {} for folder in folders}
    files = [(folder, path) for folder in folders for path in photos_in(folder)]
    skipped, seen = {}, set()
    for done, (folder, path) in enumerate(files, 1):
        relative = path.relative_to(folder)
        try:
            image = read_photo(path, _MAX_FILE_BYTES)
            # macOS spells accents apart, and a name must be the same person in both folders.
            person = unicodedata.normalize("NFC", person_of(relative, None).strip())
            # A photo is known by its bytes, as in enrolment. Matching a copy of itself would prove nothing.
            if (known_as := (person, digest_of(image))) in seen:
                raise Refusal("invalid_image", "It is a copy of another photo of this person.")
            faces = reader.find(image, profile, detect, box=None)
            people[folder].setdefault(person, []).append(presentation_of(str(path), faces, profile))
            seen.add(known_as)
        except Refusal as refusal:
            skipped[(folder.resolve().name / relative).as_posix()] = refusal.detail
        show(done, len(files))
    return list(people.values()), skipped
