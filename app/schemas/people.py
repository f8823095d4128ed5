"""People and their samples."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from app.schemas.common import Box, Expiry, Metadata, PersonId, Strict, Tagged

PeopleOrder = Literal["enrolled", "name"]

MERGE_PATCH = "application/merge-patch+json"


class Sample(BaseModel):
    sample_id: str
    box: Box | None = Field(description="Where the face was in its photo; null after an OpenCV import.")
    has_face: bool = Field(description="Whether a crop is stored.")
    created_at: datetime


class PersonSummary(BaseModel):
    person_id: str = Field(examples=["ann"])
    collection: str = Field(examples=["default"])
    metadata: dict[str, Any] = Field(examples=[{"team": "lab"}])
    active: bool = Field(description="False while the person is suspended.")
    expires_at: datetime | None
    created_at: datetime
    sample_count: int
    face_sample_id: str | None = Field(description="The first sample with a crop, for a thumbnail.")


class Person(PersonSummary, Tagged):
    last_matched_at: datetime | None = Field(None, description="From the history, as far as that reaches.")
    miss_count: int | None = Field(
        None, description="Their events whose outcome is `no_match`. Null with history off."
    )
    samples: list[Sample]


class PersonChange(Strict):
    """Fields left out keep their values. Null clears `metadata` or `expires_at`."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"metadata": {"team": "lab"}}]})

    person_id: PersonId = Field(default_factory=str, description="A new id.")
    metadata: Metadata | None = Field(
        None, description="Replaces the stored object, unless the body is sent as a merge patch."
    )
    active: bool = Field(True, strict=True, description="False suspends the person, who then never matches.")
    expires_at: Expiry | None = None


class Merge(Strict):
    model_config = ConfigDict(json_schema_extra={"examples": [{"from": "bob"}]})

    source: PersonId = Field(
        alias="from", description="The id that gives up its samples and ceases to exist."
    )
    from_etag: str | None = Field(None, description="That person's `ETag`. It is checked like `If-Match`.")
