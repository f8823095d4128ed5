"""What the service says about itself."""

from pydantic import BaseModel, Field

from app.schemas.common import Role


class Status(BaseModel):
    status: str = Field(examples=["ok"])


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


class Caller(BaseModel):
    role: Role
    collection: str | None = Field(description="The only collection that the key may use.")
    name: str | None = Field(None, exclude_if=lambda name: not name, description="The key's, if it has one.")


class Info(BaseModel):
    version: str
    versions: dict[str, str] = Field(description="Of the pipelines and the main libraries.")
    detector: str = Field(examples=["haar"])
    database: str = Field(examples=["sqlite"])
    limits: Limits
    caller: Caller
