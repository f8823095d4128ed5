"""The three ways of sending an image, read into one: checked options and the images' bytes."""

import binascii
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote_to_bytes

from multipart import MultipartSegment, PushMultipartParser, parse_options_header
from pydantic import ValidationError

from app.api.access.guard import Admitted, json_body
from app.api.images.base64_text import image_from_bytes, image_from_json, may_be_image
from app.errors import Refusal
from app.schemas.common import describe_errors
from app.schemas.options import ImageOptions

Options = TypeVar("Options", bound=ImageOptions)
Fields = list[tuple[str, Any]]

_MAX_OPTION_BYTES = 256 * 1024
_MAX_OPTIONS = 50
_ABSENT = (None, "")
# curl labels a raw image as a URL-encoded form too, so the body's start tells the two apart.
_FORM_START = re.compile(rb"[\w%\[\]]{1,40}=")
# Each escape costs time and memory. Base64 needs one for every 32 characters.
_MAX_ESCAPES = 1_000_000
# Clients leave boundaries such as ===1=== unquoted, which a strict parser of headers drops.
_BOUNDARY = re.compile(r';\s*boundary\s*=\s*"?([^";]*)', re.IGNORECASE)
# Text under any other label is read as UTF-8. Python also has codecs that are no character sets.
_CHARSETS = re.compile(
    r"iso-8859-\d\d?|latin1|(windows-|cp)\d{3,4}|utf-(16|32)(be|le)?"
    r"|koi8-[ru]|shift_jis|euc-(jp|kr)|gb(k|2312|18030)|big5",
    re.IGNORECASE,
)


class _FormValue(NamedTuple):
    """An option as a form sends it, with the character set that the form names."""

    sent: bytes
    charset: str | None


def read_upload(call: Admitted, model: type[Options]) -> tuple[Options, list[bytes]]:
    """Return a request's options, checked by `model`, and its images in the order of their fields."""
    content_type = call.request.headers.get("content-type", "")
    media_type, parameters = parse_options_header(content_type)
    most_in_form = call.service.settings.max_images
    max_images = most_in_form if model.many_images else 1
    if media_type == "multipart/form-data":
        boundary = _BOUNDARY.search(content_type)
        fields = _multipart(call.body, boundary[1].strip() if boundary else "", model, most_in_form)
    elif media_type == "application/json":
        fields = list(_json(call.body, model))
    elif media_type == "application/x-www-form-urlencoded" and _FORM_START.match(call.body):
        fields = list(_url_encoded(call.body, parameters.get("charset"), model, most_in_form))
    elif call.body.startswith((b"{", b"image=", b"person_id=")):
        detail = "Send JSON with Content-Type: application/json, and a form as multipart/form-data."
        raise Refusal("invalid_image", f"The body is not an image. {detail}")
    elif len(model.image_fields) == 1:
        fields = [("image", image_from_bytes("image", call.body))]
    else:
        raise Refusal("invalid_request", "Two images need multipart/form-data or application/json.")

    images: dict[str, list[bytes]] = {name: [] for name in model.image_fields}
    given = [(name, value) for name, value in call.request.query_params.multi_items() if value]
    for name, value in fields:
        if name in images:
            images[name].append(value)
        else:
            given.append((name, value))
    for name, sent in images.items():
        if not sent:
            raise _missing(name, [field for field in given if field[0] not in model.model_fields])
    options = _options(model, given)
    named = options.collection if "collection" in options.model_fields_set else None
    options.collection = call.caller.collection_for(named)
    for name, sent in images.items():
        if len(sent) > max_images:
            raise (
                _too_many(max_images)
                if model.many_images
                else Refusal("invalid_request", f"{name}: send one.")
            )
    return options, [image for sent in images.values() for image in sent]


def _missing(name: str, unknown: Fields) -> Refusal:
    fix = "Send the photo's bytes under this name: no URL or path is ever opened."
    for other, value in unknown:
        if may_be_image(value.sent if isinstance(value, _FormValue) else value):
            fix = f"Rename the field '{other[:40]}' to '{name}'."
            break
    return Refusal("invalid_request", f"{name}: missing. {fix}")


def _too_many(max_images: int) -> Refusal:
    return Refusal("too_large", f"One request takes at most {max_images} images. Send fewer.")


def _options(model: type[Options], given: Fields) -> Options:
    if len(given) > _MAX_OPTIONS:
        raise Refusal("invalid_request", f"A request takes at most {_MAX_OPTIONS} options.")
    given = [(name, _option_value(name, value)) for name, value in given]
    first = dict(reversed(given))
    try:
        options = model.model_validate(first)
        for name, value in given:
            # They are compared once read, since the query's "0.5" and a JSON body's 0.5 agree.
            if value is not first[name] and model.model_validate(first | {name: value}) != options:
                raise Refusal("invalid_request", f"{name}: given twice, with different values.")
    except ValidationError as error:
        raise Refusal("invalid_request", describe_errors(error)) from None
    return options


def _multipart(body: bytes, boundary: str, model: type[ImageOptions], max_images: int) -> Fields:
    parts: list[tuple[MultipartSegment, list[bytes]]] = []
    try:
        # Any bytes are text in Latin-1, so no file's name can spoil its upload.
        with PushMultipartParser(boundary, header_charset="latin-1") as parser:
            for event in parser.parse(body):
                if isinstance(event, MultipartSegment):
                    parts.append((event, []))
                elif event:
                    parts[-1][1].append(event)
                if len(parts) > max_images + _MAX_OPTIONS:
                    raise _too_many(max_images)
        values = [(part, _part_value(part, b"".join(chunks))) for part, chunks in parts]
    except ValueError:
        detail = "The multipart body is malformed or cut short. Let your HTTP library set Content-Type."
        raise Refusal("invalid_request", detail) from None
    fields: Fields = []
    for part, value in values:
        name = str(part.name).encode("latin-1").decode(errors="replace")
        if name in model.image_fields and (value or part.filename):
            fields.append((name, image_from_bytes(name, value)))
        elif value:
            fields.append((name, _FormValue(value, part.charset)))
    return fields


def _part_value(part: MultipartSegment, sent: bytes) -> bytes:
    """Undo the base64 that a form gets when a mail library builds it."""
    encoding = part.header("Content-Transfer-Encoding", "").lower()
    if encoding == "quoted-printable":  # taken as it is, it would spell another person's id
        raise Refusal("invalid_request", "A part of the form is quoted-printable. Send it unencoded.")
    return binascii.a2b_base64(sent) if encoding == "base64" else sent


def _url_encoded(
    body: bytes, charset: str | None, model: type[ImageOptions], max_images: int
) -> Iterator[tuple[str, Any]]:
    if body.count(b"&") >= max_images + _MAX_OPTIONS or body.count(b"%") > _MAX_ESCAPES:
        raise Refusal("too_large", "The form is too large to send URL-encoded. Use multipart/form-data.")
    for field in body.split(b"&"):
        spelt, _, value = field.partition(b"=")
        name = unquote_to_bytes(spelt).decode(errors="replace")
        if value and name in model.image_fields:  # here a plus is base64's own, as `curl -d` leaves it
            yield name, image_from_bytes(name, unquote_to_bytes(value))
        elif value:
            yield name, _FormValue(unquote_to_bytes(value.replace(b"+", b" ")), charset)


def _option_value(name: str, value: Any) -> Any:
    """Decode a form's bytes, and refuse text that is too long to be an option."""
    sent, label = value if isinstance(value, _FormValue) else (value, None)
    charset = label if label and _CHARSETS.fullmatch(label) else None
    with suppress(UnicodeDecodeError, LookupError):
        if not isinstance(sent, bytes | str) or len(sent) <= _MAX_OPTION_BYTES:
            return sent.decode(charset or "utf-8-sig") if isinstance(sent, bytes) else sent
    rule = f"an option must be short text in {charset or 'UTF-8'}"
    raise Refusal("invalid_request", f"{name[:40]}: {rule}. If this is the photo, check its field's name.")


class _Object(dict[str, Any]):
    """A JSON object that remembers a name given twice."""

    def __init__(self, pairs: Fields) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def _json(body: bytes, model: type[ImageOptions]) -> Iterator[tuple[str, Any]]:
    document = json_body(body, object_pairs_hook=_Object)
    if not isinstance(document, _Object):
        detail = "The body is not a JSON object of options. To send raw bytes, use another Content-Type."
        raise Refusal("invalid_request", detail)
    for name, value in document.pairs:
        if name in model.image_fields:
            texts = value if isinstance(value, list) else [value]
            yield from ((name, image_from_json(name, text)) for text in texts if text not in _ABSENT)
        elif value not in _ABSENT or name not in model.model_fields:
            yield name, value
