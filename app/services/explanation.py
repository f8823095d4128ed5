"""Where on the face a distance comes from."""

import cv2
import pybase64

from app.errors import Refusal
from app.kernels.arrays import Grey
from app.schemas.options import VerifyOptions
from app.schemas.recognition import Explanation
from app.services.access import Caller
from app.services.recognition import attempt
from app.services.service import Service
from app.storage import collections, samples


def explain(service: Service, caller: Caller, options: VerifyOptions, image: bytes) -> Explanation:
    """Verify a face, and add each grid cell's share of the distance and two pictures to the reply."""
    reply, view, probe, nearest, person, _ = attempt(service, caller, options, image)
    if nearest is None:
        raise Refusal("sample_not_found", "This person has no samples to compare with. Enrol a photo first.")
    with service.database.snapshot() as tx:
        row, stored = collections.find(tx, options.collection), samples.template(tx, nearest.sample)
    # The sample may have been erased or rebuilt meanwhile.
    if not stored or not row or (row.options, row.pipeline) != (view.row.options, view.row.pipeline):
        return explain(service, caller, options, image)
    profile = view.profile
    try:
        enrolled = profile.read_histograms(stored.histograms)
    except (ValueError, TypeError):
        detail = f"The sample {reply.sample_id} is damaged. Erase it, and enrol its photo again."
        raise Refusal("internal_error", detail) from None
    shares, face, pattern = profile.explain(profile.align(probe), enrolled)
    service.journal.note_read(view.row, "read", caller.origin(options.source), person)
    return Explanation(
        **dict(reply), shares=shares.tolist(), face=_data_url(face), pattern=_data_url(pattern)
    )


def _data_url(picture: Grey) -> str:
    return "data:image/png;base64," + pybase64.b64encode_as_string(cv2.imencode(".png", picture)[1].tobytes())
