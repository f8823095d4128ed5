"""The options of the image routes, the same in a form, a JSON body or the query string."""

from contextlib import suppress
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import BeforeValidator, Field, TypeAdapter, WithJsonSchema, model_validator

from app.schemas.common import (
    DEFAULT_COLLECTION,
    Box,
    CollectionName,
    Expiry,
    Metadata,
    NotBoolean,
    PersonId,
    Source,
    Strict,
    Threshold,
)
from app.schemas.json_text import parse_json

Check = Literal["low_quality", "face_already_enrolled", "face_mismatch"]
CHECKS: tuple[Check, ...] = get_args(Check)

_LARGEST_COORDINATE = 1_000_000
_BOOLEAN = TypeAdapter(bool)


def _box(value: Any) -> Box:
    """Read `x,y,width,height` from text, from a list, or from the object that replies carry."""
    try:
        if isinstance(value, str):
            value = value.split(",")
        if isinstance(value, list | tuple):
            value = dict(zip(Box.model_fields, value, strict=True))
        box = Box.model_validate(value)
    except ValueError:
        raise ValueError("must be four whole numbers: x,y,width,height") from None
    if min(box.width, box.height) < 1 or any(abs(number) > _LARGEST_COORDINATE for _, number in box):
        raise ValueError("must have a positive width and height, in pixels of the image")
    return box


def _parsed_if_text(value: Any) -> Any:
    return parse_json(value.encode(errors="surrogatepass")) if isinstance(value, str) else value


def _checks(value: Any) -> Any:
    """Read the checks to override: true for all of them, or names in a list or between commas."""
    with suppress(ValueError):
        return CHECKS if _BOOLEAN.validate_python(value) else ()
    names = [name.strip() for name in value.split(",")] if isinstance(value, str) else value
    if not isinstance(names, list | tuple | frozenset) or any(name not in CHECKS for name in names):
        raise ValueError(f"must be true, false, or any of {', '.join(CHECKS)}")
    return names


ForceOption = Annotated[
    frozenset[Check],
    BeforeValidator(_checks),
    WithJsonSchema(
        {"anyOf": [{"type": "boolean"}, {"type": "array", "items": {"type": "string", "enum": list(CHECKS)}}]}
    ),
]
BoxOption = Annotated[
    Box, BeforeValidator(_box), WithJsonSchema({"type": "string", "pattern": r"^-?\d+,-?\d+,\d+,\d+$"})
]
ThresholdOption = Annotated[
    Threshold | None, Field(description="A match is `distance < threshold`. Default: the collection's.")
]
SourceOption = Annotated[
    Source | None, Field(description="For the history: a door's name, say. Default: the key's name.")
]


class ImageOptions(Strict):
    image_fields: ClassVar[tuple[str, ...]] = ("image",)
    # This says what several images mean, on a route that takes more than one.
    many_images: ClassVar[str | None] = None

    collection: CollectionName = Field(
        DEFAULT_COLLECTION, description="Default: a bound key's own, else `default`."
    )
    detect: bool = Field(True, description="`false` says that the image is already a face crop.")
    box: BoxOption | None = Field(
        None, description="`x,y,width,height`: use the detected face that overlaps this most."
    )

    @model_validator(mode="after")
    def _boxes_need_detection(self) -> Self:
        for name in self.model_fields_set:
            if name.startswith("box") and not self.detect:
                raise ValueError(f"{name} picks a detected face, so it conflicts with detect=false")
        return self


class PersonOptions(ImageOptions):
    person_id: PersonId = Field(description="1 to 128 characters in any script; case-sensitive.")


class EnrollOptions(PersonOptions):
    many_images = "One or more photos of the person."

    metadata: Annotated[Metadata, BeforeValidator(_parsed_if_text)] | None = Field(
        None,
        description="A JSON object of up to 16 KB. It replaces the stored one. "
        "Only an admin key may change an existing person's.",
    )
    expires_at: Expiry | None = Field(
        None,
        description="When to erase the person, with a time zone. "
        "Only an admin key may change an existing person's.",
    )
    force: ForceOption = Field(
        default_factory=frozenset,
        description="The refusals to override, with commas between them: `low_quality`, "
        "`face_already_enrolled`, `face_mismatch`. `true` means all three.",
    )


class BurstOptions(ImageOptions):
    many_images = "One photo, or several frames of one moment in order."

    liveness: bool = Field(
        False,
        description="`true`: the frames must also show the head turning left and right. "
        "`false` does not switch off a collection's `require_liveness`.",
    )


class IdentifyOptions(BurstOptions):
    threshold: ThresholdOption = None
    top_k: Annotated[int, Field(ge=1), NotBoolean] = Field(5, description="People to list. Default: 5.")
    max_faces: Annotated[int, Field(ge=1, le=100), NotBoolean] = Field(
        10, description="Faces to identify, largest first. Default: 10."
    )
    source: SourceOption = None


class ClaimOptions(PersonOptions):
    threshold: ThresholdOption = None
    source: SourceOption = None


class VerifyOptions(BurstOptions, ClaimOptions):
    pass


class CompareOptions(ImageOptions):
    image_fields = ("image_a", "image_b")

    threshold: ThresholdOption = None
    box_a: BoxOption | None = Field(None, description="`box` for `image_a` alone.")
    box_b: BoxOption | None = Field(None, description="`box` for `image_b` alone.")
