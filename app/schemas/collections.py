"""Collections, and the reports on them."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from app.matching.targets import IDENTIFY_RATE, VERIFY_RATE
from app.profiles import ProfileName
from app.schemas.common import CollectionName, NotBoolean, Rate, Strict, Tagged, Threshold, TimeZone

Metric = Literal["chi_square", "euclidean", "normalized_euclidean", "absolute"]
ThresholdSource = Literal["automatic", "collection", "setting"]
Parameter = Annotated[int, NotBoolean]


def _parameter(default: int, most: int, description: str) -> Any:
    """State a range in the OpenAPI schema. The profile checks it, together with the other parameters."""
    return Field(default, description=description, json_schema_extra={"minimum": 1, "maximum": most})


class ProfileOptions(Strict):
    """All but `profile` belong to the classic profile."""

    profile: ProfileName = "robust"
    radius: Parameter = _parameter(1, 16, "Pixels from a centre to its neighbours.")
    neighbors: Parameter = _parameter(8, 16, "Points on the circle. Cells x 2^neighbors may be 2^20 at most.")
    grid_x: Parameter = _parameter(8, 64, "Cells across the face.")
    grid_y: Parameter = _parameter(8, 64, "Cells down the face.")
    metric: Metric = Field("chi_square", description="How two faces' histograms are compared.")
    face_size: Parameter | None = Field(100, description="Null leaves crops at their own size.")
    keep_faces: bool = Field(True, description="False stores histograms only, so nothing can be rebuilt.")


class CollectionChange(ProfileOptions):
    """Fields left out keep their values."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"threshold": None}]})

    threshold: Threshold | None = Field(None, description="Null means automatic.")
    identify_target: Rate = Field(
        IDENTIFY_RATE, description="The share of strangers that an automatic threshold may name."
    )
    verify_target: Rate = Field(
        VERIFY_RATE, description="The share of impostors that an automatic threshold may accept."
    )
    history_days: Parameter = Field(
        0, ge=0, le=36_500, description="How long events are kept. 0 turns history off, and erases it."
    )
    keep_misses_hours: Parameter = Field(
        0, ge=0, le=876_000, description="How long a near miss keeps its crop. It needs `history_days`."
    )
    timezone: TimeZone = Field("UTC", description="The IANA zone in which the attendance sheet's days lie.")
    visit_gap_seconds: Parameter = Field(
        60, ge=1, le=3600, description="A face that is away for longer begins a new visit."
    )
    require_liveness: bool = Field(False, description="Every match needs a burst in which the head turns.")


# Each of these is a column of its own. The profile's options share one.
PLAIN_SETTINGS = set(CollectionChange.model_fields) - set(ProfileOptions.model_fields)


class NewCollection(CollectionChange):
    model_config = ConfigDict(json_schema_extra={"examples": [{"name": "visitors"}]})

    name: CollectionName


class RebuildProgress(BaseModel):
    profile: ProfileName = Field(description="The profile that the collection will have.")
    done: int = Field(description="Samples described again so far.")
    total: int


class Collection(Tagged):
    name: str = Field(examples=["default"])
    profile: ProfileName
    radius: int | None = None
    neighbors: int | None = None
    grid_x: int | None = None
    grid_y: int | None = None
    metric: Metric | None = None
    face_size: int | None = None
    keep_faces: bool = True
    threshold: float | None = Field(description="The collection's own; null when it has none.")
    threshold_source: ThresholdSource = Field(
        description="Where the thresholds in force come from. `setting` is `LBPH_THRESHOLD`."
    )
    identify_threshold: float = Field(
        description="For `/identify`. If automatic, it is the base that each face's own starts from."
    )
    verify_threshold: float = Field(description="The same for `/verify` and `/compare`.")
    identify_target: float
    verify_target: float
    history_days: int = 0
    keep_misses_hours: int = 0
    timezone: str = "UTC"
    visit_gap_seconds: int = 60
    require_liveness: bool = False
    max_distance: float = Field(description="Distances and thresholds run from 0 to this.")
    person_count: int
    sample_count: int
    created_at: datetime
    rebuild: RebuildProgress | None = Field(None, description="Null unless a rebuild is running.")


class CalibrationRequest(Strict):
    false_accept_rate: Rate = Field(VERIFY_RATE, description="The rate to find a threshold for.")


class CalibrationRow(BaseModel):
    threshold: float
    false_accepts: int = Field(description="Pairs of different people under the threshold.")
    false_accept_rate: float | None
    false_rejects: int = Field(description="Pairs of one person at or over the threshold.")
    false_reject_rate: float | None
    stranger_rate: float | None = Field(
        description="The share of faces that identify would name wrongly, were their owner not enrolled."
    )


class Calibration(BaseModel):
    samples_used: int
    genuine_pairs: int = Field(description="Pairs of samples of one person.")
    impostor_pairs: int = Field(description="Pairs of samples of different people.")
    false_accept_rate: float = Field(description="The rate asked for.")
    enough_pairs: bool
    threshold: float | None = Field(description="The loosest that keeps that rate; null with too few pairs.")
    message: str = Field(description="What the figures mean, followed by the warnings.")
    warnings: list[str] = Field(
        [], description="Why the samples cannot support the rates, and whether the profile is struggling."
    )
    table: list[CalibrationRow] = Field(description="Evenly spaced thresholds, strictest first.")


class DuplicatePeople(BaseModel):
    person_id: str
    sample_id: str
    other_person_id: str
    other_sample_id: str
    distance: float = Field(description="Between these two samples, which are their nearest.")


class SuspectSample(BaseModel):
    person_id: str
    sample_id: str
    own_sample_id: str = Field(description="The nearest of the samples that do seem to be this person's.")
    distance: float = Field(description="To that sample.")
    other_person_id: str | None = Field(description="Who it looks like instead, if anybody.")
    other_sample_id: str | None
    other_distance: float | None


class Audit(BaseModel):
    duplicates: list[DuplicatePeople] = Field(description="Pairs of ids that are probably one person.")
    suspect_samples: list[SuspectSample] = Field(description="Samples probably filed under the wrong id.")
    samples_checked: int
    next_cursor: str | None = Field(description="Pass it as `cursor` to check the next people.")
