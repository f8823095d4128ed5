"""A photo's one way through the service, from top to bottom: decode, find, describe, search, decide, record.

Identify and verify take every step. The other routes, the importer and the evaluation take the first three.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, TypeVar

from app.errors import Refusal
from app.host.model_files import weights_digest
from app.matching.burst_majority import Vote, majority
from app.matching.matcher import Override, Probe, Verdict
from app.matching.profile import KEPT_SIDE, Description, Profile
from app.schemas import common
from app.schemas.events import event_id
from app.schemas.options import BurstOptions, ImageOptions
from app.schemas.recognition import Reason
from app.search.index import Neighbour
from app.services import metrics
from app.services.crop_kinds import OtherKind, other_kind, recut
from app.services.history.journal import Journal, Occurrence, Receipt
from app.settings import Settings
from app.storage import lookups
from app.storage.collections import CollectionRow
from app.storage.history.events import Origin, moment_of
from app.storage.lookups import Label
from app.vision.aligning import aligner
from app.vision.decoding.image_file import MAX_SIDE
from app.vision.decoding.photo import open_photo
from app.vision.face import Face, whole_image
from app.vision.finding.finder import FaceFinder, rivals
from app.vision.finding.following import Track, follow, joined, tracks_of
from app.vision.geometry import Box
from app.vision.liveness import facing_camera, find_turns, has_relief, turn_of

if TYPE_CHECKING:
    from app.services.galleries import View
    from app.services.service import Service

Reply = TypeVar("Reply")

# Raise it with any change to the code that would give the same crop other landmarks or another warp.
_ALIGNMENT_VERSION = 1


class Question(NamedTuple):
    """Whose faces are these? With a `claimed` person's key: is this face theirs?"""

    view: "View"
    options: ImageOptions
    override: Override
    claimed: int | None = None
    most_faces: int = 1
    candidates: int = 0

    @property
    def needs_liveness(self) -> bool:
        asked = isinstance(self.options, BurstOptions) and self.options.liveness
        return asked or self.view.row.require_liveness


class Judgement(NamedTuple):
    """The answer for one face. `nearest` is in order of distance, and `labels` names its first samples."""

    frame: int
    face: Face
    verdict: Verdict
    reason: Reason | None
    nearest: list[Neighbour]
    labels: list[Label]
    live: bool | None = None
    hint: str | None = None


class Overtaken(Refusal):
    """A write has changed what a request was using, so the request must start again."""

    def __init__(self) -> None:
        super().__init__("overloaded", "The collection kept changing during this request. Try again shortly.")


def recognise(service: "Service", question: Question, frames: Sequence[bytes]) -> tuple[list[Judgement], int]:
    """Return a judgement of each face in a burst, largest first, and the number of faces that were found."""
    view, options = question.view, question.options
    kind = None
    if not view.profile.aligns_every_face:
        kind = other_kind(service.database, view.row, view.profile, options.detect, view.gallery)
    tracks = service.faces.track(frames, view.profile, options, kind)
    require_face(tracks, options.box)
    judgements = []
    for track in tracks[: question.most_faces]:
        vote = _vote(question, track)
        judgement = _decide(service, question, track, vote)
        if question.needs_liveness:
            judgement = _check_liveness(view, track, len(frames), vote.probe, judgement)
        judgements.append(judgement)
    return judgements, len(tracks)


# Decode and find


class FaceReader:
    """The steps that need no collection, with the settings that limit them."""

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
        kind: OtherKind | None = None,
        any_way_up: bool = False,
        earlier: Sequence[Face] = (),
        afresh: bool = True,
    ) -> list[Face]:
        """Return the faces, largest first. There may be none.

        The faces of an `earlier` frame are followed, or with `afresh` detected again. If that loses one, the
        other way is tried too.
        """
        photo, side = open_photo(image, self._max_pixels), profile.crop_side or KEPT_SIDE
        wanted, turned = Box(**box.model_dump()) if box else None, None
        with photo.within_budget(), metrics.timed("detect"):
            followed = follow(photo, earlier, side) if detect and earlier and not afresh else []
            if not detect:
                faces = [whole_image(photo, profile.crop_side)]
            elif followed and len(followed) == len(earlier):
                faces = []
            elif any_way_up:
                turned, faces = self._finder.find_any_way_up(photo, side, wanted)
            elif wanted:
                faces = [face] if (face := self._finder.find_at(photo, wanted, side)) else []
            else:
                faces = self._finder.find(photo, side)
            if afresh and len(faces) < len(earlier):
                followed = follow(photo, earlier, side)
            if followed:
                faces = joined(followed, faces)
            for face in faces:
                face.must_be_real = profile.aligns_every_face
            if kind:
                faces = [recut(turned or photo, face, profile, kind) for face in faces]
        return [face.within(turned.to_original) for face in faces] if turned else faces

    def track(
        self, frames: Sequence[bytes], profile: Profile, options: ImageOptions, kind: OtherKind | None = None
    ) -> list[Track]:
        """Return each face of a burst in the frames that show it, largest first."""
        if len(frames) == 1:
            return [{0: face} for face in self.find(frames[0], profile, options.detect, options.box, kind)]
        found: list[list[Face]] = []
        for index, frame in enumerate(frames):
            earlier = next(filter(None, reversed(found)), [])
            # The last frame is searched afresh, for anybody who has come in since the first.
            is_last = index == len(frames) - 1
            with naming_image(index):
                found.append(
                    self.find(frame, profile, options.detect, options.box, kind, False, earlier, is_last)
                )
        return tracks_of(found)

    def only(self, image: bytes, profile: Profile, options: ImageOptions, kind: OtherKind | None) -> Face:
        """Return the face to enrol, when there can be no doubt which that is."""
        faces = rivals(self.find(image, profile, options.detect, options.box, kind, any_way_up=True))
        require_face(faces, options.box)
        if len(faces) > 1:
            raise Refusal(
                "multiple_faces",
                f"The image shows {len(faces)} faces of similar size. Pick one with box=x,y,width,height, "
                "or send a photo of one person.",
                boxes=[common.Box(**face.box._asdict()) for face in faces],
            )
        return faces[0]


def require_face(found: Sequence[object], box: common.Box | None) -> None:
    """Refuse a request in whose image, or at whose `box`, nothing was found."""
    if not found:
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


# Describe


def describe(face: Face, profile: Profile) -> Description:
    """Align a found face and describe it."""
    return profile.describe(profile.align(face))


def probe_of(face: Face, profile: Profile) -> Probe:
    """Describe a face that is to be recognised."""
    with metrics.timed("describe"):
        return Probe(describe(face, profile).vector, face.quality.judgeable)


def pipeline_version(profile: Profile) -> str:
    """Return a name that changes whenever stored samples must be described again from their crops."""
    return f"{profile.version}-{_ALIGNMENT_VERSION}-{weights_digest(aligner.WEIGHTS)}"


# Search and decide


def _vote(question: Question, track: Track) -> Vote:
    """Search for the face in its one frame, or in those frames of a burst that show it well."""
    if len(track) == 1:
        return _search(question, track, *track)
    judgeable = {frame: face for frame, face in track.items() if face.quality.judgeable}
    voters = facing_camera(judgeable or track, question.needs_liveness)
    return majority((_search(question, track, frame) for frame in voters), len(voters))


def _search(question: Question, track: Track, frame: int) -> Vote:
    probe = probe_of(track[frame], question.view.profile)
    with metrics.timed("search"):
        if question.claimed is None:
            return Vote(frame, probe, *question.view.identify(probe, question.candidates, question.override))
        verdict, own = question.view.verify(probe, question.claimed, question.override)
    return Vote(frame, probe, verdict, [own] if own else [])


def _decide(service: "Service", question: Question, track: Track, vote: Vote) -> Judgement:
    """Name the nearest people, and say why the first of them is no match."""
    frame, _, verdict, nearest = vote
    # The names are read after the search, so a suspension holds on every replica from its commit.
    wanted = [neighbour.sample for neighbour in nearest[: max(2, question.candidates)]]
    labels = service.database.read(lookups.labels, wanted)
    if len(labels) < len(wanted):  # a sample has been erased since the search
        service.galleries.reload_if_stale(question.view)
        raise Overtaken

    reason: Reason | None = None
    if not verdict.match:
        reason = "ambiguous" if verdict.outcome == "ambiguous" else "unknown"
    if not track[frame].quality.judgeable:
        reason = "low_quality"
    # Suspended people stay in the gallery, or their face would be taken for whoever is next nearest.
    if wanted and not labels[wanted[0]].active:
        verdict, reason = Verdict("no_match", verdict.threshold), reason or "suspended"
    return Judgement(frame, track[frame], verdict, reason, nearest, [labels[sample] for sample in wanted])


def _check_liveness(
    view: "View", track: Track, frame_count: int, matched: Probe, judgement: Judgement
) -> Judgement:
    """Let a match stand only if that same person's head turns both ways."""
    if not judgement.verdict.match:
        return judgement._replace(live=False)
    sides, hint = find_turns(track, frame_count)
    if sides and has_relief(judgement.face, *sides) and all(_is_same(view, matched, face) for face in sides):
        return judgement._replace(live=True)
    refused = Verdict("no_match", judgement.verdict.threshold)
    return judgement._replace(verdict=refused, reason="not_live", live=False, hint=hint)


def _is_same(view: "View", matched: Probe, turned: Face) -> bool:
    verdict, distance = view.compare(matched, probe_of(turned, view.profile))
    return distance < view.profile.turned_threshold(verdict.threshold, abs(turn_of(turned)))


# Record


@dataclass(frozen=True)
class Uncommitted(Generic[Reply]):
    """A reply that may be given once its events are stored."""

    reply: Reply
    collection: CollectionRow
    occurrences: list[Occurrence]

    def commit(self, journal: Journal) -> Reply:
        """Store the events, which may wait for the database's writer, and return the reply."""
        if receipts := journal.commit(self.collection, self.occurrences):
            return self.with_events(receipts)
        raise Overtaken  # by a merge or an erasure

    def with_events(self, receipts: list[Receipt]) -> Reply:
        faces: list[Any] = [self.reply, *getattr(self.reply, "other_faces", ())]
        for face, (event, repeat) in zip(faces, receipts, strict=True):
            face.event_id, face.event_time, face.repeat = event_id(event), moment_of(event), repeat
        return self.reply


def record(
    journal: Journal, question: Question, origin: Origin, judgements: Sequence[Judgement], reply: Reply
) -> Reply | Uncommitted[Reply]:
    """Count the outcome, and give each face an event if history is on. A repeated one needs no commit."""
    action: Literal["identify", "verify"] = "identify" if question.claimed is None else "verify"
    metrics.OUTCOMES.labels(action, judgements[0].verdict.outcome).inc()
    collection = question.view.row
    if not collection.history_days:
        return reply
    occurrences = []
    for judgement in judgements:
        verdict, nearest = judgement.verdict, judgement.nearest
        kept = judgement.face if verdict.near_miss and collection.keep_misses_hours else None
        # A face that was not recognised is tied to the nearest person only where misses are kept.
        barrier = judgement.reason if judgement.reason in ("suspended", "not_live") else None
        is_tied = kept or barrier or verdict.match
        person = nearest[0].person if is_tied else question.claimed
        distance = nearest[0].distance if nearest else None
        occurrences.append(Occurrence(action, origin, person, verdict.outcome, distance, kept, barrier))
    uncommitted = Uncommitted(reply, collection, occurrences)
    receipts = journal.repeat(collection, occurrences)
    return uncommitted.with_events(receipts) if receipts else uncommitted
