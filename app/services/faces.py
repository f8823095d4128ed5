"""From an upload and its options to the faces that a request is about."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from app.errors import Refusal
from app.matching.profile import KEPT_SIDE, Profile
from app.schemas import common, recognition
from app.services import metrics
from app.settings import Settings
from app.vision.decoding.image_file import MAX_SIDE
from app.vision.decoding.photo import Photo, TurnedPhoto, open_photo
from app.vision.face import Face
from app.vision.finding.finder import FaceFinder, rivals, whole_image
from app.vision.geometry import Box
from app.vision.quality import ADVICE

# This cuts a found face out of its photo again, in another way.
Recut = Callable[[Photo, Face], Face]


class FaceReader:
    """The first two steps of the pipeline, which decode an upload and find its faces."""

    def __init__(self, settings: Settings) -> None:
        self._finder = FaceFinder(settings.model_dir, settings.min_face_fraction)
        self._max_pixels = settings.max_pixels
        self.detector = self._finder.name

    def warm_up(self, image: bytes) -> None:
        self._finder.find(open_photo(image, MAX_SIDE**2))

    def find(
        self,
        image: bytes,
        profile: Profile,
        detect: bool,
        box: common.Box | None,
        recut: Recut | None = None,
        any_way_up: bool = False,
    ) -> list[Face]:
        """Return the faces, largest first. There may be none."""
        photo, side = open_photo(image, self._max_pixels), profile.crop_side
        wanted = Box(**box.model_dump()) if box else None
        with photo.within_budget(), metrics.Timed("detect"):
            upright = photo
            if not detect:
                faces = [whole_image(photo, side)]
            elif any_way_up:
                upright, faces = self._finder.find_any_way_up(photo, side or KEPT_SIDE, wanted)
            elif wanted:
                faces = [face] if (face := self._finder.find_at(photo, wanted, side or KEPT_SIDE)) else []
            else:
                faces = self._finder.find(photo, side or KEPT_SIDE)
            for face in faces:
                face.must_be_real = profile.aligns_every_face
            if recut:
                faces = [recut(upright, face) for face in faces]
        if isinstance(upright, TurnedPhoto):
            faces = [face.within(upright.to_original) for face in faces]
        return faces

    def only(
        self, image: bytes, profile: Profile, detect: bool, box: common.Box | None, recut: Recut | None = None
    ) -> Face:
        """Return the face to enrol, when there can be no doubt which that is."""
        faces = rivals(at_least_one(self.find(image, profile, detect, box, recut, any_way_up=True), box))
        if len(faces) > 1:
            raise Refusal(
                "multiple_faces",
                f"The image shows {len(faces)} faces of similar size. Pick one with box=x,y,width,height, "
                "or send a photo of one person.",
                boxes=[box_of(face) for face in faces],
            )
        return faces[0]


def at_least_one(faces: list[Face], box: common.Box | None) -> list[Face]:
    """Return the faces that were found in a photo or at its `box`, or refuse it if there are none."""
    if faces:
        return faces
    raise Refusal(
        "no_face",
        f"No face was found {'at that box' if box else 'in the image'}. Send an upright, well-lit photo "
        "of someone facing the camera, or pass detect=false if the image is already a face crop.",
    )


@contextmanager
def naming_image(image: int | str | None) -> Iterator[None]:
    """Say in a refusal which of a request's images it is about."""
    try:
        yield
    except Refusal as refusal:
        raise about_image(refusal, image) from None


def about_image(refusal: Refusal, image: int | str | None) -> Refusal:
    """Return the refusal with its image's index or field name added, if there is one."""
    if image is None:
        return refusal
    name = f"Image {image + 1}" if isinstance(image, int) else image
    return Refusal(refusal.code, f"{name}: {refusal.detail}", **refusal.extra, image=image)


def box_of(face: Face) -> common.Box:
    """Return the face's box as the API gives it."""
    return common.Box(**face.box._asdict())


def quality_of(face: Face) -> recognition.Quality:
    """Return the face's quality as the API gives it, with advice for each reason."""
    reasons = face.quality.reasons
    return recognition.Quality(
        acceptable=not reasons,
        judgeable=face.quality.judgeable,
        reasons=list(reasons),
        advice=[ADVICE[reason] for reason in reasons],
    )
