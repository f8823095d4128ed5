"""Settings, from `LBPH_*` variables or a `.env` file."""

import os
import re
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal

from dotenv.parser import parse_stream
from dotenv.variables import Variable, parse_variables
from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from app.errors import Refusal
from app.host.machine import usable_cores
from app.profiles import ProfileName
from app.schemas.collections import Metric, ProfileOptions
from app.schemas.common import Threshold, describe_errors
from app.schemas.system import Limits
from app.weights.model_files import DEFAULT_FOLDER

_ENV_FILE = Path(".env")
# Kubernetes sets these for each service whose name starts with "lbph".
_KUBERNETES = re.compile(r"LBPH_(\w+_)?(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_(TCP|UDP|SCTP)\w*)?)")
# The kiosk example reads these, from a shell in which `lbph` may run too.
_CLIENT_VARIABLES = ("LBPH_URL", "LBPH_KEY")


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(
        env_prefix="LBPH_",
        env_ignore_empty=True,
        extra="ignore",
        str_strip_whitespace=True,  # a secret that was made with `echo` ends in a line break
        hide_input_in_errors=True,
    )

    database_url: str = Field("sqlite:///lbph.db", repr=False)
    model_dir: Path = DEFAULT_FOLDER
    min_face_fraction: float = Field(1 / 6, gt=0, le=1)
    threads: int = Field(default_factory=usable_cores, ge=1)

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
        """Split the origins at commas. The brackets and quotes of a JSON list do no harm."""
        if not isinstance(value, str):
            return value
        listed = value.strip().removeprefix("[").removesuffix("]").split(",")
        return [origin for item in listed if (origin := item.strip(" \"'").rstrip("/"))]

    @field_validator("model_dir")
    @classmethod
    def _from_home(cls, folder: Path) -> Path:
        return folder.expanduser()

    @field_validator("log_level", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return str(value).lower()

    @property
    def default_profile_options(self) -> dict[str, Any]:
        """Return the profile options that the settings give the collection `default`."""
        return self.model_dump(include=set(ProfileOptions.model_fields), exclude_none=True)


def _refuse_unknown(name: str, where: str = "") -> None:
    """Refuse a name that is meant for this service but is no setting, as ignoring it could leave it open."""
    name, settings = name.upper(), [field.upper() for field in Settings.model_fields]
    prefix, _, rest = name.replace("-", "_").partition("_")
    if prefix != "LBPH" or (name == f"LBPH_{rest}" and rest in settings):
        return
    meant = get_close_matches(rest, settings, n=1, cutoff=0.6)
    advice = f"Did you mean LBPH_{meant[0]}?" if meant else "Remove it."
    if rest in ("HOST", "PORT", "WORKERS"):
        advice = f"Pass --{rest.lower()} to `lbph serve`."
    raise Refusal("invalid_request", f"{where}There is no setting {name}. {advice}")


def _lost_value(value: str, earlier: str | None, variables: Mapping[str, str]) -> str | None:
    """Say why a line would not give its setting what its writer meant, or return None."""
    if earlier and not value:
        return "It empties a setting that an earlier line sets. Remove one of them."
    if re.fullmatch(r"\$[A-Z_][A-Z0-9_]*", value):
        return "Write a variable as ${NAME}, or its name would be taken for the value."
    used = {
        part.name for part in parse_variables(value) if isinstance(part, Variable) and part.default is None
    }
    return "It uses a ${VARIABLE} that is not set." if used - variables.keys() else None


def _read_env_file() -> dict[str, str]:
    """Return the file's variables, or refuse a line that would be skipped or misread.

    No message quotes a line, since it may hold a key.
    """
    with _ENV_FILE.open(encoding="utf-8-sig") as file:  # Windows editors add a byte-order mark
        bindings = list(parse_stream(file))
    if any("\0" in binding.original.string for binding in bindings):  # UTF-16 with no byte-order mark
        raise UnicodeError
    values: dict[str, str] = {}
    for name, value, (text, first_line), unreadable in bindings:
        line = first_line + text.removesuffix(text.lstrip()).count("\n")
        where = f"Line {line} of {_ENV_FILE}: "
        if name and "LBPH" in name.upper():
            unreadable = value is None or not re.fullmatch(r"[\w-]+", name)
        # A quote that is left open swallows the lines up to the next one.
        swallows = value and "\n" in value and re.search(r"^\s*(export\s+)?LBPH_", text, re.I | re.M)
        if unreadable or swallows:
            raise Refusal("invalid_request", f"{where}Write it as NAME=value, and close any quote.")
        if not name or value is None:
            continue
        # The file may be a copy of the environment, where Kubernetes' LBPH_PORT is a URL.
        if not _KUBERNETES.fullmatch(name) or (name == "LBPH_PORT" and "://" not in value):
            _refuse_unknown(name, where)
        variables = {**os.environ, **values}
        if name.upper().startswith("LBPH_") and (why := _lost_value(value, values.get(name), variables)):
            raise Refusal("invalid_request", where + why)
        values[name] = "".join(part.resolve(variables) for part in parse_variables(value))
    return values


def _settings_in(variables: Mapping[str, str]) -> dict[str, Any]:
    """Return the values that these variables give to settings, by the names of their fields."""
    given = {name.lower(): value for name, value in variables.items() if value}
    return {field: given[f"lbph_{field}"] for field in Settings.model_fields if f"lbph_{field}" in given}


def load_settings() -> Settings:
    """Read the settings, or raise a Refusal that names the variable or the line at fault."""
    try:
        for name in sorted(os.environ.keys() - _CLIENT_VARIABLES):
            if not _KUBERNETES.fullmatch(name):
                _refuse_unknown(name)
        from_file = _read_env_file() if _ENV_FILE.is_file() else {}
        return Settings(**_settings_in(from_file) | _settings_in(os.environ))
    except UnicodeError:
        raise Refusal("invalid_request", "The file .env is not UTF-8. Save it as UTF-8.") from None
    except ValidationError as error:
        named = [{**item, "loc": [f"LBPH_{item['loc'][0]}".upper()]} for item in error.errors()]
        raise Refusal("invalid_request", f"Correct this setting. {describe_errors(named)}") from None
