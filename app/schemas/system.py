"""What the service says about itself."""

from pydantic import BaseModel, Field

from app.schemas.common import Role
from app.schemas.limits import Limits


class Status(BaseModel):
    status: str = Field(examples=["ok"])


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
