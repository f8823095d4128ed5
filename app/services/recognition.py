"""Identifying, verifying, comparing and detecting faces."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from app.errors import Refusal
from app.matching.decision import Verdict
from app.matching.matcher import Override, Probe
from app.schemas.options import CompareOptions, IdentifyOptions, ImageOptions, VerifyOptions
from app.schemas.recognition import (
    Candidate,
    Comparison,
    DetectedFace,
    Detection,
    Identification,
    IdentifiedFace,
    Landmarks,
    Point,
    Verification,
)
from app.search.index import Neighbour
from app.services import metrics
from app.services.access import Caller
from app.services.faces import at_least_one, box_of, naming_image, quality_of
from app.services.framing import probe_faces
from app.services.galleries import View
from app.services.history.visits import JudgedFace, Uncommitted, recorded
from app.services.people import no_such_person
from app.services.pipeline import describe
from app.services.profile_options import check_threshold
from app.services.service import Service
from app.storage import people, samples
from app.storage.samples import Label
from app.vision.face import Face

NEAR_MISS_HINT = "This was a near miss. If it is the right person, more photos from this camera will help."


class Attempt(NamedTuple):
    """A verification, and what went into it."""

    reply: Verification
    view: View
    probe: Face
    nearest: Neighbour | None
    person: int
    verdict: Verdict


def identify(
    service: Service, caller: Caller, options: IdentifyOptions, image: bytes
) -> Identification | Uncommitted[Identification]:
    """Name each face in the image, largest first. With history on, the reply may await a commit."""
    if "top_k" in options.model_fields_set and options.top_k > service.settings.max_top_k:
        raise Refusal("invalid_request", f"top_k must be at most {service.settings.max_top_k}.")
    listed = min(options.top_k, service.settings.max_top_k) if caller.is_admin else 0
    view = service.galleries.view(options.collection)
    override = _override(service, view, caller, options.threshold)
    every_face = probe_faces(service, view, image, options)
    faces = every_face[: options.max_faces]
    probes = [_probe(view, face) for face in faces]
    with metrics.Timed("search"):
        found = [view.identify(probe, listed, override) for probe in probes]
    _refuse_loosening(options.threshold, found[0][0], lambda: service.thresholds(view)[0])
    labels = _labels(
        service, view, [neighbour for _, neighbours in found for neighbour in neighbours[: max(2, listed)]]
    )
    if labels is None:
        return identify(service, caller, options, image)
    found = [(_unless_suspended(verdict, near[0] if near else None, labels), near) for verdict, near in found]
    largest, *others = (
        _identified(face, verdict, neighbours, labels, listed)
        for face, (verdict, neighbours) in zip(faces, found, strict=True)
    )
    metrics.OUTCOMES.labels("identify", largest.outcome).inc()
    reply = Identification(**vars(largest), face_count=len(every_face), other_faces=others)
    if not view.row.history_days:
        return reply
    judged = [
        JudgedFace(part, face, verdict, near[0].person if near else None)
        for part, face, (verdict, near) in zip([reply, *reply.other_faces], faces, found, strict=True)
    ]
    again = partial(identify, service, caller, options, image)
    return recorded(service, view.row, "identify", caller.origin(options.source), judged, reply, again)


def verify(
    service: Service, caller: Caller, options: VerifyOptions, image: bytes
) -> Verification | Uncommitted[Verification]:
    """Say whether the largest face is the claimed person's. With history on, the reply may await a commit."""
    reply, view, face, _, person, verdict = attempt(service, caller, options, image)
    metrics.OUTCOMES.labels("verify", "match" if reply.match else "no_match").inc()
    if not view.row.history_days:
        return reply
    judged, again = (
        [JudgedFace(reply, face, verdict, person)],
        partial(verify, service, caller, options, image),
    )
    return recorded(service, view.row, "verify", caller.origin(options.source), judged, reply, again)


def attempt(service: Service, caller: Caller, options: VerifyOptions, image: bytes) -> Attempt:
    """Verify under the lockout, and record no event. `verify` and `explain` share it."""
    view = service.galleries.view(options.collection)
    override = _override(service, view, caller, options.threshold)
    with service.database.connect() as tx:
        person = people.key_of(tx, view.row.key, options.person_id)
    if person is None or person in view.expired:
        raise no_such_person(options.collection)
    with service.throttle.trial(caller, person, writes=False) as trial:
        face = probe_faces(service, view, image, options)[0]
        probe = _probe(view, face)
        with metrics.Timed("search"):
            verdict, nearest = view.verify(probe, person, override)
        _refuse_loosening(options.threshold, verdict, lambda: service.thresholds(view)[1])
        trial.failures = int(not verdict.match)
    labels = _labels(service, view, [nearest] if nearest else [])
    if labels is None:
        return attempt(service, caller, options, image)
    verdict = _unless_suspended(verdict, nearest, labels)
    sample_id = labels[nearest.sample].sample_id if nearest else None
    reply = Verification(
        **_shared_fields(face, verdict, nearest), person_id=options.person_id, sample_id=sample_id
    )
    return Attempt(reply, view, face, nearest, person, verdict)


def compare(service: Service, caller: Caller, options: CompareOptions, a: bytes, b: bytes) -> Comparison:
    """Say whether the largest faces of the images `a` and `b` are one person's."""
    view = service.galleries.view(options.collection)
    override = _override(service, view, caller, options.threshold)
    faces = []
    for name, image, own_box in (("image_a", a, options.box_a), ("image_b", b, options.box_b)):
        box = own_box or options.box
        with naming_image(name):
            face = at_least_one(service.faces.find(image, view.profile, options.detect, box), box)[0]
            faces.append((_probe(view, face), quality_of(face)))
    (first, quality_a), (second, quality_b) = faces
    verdict, distance = view.compare(first, second, override)
    _refuse_loosening(options.threshold, verdict, lambda: service.thresholds(view)[1])
    metrics.OUTCOMES.labels("compare", verdict.outcome).inc()
    return Comparison(
        match=verdict.match,
        distance=distance,
        threshold=verdict.threshold,
        quality_a=quality_a,
        quality_b=quality_b,
    )


def detect(service: Service, _caller: Caller, options: ImageOptions, image: bytes) -> Detection:
    """Return each face's box, landmarks and quality, largest first."""
    profile = service.galleries.view(options.collection).profile
    faces = service.faces.find(image, profile, options.detect, options.box)
    return Detection(
        faces=[DetectedFace(box=box_of(f), landmarks=_landmarks(f), quality=quality_of(f)) for f in faces]
    )


def _landmarks(face: Face) -> Landmarks:
    points = (Point(x=x, y=y) for x, y in face.photo_landmarks.round(1).tolist())
    return Landmarks(**dict(zip(Landmarks.model_fields, points, strict=True)))


def _probe(view: View, face: Face) -> Probe:
    with metrics.Timed("describe"):
        return Probe(describe(face, view.profile).vector, face.quality.judgeable)


def _override(service: Service, view: View, caller: Caller, asked: float | None) -> Override:
    """Return the threshold to apply. An admin's replaces the collection's, and others' only tighten it."""
    standing = service.override(view)
    if asked is None:
        return standing
    check_threshold(asked, view.profile)
    return Override(asked) if caller.is_admin else standing._replace(at_most=min(asked, standing.at_most))


def _refuse_loosening(asked: float | None, verdict: Verdict, shown: Callable[[], float]) -> None:
    """Refuse a threshold that is looser than both this face's and the one that the collection shows."""
    if asked is not None and asked > verdict.threshold and asked > shown():
        raise Refusal("forbidden", f"This key may only tighten the threshold, which is now {shown():g}.")


def _labels(service: Service, view: View, neighbours: list[Neighbour]) -> dict[int, Label] | None:
    """Return None when a sample has been erased since the search, which must then be made again."""
    wanted = {neighbour.sample for neighbour in neighbours}
    with service.database.connect() as tx:
        labels = samples.labels(tx, wanted)
    if len(labels) == len(wanted):
        return labels
    service.galleries.reload_if_stale(view)
    return None


def _unless_suspended(verdict: Verdict, nearest: Neighbour | None, labels: dict[int, Label]) -> Verdict:
    """Turn the verdict into `no_match` if the nearest person is suspended.

    They stay in the gallery, or their face would be taken for whoever is next nearest. The labels are read
    after the search, so a suspension holds on every replica from its commit.
    """
    if nearest and not labels[nearest.sample].active:
        return Verdict("no_match", verdict.threshold)
    return verdict


def _shared_fields(face: Face, verdict: Verdict, nearest: Neighbour | None) -> dict[str, Any]:
    """Return what an identification and a verification both say."""
    return {
        "match": verdict.match,
        "distance": nearest.distance if nearest else None,
        "threshold": verdict.threshold,
        "box": box_of(face),
        "quality": quality_of(face),
        "hint": None if verdict.match else face.hint or (NEAR_MISS_HINT if verdict.near_miss else None),
    }


def _identified(
    face: Face, verdict: Verdict, neighbours: list[Neighbour], labels: dict[int, Label], listed: int
) -> IdentifiedFace:
    named = labels[neighbours[0].sample] if verdict.match else None
    return IdentifiedFace(
        **_shared_fields(face, verdict, neighbours[0] if neighbours else None),
        outcome=verdict.outcome,
        person_id=named.person_id if named else None,
        metadata=named.metadata if named else None,
        candidates=[
            Candidate(
                person_id=labels[sample].person_id,
                sample_id=labels[sample].sample_id,
                distance=distance,
                active=labels[sample].active,
            )
            for _, sample, distance in neighbours[:listed]
        ],
    )
