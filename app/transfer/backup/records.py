"""The export file: one JSON record a line, between a header and a checksum. See docs/export-format.md."""

import codecs
import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated, BinaryIO, Literal, Self

from pydantic import BaseModel, Field, PlainSerializer, TypeAdapter, ValidationError, model_validator

from app.errors import Refusal
from app.schemas.collections import CollectionChange, ProfileOptions
from app.schemas.common import (
    Box,
    CollectionName,
    Item,
    Metadata,
    Moment,
    PersonId,
    SampleId,
    Source,
    describe_errors,
)
from app.schemas.events import Action, Barrier
from app.schemas.recognition import Outcome
from app.services.fixed_thresholds import ThresholdScales
from app.storage.collections import CropKind

FORMAT = "lbph-export"
VERSION = 3
_MAX_LINE_BYTES = 256 * 1024 * 1024

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
# Options list only what applies to their profile.
_AS_GIVEN = PlainSerializer(lambda options: options.model_dump(exclude_unset=True))


class Header(BaseModel):
    format: Literal["lbph-export"] = "lbph-export"
    version: int = VERSION
    collections: list[CollectionName] = []


class CollectionRecord(BaseModel):
    type: Literal["collection"] = "collection"
    name: CollectionName
    settings: Annotated[CollectionChange, _AS_GIVEN]
    pipeline: str
    threshold_scales: ThresholdScales | None = None
    crop_kind: CropKind | None = None
    inactive_options: Annotated[ProfileOptions, _AS_GIVEN] | None = None
    created_at: Moment
    person_count: int


class PersonRecord(BaseModel):
    type: Literal["person"] = "person"
    person_id: PersonId
    metadata: Metadata
    active: bool = True
    expires_at: Moment | None = None
    created_at: Moment
    digests: list[Digest]


class Framing(BaseModel):
    box: tuple[int, int, int, int]
    roll: float
    detected: bool


class SampleRecord(BaseModel, ser_json_bytes="base64", val_json_bytes="base64"):
    type: Literal["sample"] = "sample"
    person_id: PersonId
    sample_id: SampleId
    digest: Digest
    box: Box | None = None
    created_at: Moment
    histograms: bytes
    vector: bytes | None = None
    face: bytes | None = None
    framing: Framing | None = None

    @model_validator(mode="after")
    def _face_has_framing(self) -> Self:
        if self.face and not self.framing:
            raise ValueError("a face needs its framing")
        return self


class KeptCrop(BaseModel, ser_json_bytes="base64", val_json_bytes="base64"):
    face: bytes
    framing: Framing
    box: Box


class EventRecord(BaseModel):
    type: Literal["event"] = "event"
    time: Moment
    last_time: Moment
    count: int = Field(ge=1, lt=2**31)
    action: Action
    outcome: Outcome | None
    reason: Barrier | None = None
    distance: float | None
    source: Source | None
    key_id: str | None = Field(pattern=r"^[0-9a-f]{1,16}$")
    person_id: PersonId | None
    near_miss: bool
    crop: KeptCrop | None

    @model_validator(mode="after")
    def _crop_has_person(self) -> Self:
        if self.crop and not self.person_id:
            raise ValueError("a crop needs the person with whom it is erased")
        return self


class _End(BaseModel):
    type: Literal["end"] = "end"
    sha256: str


Record = CollectionRecord | PersonRecord | SampleRecord | EventRecord
_LINE: TypeAdapter[Record | _End] = TypeAdapter(Annotated[Record | _End, Field(discriminator="type")])


def write_records(path: Path, header: Header, records: Iterable[Record]) -> Counter[str]:
    """Write the header, each record as it comes, and the checksum. Return the count of each type."""
    checksum, written = hashlib.sha256(), Counter[str]()
    with path.open("wb") as file:
        for record in chain[BaseModel]([header], records):
            line = record.model_dump_json().encode()
            checksum.update(line)
            file.writelines((line, b"\n"))
            written[getattr(record, "type", "header")] += 1
        file.writelines((_End(sha256=checksum.hexdigest()).model_dump_json().encode(), b"\n"))
    return written


def read_records(file: BinaryIO, name: str | None = None) -> Iterator[Record]:
    """Yield the records, and raise a refusal if the file is cut short or altered.

    `name` picks one of its collections, or renames its only one.
    """
    first = file.readline(_MAX_LINE_BYTES).removeprefix(codecs.BOM_UTF8).strip()
    header, checksum, is_wanted = _parsed(Header.model_validate_json, 1, first), hashlib.sha256(first), True
    if not 1 <= header.version <= VERSION:
        detail = f"The export has format version {header.version}, and this release reads {VERSION}."
        raise Refusal("invalid_request", f"{detail} Upgrade it.")
    if name and name not in header.collections and len(header.collections) != 1:
        held = ", ".join(header.collections)
        raise Refusal("collection_not_found", f"The export has no collection {name}. It holds: {held}.")
    lines = enumerate(iter(lambda: file.readline(_MAX_LINE_BYTES), b""), 2)
    filled = ((number, text) for number, line in lines if (text := line.strip()))
    for number, line in filled:
        record = _parsed(_LINE.validate_json, number, line)
        if isinstance(record, _End):
            if record.sha256 != checksum.hexdigest() or next(filled, None):
                raise damaged("its checksum does not match.")
            return
        checksum.update(line)
        if name and isinstance(record, CollectionRecord):
            is_wanted, record.name = record.name == name or len(header.collections) == 1, name
        if is_wanted:
            yield record
    raise damaged("it ends before its checksum.")


def _parsed(parse: Callable[[bytes], Item], number: int, line: bytes) -> Item:
    try:
        return parse(line)
    except ValidationError as error:
        raise damaged(f"line {number}: {describe_errors(error)}") from None


def damaged(why: str) -> Refusal:
    """Return the refusal for an export that cannot be trusted."""
    return Refusal("invalid_request", f"The export is truncated or damaged, so nothing was imported: {why}")
