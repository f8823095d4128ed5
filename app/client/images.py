"""Images and their options, as the parts of a form."""

import json
import os
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Protocol

from app.schemas.common import Box


class Readable(Protocol):
    def read(self) -> bytes: ...


Image = str | os.PathLike[str] | bytes | bytearray | memoryview | Readable
AnyBox = Box | tuple[int, int, int, int]


def image_bytes(image: Image) -> bytes:
    """Read the image once, so that a retry sends the same bytes."""
    if isinstance(image, str | os.PathLike):
        return Path(image).read_bytes()
    content = image.read() if hasattr(image, "read") else image
    if not isinstance(content, bytes | bytearray | memoryview):
        raise TypeError(
            "An image is a path, the bytes of an image file, or a file opened with 'rb'. "
            "Encode a frame of pixels as JPEG first."
        )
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
