"""The caller's images, names and options, made ready to send."""

import json
import os
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import IO

from pydantic import TypeAdapter, ValidationError

from app.client.errors import ApiError
from app.schemas.common import Box, CollectionName, PersonId, Problem, SampleId, describe_errors
from app.schemas.events import EventId

Image = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]
AnyBox = Box | tuple[int, int, int, int]
_NAME_RULES: dict[str, TypeAdapter[str]] = {
    "collection": TypeAdapter(CollectionName),
    "person_id": TypeAdapter(PersonId),
    "sample_id": TypeAdapter(SampleId),
    "event_id": TypeAdapter(EventId),
}


def checked(field: str, name: object) -> str:
    """Return the name, or refuse it. In a URL, an empty one, `.` or `..` would reach another route."""
    try:
        return _NAME_RULES[field].validate_python(name)
    except ValidationError as error:
        detail = f"{field}: {describe_errors(error)}"
    raise ApiError(Problem(title="Unprocessable Content", status=422, code="invalid_request", detail=detail))


def image_bytes(image: Image) -> bytes:
    """Read the image once, so that a retry sends the same bytes."""
    if isinstance(image, str | os.PathLike):
        return Path(image).read_bytes()
    content = image.read() if hasattr(image, "read") else image
    if not isinstance(content, bytes | bytearray | memoryview):
        raise TypeError("An image is a path, a file's bytes, or a binary file. Encode a frame as JPEG first.")
    return bytes(content)


def form_fields(options: Mapping[str, object]) -> dict[str, str]:
    """Return each option that is not None as a form's text."""
    return {name: _text(value) for name, value in options.items() if value is not None}


def _text(value: object) -> str:
    if isinstance(value, Box):
        value = (value.x, value.y, value.width, value.height)
    if isinstance(value, tuple | list):
        return ",".join(map(str, value))
    if isinstance(value, datetime):
        return value.isoformat()
    return json.dumps(value) if isinstance(value, bool | dict) else str(value)
