"""One method for each route."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from datetime import date, datetime
from typing import Any, Self, TypedDict, Unpack
from urllib.parse import quote

import httpx

from app.client.arguments import AnyBox, Image, checked, form_fields, image_bytes
from app.client.connection import Connection, Model
from app.matching.targets import VERIFY_RATE
from app.schemas.attendance import Attendance
from app.schemas.collections import Audit, Calibration, Collection, CollectionChange, NewCollection
from app.schemas.common import DEFAULT_COLLECTION, Page
from app.schemas.events import Action, Event, EventOrder
from app.schemas.options import Check
from app.schemas.people import MERGE_PATCH, PeopleOrder, Person, PersonChange, PersonSummary
from app.schemas.recognition import (
    Comparison,
    Detection,
    Enrolment,
    Explanation,
    Identification,
    Outcome,
    Verification,
)
from app.schemas.system import Info


class FaceArguments(TypedDict, total=False):
    detect: bool
    box: AnyBox | None


class EnrollArguments(FaceArguments, total=False):
    metadata: dict[str, Any] | None
    expires_at: datetime | None
    force: bool | list[Check] | tuple[Check, ...]


class MatchArguments(FaceArguments, total=False):
    threshold: float | None


class ExplainArguments(MatchArguments, total=False):
    source: str | None


class VerifyArguments(ExplainArguments, total=False):
    liveness: bool


class IdentifyArguments(VerifyArguments, total=False):
    top_k: int
    max_faces: int


class CompareArguments(MatchArguments, total=False):
    box_a: AnyBox | None
    box_b: AnyBox | None


class VisitArguments(TypedDict, total=False):
    person_id: str | int | None
    source: str | None
    since: date | None
    until: date | None


class AttendanceArguments(VisitArguments, total=False):
    absent: bool


class EventArguments(VisitArguments, total=False):
    action: Action | None
    outcome: Outcome | None
    has_face: bool | None
    sort: EventOrder


class Client:
    """A client for one collection. A refusal raises `ApiError`, and a network failure an httpx error.

    Without `collection`, it is the one that the key is bound to, or else `default`.
    A 429 or 503 is tried again after its `Retry-After`, up to `retries` times, unless that is over `max_wait`
    seconds. Pass `http` for your own TLS, proxy and timeout settings; closing it is then up to you.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        api_key: str | None = None,
        *,
        collection: str | None = None,
        timeout: float = 60,
        retries: int = 3,
        max_wait: float = 10,
        http: httpx.Client | None = None,
    ) -> None:
        self.collection_name = None if collection is None else checked("collection", collection)
        self._owns_http = http is None
        http = http or httpx.Client(timeout=timeout)
        self._service = Connection(http, url.rstrip("/"), api_key, retries, max_wait)

    def using(self, collection: str) -> Self:
        """Return a client for another collection, over the same connections."""
        other = copy(self)
        other.collection_name, other._owns_http = checked("collection", collection), False
        return other

    def close(self) -> None:
        if self._owns_http:
            self._service.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def info(self) -> Info:
        """Return the service's versions and limits, and this key's role."""
        return self._service.ask(Info, "GET", "/info")

    def enroll(self, person_id: str | int, *images: Image, **options: Unpack[EnrollArguments]) -> Enrolment:
        """Store the face in each image under `person_id`. All of them are stored, or none."""
        parts = [("image", image) for image in images]
        return self._upload(Enrolment, "/enroll", parts, person_id=person_id, **options)

    def identify(self, image: Image, *frames: Image, **options: Unpack[IdentifyArguments]) -> Identification:
        """Say whose the largest face is; the rest are in `other_faces`. Further `frames` make a burst."""
        parts = [("image", frame) for frame in (image, *frames)]
        return self._upload(Identification, "/identify", parts, **options)

    def verify(
        self, person_id: str | int, image: Image, *frames: Image, **options: Unpack[VerifyArguments]
    ) -> Verification:
        """Say whether the largest face is this person's. Further `frames` make a burst."""
        parts = [("image", frame) for frame in (image, *frames)]
        return self._upload(Verification, "/verify", parts, person_id=person_id, **options)

    def explain(self, person_id: str | int, image: Image, **options: Unpack[ExplainArguments]) -> Explanation:
        """Verify, and also return each grid cell's share of the distance."""
        return self._upload(Explanation, "/explain", [("image", image)], person_id=person_id, **options)

    def compare(self, image_a: Image, image_b: Image, **options: Unpack[CompareArguments]) -> Comparison:
        """Say whether two images show the same person. Nothing is stored."""
        return self._upload(Comparison, "/compare", [("image_a", image_a), ("image_b", image_b)], **options)

    def detect(self, image: Image, **options: Unpack[FaceArguments]) -> Detection:
        """Return the box, landmarks and quality of each face, largest first."""
        return self._upload(Detection, "/detect", [("image", image)], **options)

    def people(
        self, search: str = "", *, sort: PeopleOrder = "enrolled", page_size: int = 200
    ) -> Iterator[PersonSummary]:
        """Yield everyone whose id or metadata holds the words of `search`, fetching a page at a time."""
        return self._api.items(Page[PersonSummary], "/people", q=search, sort=sort, limit=page_size)

    def person(self, person_id: str | int) -> Person:
        """Return the person, with their samples."""
        return self._api.ask(Person, "GET", _person_path(person_id))

    def change_person(
        self, person_id: str | int, change: PersonChange, *, merge_metadata: bool = False
    ) -> Person:
        """Change the fields that `change` sets, and return the person.

        With `merge_metadata`, the metadata keys that are not given stay, and a None removes one.
        """
        headers = {"Content-Type": MERGE_PATCH} if merge_metadata else None
        return self._api.ask(Person, "PATCH", _person_path(person_id), json=_given(change), headers=headers)

    def merge_person(self, person_id: str | int, source: str | int) -> Person:
        """Give `person_id` the samples of `source`, which ceases to exist."""
        path, body = f"{_person_path(person_id)}/merge", {"from": checked("person_id", source)}
        return self._api.ask(Person, "POST", path, json=body)

    def export_person(self, person_id: str | int) -> bytes:
        """Return a zip of all that is held on the person."""
        return self._api.send("GET", f"{_person_path(person_id)}/export").content

    def erase_person(self, person_id: str | int) -> None:
        """Erase the person for good, with their samples and events."""
        self._api.send("DELETE", _person_path(person_id))

    def sample_face(self, sample_id: str) -> bytes:
        """Return the stored grey crop, as a PNG."""
        return self._api.send("GET", f"/samples/{checked('sample_id', sample_id)}/face").content

    def erase_sample(self, sample_id: str) -> None:
        """Erase one sample. Its person stays, even with none left."""
        self._api.send("DELETE", f"/samples/{checked('sample_id', sample_id)}")

    def events(self, *, page_size: int = 500, **wanted: Unpack[EventArguments]) -> Iterator[Event]:
        """Yield the history, newest first unless `sort` is "oldest", fetching a page at a time."""
        return self._api.items(Page[Event], "/events", limit=page_size, **form_fields(wanted))

    def events_csv(self, **wanted: Unpack[EventArguments]) -> Iterator[bytes]:
        """Yield the history as the parts of a CSV file, for `file.writelines`."""
        return self._api.download("/events", form_fields(wanted) | {"format": "csv"})

    def attendance(self, **wanted: Unpack[AttendanceArguments]) -> Iterator[Attendance]:
        """Yield a row for each person and local day. The day `until` is left out."""
        return self._api.items(Page[Attendance], "/attendance", **form_fields(wanted))

    def attendance_csv(self, **wanted: Unpack[AttendanceArguments]) -> Iterator[bytes]:
        """Yield the sheet as the parts of a CSV file, for `file.writelines`."""
        return self._api.download("/attendance", form_fields(wanted) | {"format": "csv"})

    def event_face(self, event_id: str) -> bytes:
        """Return the kept grey crop of a near miss, as a PNG."""
        return self._api.send("GET", f"/events/{checked('event_id', event_id)}/face").content

    def enroll_event(
        self, event_id: str, person_id: str | int, *, force: bool | Sequence[Check] = False
    ) -> Enrolment:
        """Add a near miss's crop, under the checks of `enroll`. `force` needs "face_mismatch"."""
        path = f"/events/{checked('event_id', event_id)}/enroll"
        body = {"person_id": checked("person_id", person_id), "force": force}
        return self._api.ask(Enrolment, "POST", path, json=body)

    def collections(self) -> Iterator[Collection]:
        """Yield every collection that this key may use."""
        return self._service.items(Page[Collection], "/collections")

    def create_collection(self, collection: str | NewCollection) -> Collection:
        """Make a collection from a name or from full settings, and return it."""
        body = {"name": collection} if isinstance(collection, str) else _given(collection)
        return self._service.ask(Collection, "POST", "/collections", json=body)

    def collection(self) -> Collection:
        """Return this client's collection, with its counts and the thresholds in force."""
        return self._service.ask(Collection, "GET", self._path)

    def change_collection(self, change: CollectionChange) -> Collection:
        """Change the fields that `change` sets, and return the collection after any rebuild."""
        return self._service.ask(Collection, "PATCH", self._path, json=_given(change))

    def erase_collection(self, *, confirm: str = "") -> None:
        """Erase this client's collection. When it holds people, `confirm` must be its name."""
        self._service.send("DELETE", self._path, params={"confirm": confirm})

    def calibrate(self, false_accept_rate: float = VERIFY_RATE) -> Calibration:
        """Measure the gallery's error rates, and find the threshold for `false_accept_rate`."""
        body = {"false_accept_rate": false_accept_rate}
        return self._service.ask(Calibration, "POST", f"{self._path}/calibrate", json=body)

    def audit(self) -> Audit:
        """Return the findings on the whole collection, however many requests that takes."""
        whole = Audit(duplicates=[], suspect_samples=[], samples_checked=0, next_cursor="")
        while whole.next_cursor is not None:
            part = self._service.ask(
                Audit, "GET", f"{self._path}/audit", params={"cursor": whole.next_cursor}
            )
            whole.duplicates += part.duplicates
            whole.suspect_samples += part.suspect_samples
            whole.samples_checked += part.samples_checked
            whole.next_cursor = part.next_cursor
        return whole

    @property
    def _api(self) -> Connection:
        """The connection for the routes that take `collection`."""
        return replace(self._service, query=form_fields({"collection": self.collection_name}))

    @property
    def _path(self) -> str:
        return f"/collections/{self.collection_name or self.info().caller.collection or DEFAULT_COLLECTION}"

    def _upload(
        self, reply: type[Model], path: str, images: Sequence[tuple[str, Image]], /, **options: object
    ) -> Model:
        if "person_id" in options:
            options["person_id"] = checked("person_id", options["person_id"])
        files = [(name, ("image", image_bytes(image))) for name, image in images]
        # Options go in the form, which keeps ids out of a proxy's access log.
        fields = [(name, (None, text)) for name, text in form_fields(options).items()]
        return self._api.ask(reply, "POST", path, files=[*fields, *files])


def _person_path(person_id: str | int) -> str:
    return "/people/" + quote(checked("person_id", person_id), safe="")


def _given(change: PersonChange | CollectionChange) -> dict[str, Any]:
    """Return the fields that were set. Those left out keep their values, and a None clears one."""
    return change.model_dump(mode="json", exclude_unset=True)
