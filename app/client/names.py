"""Checking names before they are sent. In a URL, an empty one, `.` or `..` would reach another route."""

from typing import Any
from urllib.parse import quote

from pydantic import TypeAdapter, ValidationError

from app.client.errors import invalid_request
from app.schemas.common import CollectionName, PersonId, SampleId, describe_errors
from app.schemas.events import EventId

_PERSON: TypeAdapter[str] = TypeAdapter(PersonId)
_SAMPLE: TypeAdapter[str] = TypeAdapter(SampleId)
_EVENT: TypeAdapter[str] = TypeAdapter(EventId)
_COLLECTION: TypeAdapter[str] = TypeAdapter(CollectionName)


def person_path(person_id: str | int) -> str:
    return "/people/" + quote(checked_person(person_id), safe="")


def sample_path(sample_id: str) -> str:
    return "/samples/" + _checked("sample_id", _SAMPLE, sample_id)


def event_path(event_id: str) -> str:
    return "/events/" + _checked("event_id", _EVENT, event_id)


def checked_person(person_id: object, field: str = "person_id") -> str:
    """Return the id, or refuse an invalid one. A form would turn any value into text."""
    return _checked(field, _PERSON, person_id)


def checked_collection(name: str) -> str:
    """Return the name, or refuse an invalid one. The server would read an empty one as `default`."""
    return _checked("collection", _COLLECTION, name)


def _checked(field: str, rule: TypeAdapter[str], value: Any) -> str:
    try:
        return rule.validate_python(value)
    except ValidationError as error:
        raise invalid_request(f"{field}: {describe_errors(error)}") from None
