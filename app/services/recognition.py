"""What identify, verify, explain, compare and detect ask of the pipeline, and how they reply."""

from collections.abc import Sequence
from typing import Any

import cv2
import pybase64

from app.errors import Refusal
from app.hints import ADVICE, NEAR_MISS
from app.kernels.arrays import Grey
from app.matching.matcher import Override, Verdict
from app.schemas.common import Box
from app.schemas.options import ClaimOptions, CompareOptions, IdentifyOptions, ImageOptions, VerifyOptions
from app.schemas.recognition import (
    Candidate,
    Comparison,
    DetectedFace,
    Detection,
    Explanation,
    Identification,
    IdentifiedFace,
    Landmarks,
    Point,
    Quality,
    Verification,
)
from app.services import metrics, pipeline
from app.services.api_keys import Caller
from app.services.galleries import View
from app.services.people import no_such_person
from app.services.pipeline import Judgement, Overtaken, Question, Uncommitted
from app.services.profile_options import check_threshold
from app.services.service import Service
from app.storage import collections, people, samples
from app.vision.face import Face


def identify(
    service: Service, caller: Caller, options: IdentifyOptions, *frames: bytes
) -> Identification | Uncommitted[Identification]:
    """Name each face, largest first."""
    if "top_k" in options.model_fields_set and options.top_k > service.settings.max_top_k:
        raise Refusal("invalid_request", f"top_k must be at most {service.settings.max_top_k}.")
    listed = min(options.top_k, service.settings.max_top_k) if caller.is_admin else 0
    view = service.galleries.view(options.collection)
    override = _override(view, caller, options.threshold)
    question = Question(view, options, override, most_faces=options.max_faces, candidates=listed)
    judgements, face_count = pipeline.recognise(service, question, frames)
    _refuse_loosening(view, options, judgements[0].verdict)
    largest, *others = (_identified(judgement, listed) for judgement in judgements)
    reply = Identification(
        **vars(largest),
        face_count=face_count,
        other_faces=others,
        visit_gap_seconds=view.row.visit_gap_seconds,
    )
    return pipeline.record(service.journal, question, caller.origin(options.source), judgements, reply)


def verify(
    service: Service, caller: Caller, options: VerifyOptions, *frames: bytes
) -> Verification | Uncommitted[Verification]:
    """Say whether the largest face is the claimed person's."""
    question, judgement, reply = _check_claim(service, caller, options, frames)
    return pipeline.record(service.journal, question, caller.origin(options.source), [judgement], reply)


def explain(service: Service, caller: Caller, options: ClaimOptions, image: bytes) -> Explanation:
    """Verify a face, and add each grid cell's share of the distance and two pictures to the reply."""
    question, judgement, reply = _check_claim(service, caller, options, [image])
    if not judgement.nearest:
        raise Refusal("sample_not_found", "This person has no samples to compare with. Enrol a photo first.")
    view, nearest = question.view, judgement.nearest[0]
    with service.database.snapshot() as tx:
        row, stored = collections.find(tx, options.collection), samples.template(tx, nearest.sample)
    if not stored or not row or (row.options, row.pipeline) != (view.row.options, view.row.pipeline):
        raise Overtaken  # by an erasure or a rebuild
    try:
        enrolled = view.profile.read_histograms(stored.histograms)
    except (ValueError, TypeError):
        detail = f"The sample {reply.sample_id} is damaged. Erase it, and enrol its photo again."
        raise Refusal("internal_error", detail) from None
    shares, face, pattern = view.profile.explain(view.profile.align(judgement.face), enrolled)
    service.journal.note_read(view.row, "read", caller.origin(options.source), nearest.person)
    return Explanation(
        **dict(reply), shares=shares.tolist(), face=_data_url(face), pattern=_data_url(pattern)
    )


def compare(service: Service, caller: Caller, options: CompareOptions, a: bytes, b: bytes) -> Comparison:
    """Say whether the largest faces of the images `a` and `b` are one person's."""
    view = service.galleries.view(options.collection)
    override = _override(view, caller, options.threshold)
    probes, qualities = [], []
    for name, image, own_box in (("image_a", a, options.box_a), ("image_b", b, options.box_b)):
        box = own_box or options.box
        with pipeline.naming_image(name):
            faces = service.faces.find(image, view.profile, options.detect, box)
            pipeline.require_face(faces, box)
            probes.append(pipeline.probe_of(faces[0], view.profile))
            qualities.append(_quality(faces[0]))
    verdict, distance = view.compare(probes[0], probes[1], override)
    _refuse_loosening(view, options, verdict)
    metrics.OUTCOMES.labels("compare", verdict.outcome).inc()
    return Comparison(
        match=verdict.match,
        distance=distance,
        threshold=verdict.threshold,
        quality_a=qualities[0],
        quality_b=qualities[1],
    )


def detect(service: Service, _caller: Caller, options: ImageOptions, image: bytes) -> Detection:
    """Return each face's box, landmarks and quality, largest first."""
    profile = service.galleries.view(options.collection).profile
    faces = service.faces.find(image, profile, options.detect, options.box)
    return Detection(
        faces=[DetectedFace(box=_box(f), landmarks=_landmarks(f), quality=_quality(f)) for f in faces]
    )


def _check_claim(
    service: Service, caller: Caller, options: ClaimOptions, frames: Sequence[bytes]
) -> tuple[Question, Judgement, Verification]:
    """Verify under the lockout, and record no event."""
    view = service.galleries.view(options.collection)
    override = _override(view, caller, options.threshold)
    person = service.database.read(people.key_of, view.row.key, options.person_id)
    if person is None or person in view.expired:
        raise no_such_person(options.collection)
    question = Question(view, options, override, claimed=person)
    with service.lockout.trial(caller, person, writes=False) as trial:
        [judgement], _ = pipeline.recognise(service, question, frames)
        _refuse_loosening(view, options, judgement.verdict)
        trial.failures = int(judgement.reason not in (None, "suspended"))
    sample_id = judgement.labels[0].sample_id if judgement.labels else None
    reply = Verification(**_shared_fields(judgement), person_id=options.person_id, sample_id=sample_id)
    reply.visit_gap_seconds = view.row.visit_gap_seconds
    return question, judgement, reply


def _override(view: View, caller: Caller, asked: float | None) -> Override:
    """Return the threshold to apply. An admin's replaces the collection's, and others' only tighten it."""
    standing = view.override
    if asked is None:
        return standing
    check_threshold(asked, view.profile)
    return Override(asked) if caller.is_admin else standing._replace(at_most=min(asked, standing.at_most))


def _refuse_loosening(
    view: View, options: IdentifyOptions | ClaimOptions | CompareOptions, verdict: Verdict
) -> None:
    """Refuse a threshold that is looser than both this face's and the one that the collection shows."""
    if options.threshold is not None and options.threshold > verdict.threshold:
        for_identify, for_verify = view.shown_thresholds()
        shown = for_identify if isinstance(options, IdentifyOptions) else for_verify
        if options.threshold > shown:
            raise Refusal("forbidden", f"This key may only tighten the threshold, which is now {shown:g}.")


def _shared_fields(judgement: Judgement) -> dict[str, Any]:
    """Return what an identification and a verification both say."""
    face, verdict = judgement.face, judgement.verdict
    hint = judgement.hint or face.hint or (NEAR_MISS if verdict.near_miss else None)
    return {
        "match": verdict.match,
        "reason": judgement.reason,
        "distance": judgement.nearest[0].distance if judgement.nearest else None,
        "threshold": verdict.threshold,
        "frame": judgement.frame,
        "box": _box(face),
        "quality": _quality(face),
        "live": judgement.live,
        "hint": None if verdict.match else hint,
    }


def _identified(judgement: Judgement, listed: int) -> IdentifiedFace:
    named = judgement.labels[0] if judgement.verdict.match else None
    return IdentifiedFace(
        **_shared_fields(judgement),
        outcome=judgement.verdict.outcome,
        person_id=named.person_id if named else None,
        metadata=named.metadata if named else None,
        candidates=[
            Candidate(
                person_id=label.person_id,
                sample_id=label.sample_id,
                distance=near.distance,
                active=label.active,
            )
            for near, label in zip(judgement.nearest[:listed], judgement.labels, strict=False)
        ],
    )


def _box(face: Face) -> Box:
    return Box(**face.box._asdict())


def _quality(face: Face) -> Quality:
    reasons = face.quality.reasons
    return Quality(
        acceptable=not reasons,
        judgeable=face.quality.judgeable,
        reasons=list(reasons),
        advice=[ADVICE[reason] for reason in reasons],
    )


def _landmarks(face: Face) -> Landmarks:
    points = (Point(x=x, y=y) for x, y in face.photo_landmarks.round(1).tolist())
    return Landmarks(**dict(zip(Landmarks.model_fields, points, strict=True)))


def _data_url(picture: Grey) -> str:
    return "data:image/png;base64," + pybase64.b64encode_as_string(cv2.imencode(".png", picture)[1].tobytes())
