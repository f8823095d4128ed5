"""The checks that keep poor, misfiled, duplicate and suspended faces out of a gallery.

Enrolment, imports and restores all screen their samples here.
"""

from collections.abc import Sequence

from app.errors import Refusal
from app.hints import ADVICE
from app.kernels.arrays import Vector
from app.matching.enrolment_checks import Screening, screen
from app.schemas.options import CHECKS, Check
from app.services import metrics
from app.services.galleries import Galleries
from app.storage import lookups, people
from app.storage.collections import CollectionRow
from app.storage.database import Transaction
from app.vision.quality import Quality

Force = frozenset[Check]
FORCE_ALL: Force = frozenset(CHECKS)


class Suspension(Refusal):
    """The id or the face is a suspended person's, which `force` never overrides."""


def is_overridden(refusal: Refusal, force: Force) -> bool:
    return refusal.code in force and not isinstance(refusal, Suspension)


def quality_refusal(quality: Quality) -> Refusal | None:
    """Return the refusal for a poor face, or None if it is good enough to enrol."""
    if not quality.reasons:
        return None
    advice = " ".join(ADVICE[reason] for reason in quality.reasons)
    detail = f"The face is too poor to enrol ({', '.join(quality.reasons)}). {advice}"
    return Refusal("low_quality", detail, reasons=list(quality.reasons))


class Screen:
    """The identity checks of a locked collection, against what it held when it was locked.

    With `names_owners`, a refusal names the person who already has the face.
    """

    def __init__(
        self, galleries: Galleries, tx: Transaction, locked: CollectionRow, names_owners: bool = True
    ) -> None:
        self._galleries, self._tx, self._name, self._names_owners = galleries, tx, locked.name, names_owners
        self.suspended = people.suspended(tx, locked.key)

    def refusals(self, person: int | None, vectors: Sequence[Vector], force: Force) -> list[Refusal | None]:
        """Return the `objections` that `force` does not override."""
        if force == FORCE_ALL and not self.suspended:  # which spares a restore a search for every sample
            return [None] * len(vectors)
        objections = self.objections(person, vectors, force)
        return [None if found and is_overridden(found, force) else found for found in objections]

    def objections(self, person: int | None, vectors: Sequence[Vector], force: Force) -> list[Refusal | None]:
        """Say why each of one person's new faces may not be theirs. `person` is None for somebody new.

        If that person is suspended, raise the refusal.
        """
        if person in self.suspended:
            advice = 'An admin can end that with PATCH /people/{id} and {"active": true}.'
            raise Suspension("person_suspended", f"This person is suspended. {advice}")
        view = self._galleries.view(self._name)
        with metrics.timed("search"):
            found = list(map(self._refusal, screen(view, person, vectors, suspended=self.suspended)))
            if "face_already_enrolled" in force and "face_mismatch" not in force:
                # A face has one objection, so a duplicate that is let through could hide a mismatch.
                mismatches = map(self._refusal, screen(view, person, vectors, duplicates=False))
                found = [mismatch or first for mismatch, first in zip(mismatches, found, strict=True)]
        return found

    def _refusal(self, screening: Screening) -> Refusal | None:
        objection, other = screening
        if objection == "face_mismatch":
            detail = "This face does not look like this person's other photos. Check the id, or use force."
            return Refusal(objection, detail)
        if not (objection and other):
            return None
        label = lookups.labels(self._tx, [other.sample]).get(other.sample) if self._names_owners else None
        owner = label.person_id if label else None
        if objection == "resembles_suspended":
            who = f"'{owner}', who is suspended" if owner else "another person"
            detail = f"This face may be that of {who}. An admin who knows that it is not can use force."
            return Refusal("face_already_enrolled", detail, person_id=owner)
        taken = "This face is already enrolled as " + (f"'{owner}'" if owner else "another person")
        if other.person in self.suspended:
            why = ", who is suspended. Force does not change that." if owner else "."
            return Suspension(objection, taken + why, person_id=owner)
        return Refusal(objection, f"{taken}. Use that id, or force if it is someone else.", person_id=owner)
