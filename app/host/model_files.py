"""Model files. The optional ones are fetched only on request, and never trusted without their checksum."""

import hashlib
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from app.errors import Refusal

DEFAULT_FOLDER = Path("models")


@cache
def weights_digest(weights: Path) -> str:
    """Return twelve hex digits that change whenever the file does."""
    return hashlib.sha256(weights.read_bytes()).hexdigest()[:12]


@dataclass(frozen=True)
class ModelFile:
    """One file in its publisher's repository on Hugging Face. `name` is what the commands call it."""

    name: str
    next_step: str
    licence: str
    repository: str
    file: str
    size: int
    sha256: str

    def read(self, folder: Path) -> bytes | None:
        """Return the file's bytes, or None if it is not in `folder`. Refuse one that is damaged."""
        path = folder.absolute() / self.file
        try:
            with path.open("rb") as file:
                content = file.read(self.size + 1)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise Refusal("model_unavailable", f"Cannot read {path}: {error.strerror}.") from error
        if hashlib.sha256(content).hexdigest() != self.sha256:
            detail = f"{path} has the wrong checksum. Run `lbph models pull {self.name}`, or delete the file."
            raise Refusal("model_unavailable", detail)
        return content

    def state(self, folder: Path) -> str:
        """Return `present`, `missing` or `damaged`."""
        try:
            return "present" if self.read(folder) else "missing"
        except Refusal:
            return "damaged"

    def pull(self, folder: Path) -> None:
        """Download the file into `folder`, unless it is there. A wrong checksum saves nothing."""
        import httpx  # slow to import, and the server never needs it

        if self.state(folder) == "present":
            return
        hub = os.environ.get("HF_ENDPOINT") or "https://huggingface.co"
        url, content = f"{hub.rstrip('/')}/{self.repository}/resolve/main/{self.file}", bytearray()
        try:
            with httpx.stream("GET", url, follow_redirects=True, timeout=30) as reply:
                if not reply.is_success:
                    raise ValueError(f"it answered {reply.status_code}")
                for chunk in reply.iter_bytes():
                    content += chunk
                    if len(content) > self.size:
                        break
            if hashlib.sha256(content).hexdigest() != self.sha256:
                raise ValueError("what it sent has the wrong checksum")
        except Exception as error:  # Bad settings for proxies or certificates raise errors of many kinds.
            detail = f"Cannot download {url}: {str(error).rstrip('.')}. Fetch it some other way"
            detail += f" and save it in {folder.absolute()}, or in the server's LBPH_MODEL_DIR."
            raise Refusal("model_unavailable", detail) from error
        unfinished = folder / f"{self.file}.{os.getpid()}.part"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            unfinished.write_bytes(content)
            unfinished.replace(folder / self.file)
        except OSError as error:
            raise Refusal("model_unavailable", f"Cannot write in {folder}: {error.strerror}.") from error


YUNET = ModelFile(
    name="yunet",
    next_step="Restart the server, and it will find faces with YuNet in place of Haar.",
    licence="MIT",
    repository="opencv/face_detection_yunet",
    file="face_detection_yunet_2023mar.onnx",
    size=232_589,
    sha256="8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
SFACE = ModelFile(
    name="sface",
    next_step="Collections can now have the profile neural.",
    licence="Apache-2.0",
    repository="opencv/face_recognition_sface",
    file="face_recognition_sface_2021dec_int8bq.onnx",
    size=10_667_852,
    sha256="fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
)
MODEL_FILES = {model.name: model for model in (YUNET, SFACE)}
