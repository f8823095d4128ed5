"""Settings, from `LBPH_*` variables or a `.env` file."""

import os
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal

from dotenv import dotenv_values
from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from app.errors import Refusal
from app.profiles import ProfileName
from app.schemas.collections import Metric, ProfileOptions
from app.schemas.common import Threshold, describe_errors
from app.schemas.system import Limits


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(
        env_prefix="LBPH_",
        env_file=".env",
        env_file_encoding="utf-8-sig",  # Windows editors add a byte-order mark
        env_ignore_empty=True,
        extra="ignore",
        hide_input_in_errors=True,
    )

    database_url: str = Field("sqlite:///lbph.db", repr=False)
    model_dir: Path = Path("models")
    min_face_fraction: float = Field(1 / 6, gt=0, le=1)
    threads: int = Field(default_factory=_cores, ge=1)

    profile: ProfileName | None = None
    radius: int | None = None
    neighbors: int | None = None
    grid_x: int | None = None
    grid_y: int | None = None
    metric: Metric | None = None
    face_size: int | None = None
    keep_faces: bool | None = None
    threshold: Threshold | None = None

    api_key: SecretStr | None = None
    allow_anonymous: bool = False
    cors_origins: Annotated[list[str], NoDecode] = []
    root_path: str = ""
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _split_origins(cls, value: Any) -> Any:
        """Commas separate them; the brackets and quotes of a JSON list do no harm."""
        if not isinstance(value, str):
            return value
        listed = value.strip().removeprefix("[").removesuffix("]").split(",")
        return [origin for item in listed if (origin := item.strip(" \"'").rstrip("/"))]

    @field_validator("log_level", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return str(value).lower()

    @property
    def default_profile_options(self) -> dict[str, Any]:
        """What the settings say about the collection `default`."""
        return self.model_dump(include=set(ProfileOptions.model_fields), exclude_none=True)


def _refuse_misspelt(names: set[str]) -> None:
    """Only near misses, since platforms add variables such as LBPH_PORT of their own."""
    for name in sorted(
        name.lower().removeprefix("lbph_") for name in names if name.upper().startswith("LBPH_")
    ):
        meant = get_close_matches(name, Settings.model_fields, n=1, cutoff=0.85)
        if meant and name not in meant:
            detail = f"There is no setting LBPH_{name.upper()}. Did you mean LBPH_{meant[0].upper()}?"
            raise Refusal("invalid_request", detail)


def load_settings() -> Settings:
    try:
        _refuse_misspelt({*os.environ, *dotenv_values(".env", encoding="utf-8-sig")})
        return Settings()
    except UnicodeDecodeError:
        raise Refusal("invalid_request", "The file .env is not UTF-8. Save it as UTF-8.") from None
    except ValidationError as error:
        named = [{**item, "loc": [f"LBPH_{item['loc'][0]}".upper()]} for item in error.errors()]
        raise Refusal("invalid_request", f"Correct this setting. {describe_errors(named)}") from None
