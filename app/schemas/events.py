"""The events of a collection's history."""

from datetime import date, datetime, time
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field

from app.schemas.common import DateOrMoment, PersonId, Source, Strict
from app.schemas.options import ForceOption
from app.schemas.recognition import Outcome

Action = Literal[
    "identify",
    "verify",
    "enroll",
    "change",
    "merge",
    "erase",
    "erase_sample",
    "export",
    "read",
    "read_face",
    "change_collection",
]
# These keep out a face that was recognised, so such an attempt is recorded under its person.
Barrier = Literal["suspended", "not_live"]
EventOrder = Literal["newest", "oldest"]
EventId = Annotated[str, Field(pattern=r"^e[0-9a-f]{1,15}$")]


class Event(BaseModel):
    event_id: str
    time: datetime
    last_time: datetime = Field(description="When it was last repeated.")
    count: int = Field(description="How many faces or reads it stands for.")
    action: Action
    source: str | None = Field(description="As the request gave it, or else the key's name.")
    key_id: str | None = Field(description="Null for `LBPH_API_KEY`, a command, or no key.")
    person_id: str | None = Field(description="Who was named, claimed, read or changed.")
    outcome: Outcome | None = Field(description="Null unless the action is `identify` or `verify`.")
    reason: Barrier | None = Field(None, description="Why a face that was recognised was still refused.")
    distance: float | None = Field(description="The least of its faces' distances.")
    nearest_person_id: str | None = Field(description="Whom a kept near miss came closest to.")
    has_face: bool = Field(description="Whether a near miss's crop is kept.")


class VisitFilter(Strict):
    """Whose events to read, at which door and when. All that is given must hold."""

    person_id: PersonId | None = Field(None, description="Their events, and the near misses closest to them.")
    source: Source | None = None
    since: DateOrMoment | None = Field(
        None, description="What began at this time or later. A date is its start in the collection's zone."
    )
    until: DateOrMoment | None = Field(
        None, description="What began before this time. A date is its start, so that day is left out."
    )

    def period(self, timezone: str) -> tuple[datetime, datetime]:
        """Return `since` and `until` as moments. Where one is not given, the period has no end there."""
        since, until = self.since or date.min, self.until or date.max
        return start_of(since, timezone), start_of(until, timezone)


def start_of(given: date, timezone: str) -> datetime:
    """Return a date's first moment in the zone, which a clock change may put off. A moment stays as it is."""
    return given if isinstance(given, datetime) else datetime.combine(given, time(), ZoneInfo(timezone))


class EventFilter(VisitFilter):
    action: Action | None = None
    outcome: Outcome | None = None
    has_face: bool | None = Field(None, description="True lists the kept near misses.")
    sort: EventOrder = Field("newest", description="Which come first.")


class EventEnrolment(Strict):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"person_id": "ann", "force": ["face_mismatch"]}]}
    )

    person_id: PersonId = Field(description="Whose face it is. Look at it first.")
    force: ForceOption = Field(
        default_factory=frozenset, description="As for `/enroll`. It must hold `face_mismatch`."
    )


def event_id(event_time: int) -> str:
    """Return an event's id. Its letter keeps spreadsheets from taking it for a number, and rounding it."""
    return f"e{event_time:x}"


def time_of(event: str) -> int:
    """Return the time that an event's id stands for."""
    return int(event[1:], 16)
