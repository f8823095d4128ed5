"""The replies of the image routes."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from app.schemas.common import Box

Outcome = Literal["match", "no_match", "ambiguous"]
Reason = Literal["unknown", "ambiguous", "low_quality", "suspended", "not_live"]


class Quality(BaseModel):
    acceptable: bool = Field(description="Whether enrolment would take this face.")
    judgeable: bool = Field(description="False when the face is too poor ever to match.")
    reasons: list[str] = Field(examples=[["too_dark"]])
    advice: list[str] = Field(description="Each reason in words that a kiosk can show.")


class EnrolledSample(BaseModel):
    sample_id: str
    created: bool = Field(description="False when the person already had these very bytes.")
    box: Box | None


class Enrolment(BaseModel):
    person_id: str = Field(examples=["ann"])
    collection: str = Field(examples=["default"])
    sample_count: int = Field(description="How many samples the person has now.", examples=[3])
    warnings: list[str] = Field(description="The checks that `force` overrode.", examples=[[]])
    samples: list[EnrolledSample]


class Candidate(BaseModel):
    person_id: str = Field(examples=["ann"])
    sample_id: str
    distance: float = Field(examples=[0.21])
    active: bool = Field(description="False for somebody suspended, who never matches.")


class JudgedFace(BaseModel):
    """What `/identify` and `/verify` both say of a face."""

    match: bool
    person_id: str | None = Field(description="Null unless it is a match.", examples=["ann"])
    distance: float | None = Field(description="To the nearest sample; lower is closer.", examples=[0.21])
    threshold: float = Field(examples=[0.5])
    reason: Reason | None = Field(None, description="Why it is no match. Null on a match.")
    hint: str | None = Field(None, description="After a near miss, or with `not_live`: what would help.")
    live: bool | None = Field(None, description="Whether the matched head turned. Null unless asked for.")
    frame: int = Field(0, description="The image, from 0, that gave `box`, `quality` and `distance`.")
    box: Box
    quality: Quality
    event_id: str | None = Field(None, description="This face's event. Null with history off.")
    event_time: datetime | None = Field(None, description="When its visit began. Null with history off.")
    repeat: bool | None = Field(None, description="False for a visit's first frame. Null with history off.")


class IdentifiedFace(JudgedFace):
    outcome: Outcome = Field(description="`ambiguous`: two people pass and are too close to tell apart.")
    metadata: dict[str, Any] | None = Field(description="The matched person's.", examples=[{}])
    candidates: list[Candidate] = Field(description="The nearest people, whether or not they pass.")


class Identification(IdentifiedFace):
    face_count: int = Field(description="The faces found, with those past `max_faces`.", examples=[1])
    other_faces: list[IdentifiedFace] = Field(examples=[[]])
    visit_gap_seconds: int = Field(60, description="A face that is away for longer arrives anew.")


class Verification(JudgedFace):
    person_id: str = Field(description="Who was claimed.", examples=["ann"])
    sample_id: str | None = Field(description="The person's nearest sample; null when they have none.")
    visit_gap_seconds: int = Field(60, description="A face that is away for longer arrives anew.")


class Explanation(Verification):
    shares: list[list[float]] = Field(
        description="Each grid cell's share, by row. They add up to `distance`."
    )
    face: str = Field(description="The part of the aligned face under the grid, as a PNG data URL.")
    pattern: str = Field(description="Its LBP codes, as a PNG data URL.")


class Comparison(BaseModel):
    match: bool
    distance: float = Field(examples=[0.21])
    threshold: float = Field(examples=[0.5])
    quality_a: Quality
    quality_b: Quality


class Point(BaseModel):
    x: float
    y: float


class Landmarks(BaseModel):
    """Eye corners, left and right as the viewer sees them, and the base of the nose."""

    right_eye_outer: Point
    right_eye_inner: Point
    left_eye_outer: Point
    left_eye_inner: Point
    nose_base: Point


class DetectedFace(BaseModel):
    box: Box
    landmarks: Landmarks
    quality: Quality


class Detection(BaseModel):
    faces: list[DetectedFace] = Field(description="Largest first.")
