"""Settings, from `LBPH_*` variables or a `.env` file."""

import os
import re
from difflib import get_close_matches
from io import StringIO
from pathlib import Path
from typing import Annotated, Any, Literal

from dotenv.parser import parse_stream
from dotenv.variables import Variable, parse_variables
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, SecretStr, ValidationError

from app.errors import Refusal
from app.host.machine import usable_cores
from app.host.model_files import DEFAULT_FOLDER
from app.schemas.collections import ProfileOptions
from app.schemas.common import Threshold, describe_errors
from app.schemas.limits import Limits

_ENV_FILE = Path(".env")
# Kubernetes sets these for each service whose name starts with "lbph".
_KUBERNETES = re.compile(r"LBPH_(\w+_)?(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_(TCP|UDP|SCTP)\w*)?)")
# `lbph watch` reads these, from a shell in which other commands may run too.
_CLIENT_VARIABLES = ("LBPH_URL", "LBPH_KEY", "LBPH_WEBHOOK_SECRET")


def _split_origins(value: Any) -> Any:
    """Split the origins at commas. The brackets and quotes of a JSON list do no harm."""
    if not isinstance(value, str):
        return value
    listed = value.strip().removeprefix("[").removesuffix("]").split(",")
    return [origin for item in listed if (origin := item.strip(" \"'").rstrip("/"))]


class Settings(Limits, ProfileOptions):
    # A secret that was made with `echo` ends in a line break.
    model_config = ConfigDict(extra="ignore", str_strip_whitespace=True, hide_input_in_errors=True)

    database_url: str = Field("sqlite:///lbph.db", repr=False)
    model_dir: Annotated[Path, AfterValidator(Path.expanduser)] = DEFAULT_FOLDER
    min_face_fraction: float = Field(1 / 6, gt=0, le=1)
    threads: int = Field(default_factory=usable_cores, ge=1)
    threshold: Threshold | None = None

    api_key: SecretStr | None = None
    allow_anonymous: bool = False
    cors_origins: Annotated[list[str], BeforeValidator(_split_origins)] = Field([])
    root_path: str = ""
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"

    @property
    def default_profile_options(self) -> dict[str, Any]:
        """Return the profile options that the settings give the collection `default`."""
        return self.model_dump(
            include=set(ProfileOptions.model_fields), exclude_unset=True, exclude_none=True
        )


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


def _read_env_file() -> dict[str, str]:
    """Return the file's variables, or refuse a line that would be skipped or misread.

    No message quotes a line, since it may hold a key.
    """
    content = _ENV_FILE.read_text("utf-8-sig", errors="replace")  # Windows editors add a byte-order mark
    if {"\0", "\ufffd"} & set(content):
        raise Refusal("invalid_request", "The file .env is not UTF-8. Save it as UTF-8.")
    values: dict[str, str] = {}
    for name, value, (text, first_line), unreadable in parse_stream(StringIO(content)):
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
        known, parts = {**os.environ, **values}, list(parse_variables(value))
        if name.upper().startswith("LBPH_"):
            if values.get(name) and not value:
                raise Refusal("invalid_request", f"{where}It empties a setting that an earlier line sets.")
            if re.fullmatch(r"\$[A-Z_][A-Z0-9_]*", value):
                raise Refusal("invalid_request", f"{where}Write a variable as ${{NAME}}.")
            if any(isinstance(p, Variable) and p.default is None and p.name not in known for p in parts):
                raise Refusal("invalid_request", f"{where}It uses a ${{VARIABLE}} that is not set.")
        values[name] = "".join(part.resolve(known) for part in parts)
    return values


def load_settings() -> Settings:
    """Read the settings, or raise a Refusal that names the variable or the line at fault."""
    for name in sorted(os.environ.keys() - _CLIENT_VARIABLES):
        if not _KUBERNETES.fullmatch(name):
            _refuse_unknown(name)
    from_file = _read_env_file() if _ENV_FILE.is_file() else {}
    variables = {name.lower(): value for name, value in [*from_file.items(), *os.environ.items()] if value}
    given = {name.removeprefix("lbph_"): text for name, text in variables.items() if name.startswith("lbph_")}
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        named = [{**item, "loc": [f"LBPH_{item['loc'][0]}".upper()]} for item in error.errors()]
        raise Refusal("invalid_request", f"Correct this setting. {describe_errors(named)}") from None
