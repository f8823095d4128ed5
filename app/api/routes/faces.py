"""The image routes."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from app.api.access.guard import IMAGE_TAG, Admitted, Call, guarded_router
from app.api.images.uploads import Options, read_upload
from app.api.openapi import image_body
from app.api.serving.runtime import Lane
from app.schemas.options import (
    ClaimOptions,
    CompareOptions,
    EnrollOptions,
    IdentifyOptions,
    ImageOptions,
    VerifyOptions,
)
from app.schemas.recognition import (
    Comparison,
    Detection,
    Enrolment,
    Explanation,
    Identification,
    Verification,
)
from app.services import enrolment, recognition
from app.services.pipeline import Overtaken, Uncommitted

router = guarded_router(IMAGE_TAG)

Reply = TypeVar("Reply")

# A request that writes have overtaken starts again this many times, and is then refused.
_RETRIES = 3


async def _answer(
    call: Admitted,
    model: type[Options],
    use_case: Callable[..., Reply | Uncommitted[Reply]],
    lane: Lane = "match",
) -> Reply:
    """Read the upload and run its use case, both on the pool, since reading a large body takes time too."""

    def work() -> Reply | Uncommitted[Reply]:
        options, images = read_upload(call, model)
        return use_case(call.service, call.caller, options, *images)

    async def attempt() -> Reply:
        reply = await call.runtime.run(lane, work)
        if isinstance(reply, Uncommitted):
            return await call.runtime.run("history", reply.commit, call.service.journal)
        return reply

    for _ in range(_RETRIES):
        with suppress(Overtaken):
            return await attempt()
    return await attempt()


@router.post("/enroll", status_code=201, openapi_extra=image_body(EnrollOptions))
async def enroll(call: Call) -> Enrolment:
    """Store one or more photos of a person. Three, from the camera that will be used, is a good start.

    All images are stored or none. The same bytes again store nothing and return the first sample.
    """
    return await _answer(call, EnrollOptions, enrolment.enrol, "write")


@router.post("/identify", openapi_extra=image_body(IdentifyOptions))
async def identify(call: Call) -> Identification:
    """Who is this? Act on `match` and `person_id`; `candidates` lists people whether or not they pass.

    The largest face is at the top level, and the rest are in `other_faces`. Several images are frames of
    one moment: each face is followed through them, and is named only if most of them agree.
    """
    return await _answer(call, IdentifyOptions, recognition.identify)


@router.post("/verify", openapi_extra=image_body(VerifyOptions))
async def verify(call: Call) -> Verification:
    """Is this that person? Only the largest face is compared, and most of a burst's frames must match."""
    return await _answer(call, VerifyOptions, recognition.verify, "verify")


@router.post("/compare", openapi_extra=image_body(CompareOptions))
async def compare(call: Call) -> Comparison:
    """Do two photos show the same person? Nothing is stored."""
    return await _answer(call, CompareOptions, recognition.compare)


@router.post("/detect", openapi_extra=image_body(ImageOptions))
async def detect(call: Call) -> Detection:
    """Where are the faces, and would enrolment take them?"""
    return await _answer(call, ImageOptions, recognition.detect)


@router.post("/explain", openapi_extra=image_body(ClaimOptions))
async def explain(call: Call) -> Explanation:
    """Verify, and show where on the face the distance comes from."""
    return await _answer(call, ClaimOptions, recognition.explain)
