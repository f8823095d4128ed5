"""Names, values and shapes that several routes share."""

import json
import re
import unicodedata
from collections.abc import Callable
from datetime import UTC, date, datetime
from functools import cache
from typing import Annotated, Any, Generic, Literal, TypeVar
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WithJsonSchema,
    WrapValidator,
)
from pydantic.json_schema import SkipJsonSchema

DEFAULT_COLLECTION = "default"
MAX_ID_LENGTH = 128
MAX_METADATA_BYTES = 16 * 1024
NAME_RULE = "must be 1 to 64 ASCII letters, digits, '_', '.' or '-', starting with a letter or a digit"
_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
_REORDERING = re.compile(r"[\u202a-\u202e\u2066-\u2069]")

Role = Literal["admin", "enroll", "match", "monitor", "report"]
Item = TypeVar("Item")


def clean_person_id(value: object) -> str:
    """Return the id trimmed and in NFC. The ValueError for a bad one completes "The id ..."."""
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError("must be text or an integer")
    # Normalising takes quadratic time on a run of accents, and joins at most four characters into one.
    text = unicodedata.normalize("NFC", str(value).strip()[: 4 * MAX_ID_LENGTH + 1])
    if not 1 <= len(text) <= MAX_ID_LENGTH:
        raise ValueError(f"must be 1 to {MAX_ID_LENGTH} characters long")
    if any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in text):
        raise ValueError("must not hold control characters or broken Unicode")
    if "\ufffd" in text:  # what is left of other encodings, under which different names become one
        raise ValueError("must be sent as UTF-8, and percent-encoded as UTF-8 in a URL")
    if _REORDERING.search(text) or all(unicodedata.category(character) in ("Cf", "Zs") for character in text):
        raise ValueError("must be visible, and must not hold characters that reorder text")
    if text in (".", ".."):
        raise ValueError("must not be '.' or '..', which a URL cannot carry")
    return text


def clean_new_person_id(value: object) -> str:
    """Clean an id for somebody new. A proxy that tidies paths must not turn it into another person's."""
    text = clean_person_id(value)
    if "" in text.split("/") or {".", ".."} & set(re.split(r"[/\\]", text)):
        raise ValueError("must not start or end with '/', or hold '//', or '.' or '..' between slashes")
    return text


def metadata_text(metadata: dict[str, Any]) -> str:
    """Return metadata as the compact JSON that is stored and whose size is limited."""
    return json.dumps(metadata, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def storable_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    """Return the metadata. The ValueError for what cannot be stored completes "The metadata ..."."""
    try:
        size = len(metadata_text(metadata).encode())
    except (ValueError, RecursionError):
        raise ValueError("must be plain JSON: no NaN, infinity, broken Unicode or deep nesting") from None
    if size > MAX_METADATA_BYTES:
        raise ValueError(f"must be at most {MAX_METADATA_BYTES} bytes of JSON, not {size}")
    return metadata


def _not_a_number(value: object) -> object:
    """Pydantic would read 20990104 as seconds since 1970, where its sender meant a day."""
    try:
        float(str(value))
    except ValueError:
        return value
    raise ValueError("must look like 2030-01-31T17:00:00Z, and not be a number")


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise ValueError("is out of range") from None


def _bare_date(value: object, as_moment: Callable[[object], datetime]) -> date:
    return (
        date.fromisoformat(str(value)) if re.fullmatch(r"\d{4}-\d\d-\d\d", str(value)) else as_moment(value)
    )


@cache  # listing the zones reads hundreds of files
def _known_zone(name: str) -> str:
    if name not in available_timezones() - {"localtime"}:  # which would differ between servers
        raise ValueError("must be an IANA name, such as Europe/Paris or America/New_York")
    return name


def _ahead(moment: datetime) -> datetime:
    if moment <= datetime.now(UTC):
        raise ValueError("must lie in the future")
    return moment


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


NotBoolean = BeforeValidator(_not_boolean)
PersonId = Annotated[
    str,
    BeforeValidator(clean_person_id),
    WithJsonSchema({"type": "string", "minLength": 1, "maxLength": MAX_ID_LENGTH}),
]
Source = PersonId  # a door's or a key's name, under the same rules
CollectionName = Annotated[str, Field(pattern=_NAME)]
SampleId = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
Metadata = Annotated[dict[str, Any], AfterValidator(storable_metadata)]
Moment = Annotated[AwareDatetime, BeforeValidator(_not_a_number), AfterValidator(_in_utc)]
DateOrMoment = Annotated[Moment, WrapValidator(_bare_date), WithJsonSchema({"type": "string"})]
TimeZone = Annotated[str, AfterValidator(_known_zone)]
Expiry = Annotated[Moment, AfterValidator(_ahead)]
# The range depends on the collection's metric, so it is checked there.
Threshold = Annotated[float, Field(allow_inf_nan=False), NotBoolean]
Rate = Annotated[float, Field(ge=1e-6, le=0.2)]


class Strict(BaseModel):
    """Input, where a misspelt name is an error and never a silent default."""

    model_config = ConfigDict(extra="forbid")


class Tagged(BaseModel):
    """A record whose entity tag travels in the `ETag` header, and not in the body."""

    etag: SkipJsonSchema[str | None] = Field(None, exclude=True)


class Box(BaseModel):
    """A rectangle in pixels of the upright, full-size image."""

    x: int
    y: int
    width: int
    height: int


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next_cursor: str | None = Field(None, description="Pass it as `cursor` for the next page.")


class Problem(BaseModel):
    """An error, after RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable: branch on this.")
    detail: str = Field(description="What went wrong and what to do about it.")
    image: int | str | None = Field(None, description="The image at fault: its index or its field.")
    boxes: list[Box] | None = Field(None, description="With `multiple_faces`: the faces to pick from.")
    reasons: list[str] | None = Field(None, description="With `low_quality`.")
    person_id: str | None = Field(None, description="With `face_already_enrolled`, for admins: who has it.")


_PLAINER = {
    "extra_forbidden": "unknown option",
    "json_invalid": "The text is not well-formed JSON",
    "timezone_aware": "needs a time of day and a zone, as in 2030-01-31T00:00:00Z",
    "datetime_from_date_parsing": "must look like 2030-01-31T17:00:00Z, with any + written %2B in a URL",
}


def describe_errors(errors: ValidationError | list[Any]) -> str:
    """Say what is wrong with each field, without echoing its value."""
    sentences = []
    for error in (errors.errors() if isinstance(errors, ValidationError) else errors)[:5]:
        path = [] if error["type"] == "json_invalid" else [str(part)[:40] for part in error["loc"]]
        if isinstance(errors, list) and path[:1] in (["body"], ["query"], ["path"]):  # as FastAPI begins them
            del path[0]
        message = _PLAINER.get(error["type"]) or error["msg"].removeprefix("Value error, ")
        if error.get("ctx", {}).get("pattern") == _NAME:
            message = NAME_RULE
        sentences.append(f"{'.'.join(path)}: {message}" if path else message)
    return "; ".join(sentences) + "."
