"""The limits on requests, which settings change and `/info` shows."""

from pydantic import BaseModel, Field


class Limits(BaseModel):
    """Each is a setting: `LBPH_` and the name in capitals."""

    max_request_bytes: int = Field(25 * 1024 * 1024, ge=1024)
    max_pixels: int = Field(64_000_000, ge=1024)
    max_images: int = Field(20, ge=1, description="In one enrolment or burst.")
    max_metadata_depth: int = Field(8, ge=1, le=64)
    max_top_k: int = Field(100, ge=1)
    max_queue: int = Field(128, ge=1, description="Requests under way in one worker, past which comes 503.")
    max_queue_bytes: int = Field(200 * 1024 * 1024, ge=1024, description="Their bodies, taken together.")
    max_upload_seconds: float = Field(60, gt=0)
    max_failed_verifies: int = Field(10, ge=1, description="Of one person with one key, before 429.")
    lockout_seconds: int = Field(60, ge=1)
