"""The events of a collection's history."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from app.schemas.common import Moment, PersonId, Source, Strict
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
    distance: float | None = Field(description="The least of its faces' distances.")
    nearest_person_id: str | None = Field(description="Whom a kept near miss came closest to.")
    has_face: bool = Field(description="Whether a near miss's crop is kept.")


class EventFilter(Strict):
    """Which events to list. All that is given must hold. `GET /events` describes each field."""

    person_id: PersonId | None = None
    source: Source | None = None
    action: Action | None = None
    outcome: Outcome | None = None
    since: Moment | None = None
    until: Moment | None = None
    has_face: bool | None = None
    sort: EventOrder = "newest"


class EventEnrolment(Strict):
    model_config = ConfigDict(json_schema_extra={"examples": [{"person_id": "ann"}]})

    person_id: PersonId = Field(description="Whose face it is. Look at it first.")
    force: ForceOption = Field(default_factory=frozenset, description="As for `/enroll`.")


def event_id(event_time: int) -> str:
    """Return an event's id. Its letter keeps spreadsheets from taking it for a number, and rounding it."""
    return f"e{event_time:x}"


def time_of(event: str) -> int:
    """Return the time that an event's id stands for."""
    return int(event[1:], 16)
