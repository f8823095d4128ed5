"""Images that arrive as text: base64 in its common spellings, and data URLs."""

import re

import pybase64

from app.errors import Refusal

_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_DATA_URL = re.compile(rb"\s*data:[^,]{0,200},", re.IGNORECASE)
# No image format starts with this many of base64's characters.
_BASE64_START = re.compile(rb"[\w+/-]{60}")
_FILE_NAME = re.compile(rb"[^\x00-\x1f]{0,1024}\.\w{2,5}")


def image_from_json(name: str, text: object) -> bytes:
    """Return the bytes that the JSON field `name` holds as base64 or as a data URL."""
    if not isinstance(text, str):
        raise Refusal("invalid_request", f"{name}: must be base64 text or a data URL.")
    return _decoded(name, text.encode("ascii", errors="replace"))


def image_from_bytes(name: str, sent: bytes) -> bytes:
    """Return the image in a form's field or a raw body, which may hold text in place of a file."""
    if _DATA_URL.match(sent):
        return _decoded(name, sent)
    if _FILE_NAME.fullmatch(sent):
        detail = f"{name} is a file's name, not its bytes. With curl, put @ before it: -F {name}=@photo.jpg."
        raise Refusal("invalid_image", detail)
    return _decoded(name, sent) if _BASE64_START.match(sent) else sent


def may_be_image(value: object) -> bool:
    """Tell whether a field holds a file's bytes, base64 or a data URL, and not words or an address."""
    first = value[0] if isinstance(value, list) and value else value
    sent = first.encode(errors="replace") if isinstance(first, str) else first
    return isinstance(sent, bytes) and bool(
        b"\0" in sent or _DATA_URL.match(sent) or _BASE64_START.match(sent)
    )


def _decoded(name: str, text: bytes) -> bytes:
    prefix = _DATA_URL.match(text)
    digits = text[prefix.end() :] if prefix else text
    try:
        return pybase64.b64decode(digits, validate=True)  # several times as fast as tidying it first
    except ValueError:
        digits = digits.translate(_URL_SAFE, b" \t\r\n").rstrip(b"=")
    try:
        return pybase64.b64decode(digits + b"=" * (-len(digits) % 4), validate=True)
    except ValueError:
        detail = f"{name} is not base64 or a data URL. Send the photo's bytes: no URL or path is ever opened."
        raise Refusal("invalid_image", detail) from None
