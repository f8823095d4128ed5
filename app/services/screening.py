"""What enrolment says when it keeps a poor, misfiled or duplicate face out of a gallery."""

from app.errors import Refusal
from app.matching.decision import Objection
from app.vision.quality import ADVICE, Quality


def quality_refusal(quality: Quality) -> Refusal | None:
    """Return the refusal for a poor face, or None if it is good enough to enrol."""
    if not quality.reasons:
        return None
    advice = " ".join(ADVICE[reason] for reason in quality.reasons)
    detail = f"The face is too poor to enrol ({', '.join(quality.reasons)}). {advice}"
    return Refusal("low_quality", detail, reasons=list(quality.reasons))


def identity_refusal(objection: Objection, lookalike: str | None) -> Refusal:
    """Return the refusal for a guard's objection. It names `lookalike`, unless that is None."""
    if objection == "face_mismatch":
        detail = "This face does not look like this person's other photos. Check the id, or use force."
        return Refusal(objection, detail)
    owner = "another person" if lookalike is None else f"'{lookalike}'"
    detail = f"This face is already enrolled as {owner}. Use that id, or force if it is someone else."
    return Refusal(objection, detail, person_id=lookalike)


class SuspendedFace(Refusal):
    """The face is a suspended person's, which `force` does not override."""

    def __init__(self, owner: str | None) -> None:
        detail = "This face is already enrolled as another person."
        if owner is not None:
            detail = (
                f"This face is already enrolled as '{owner}', who is suspended. Force does not change that."
            )
        super().__init__("face_already_enrolled", detail, person_id=owner)


def suspension_refusal() -> Refusal:
    detail = 'This person is suspended. An admin can end that with PATCH /people/{id} and {"active": true}.'
    return Refusal("person_suspended", detail)
