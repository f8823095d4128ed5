"""Optional model files. They are fetched only on request, and never trusted without their checksum."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from app.errors import Refusal

DEFAULT_FOLDER = Path("models")
_HUB = "https://huggingface.co"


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

    @property
    def url(self) -> str:
        hub = os.environ.get("HF_ENDPOINT") or _HUB
        return f"{hub.rstrip('/')}/{self.repository}/resolve/main/{self.file}"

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
        if not self._matches(content):
            detail = f"{path} has the wrong checksum. Run `lbph models pull {self.name}`, or delete the file."
            raise Refusal("model_unavailable", detail)
        return content

    def state(self, folder: Path) -> str:
        """Return `present`, `missing` or `damaged`."""
        try:
            return "present" if self.read(folder) else "missing"
        except Refusal:
            return "damaged"

    def pull(self, folder: Path, progress: Callable[[int], object]) -> Path:
        """Download the file into `folder`, unless it is there, and return its path.

        `progress` is told how many bytes have arrived. A failure leaves nothing behind.
        """
        path = folder.absolute() / self.file
        if self.state(folder) == "present":
            return path
        content = self._download(path, progress)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as workplace:
                unfinished = Path(workplace, self.file)
                unfinished.write_bytes(content)
                return unfinished.replace(path)
        except OSError as error:
            raise Refusal("model_unavailable", f"Cannot write {path}: {error.strerror}.") from error

    def _download(self, path: Path, progress: Callable[[int], object]) -> bytearray:
        import httpx  # slow to import, and the server never needs it

        advice = (
            f"Fetch {self.file} some other way and save it in {path.parent}, which a server reads if it "
            "starts in this folder with these settings. Otherwise use that server's LBPH_MODEL_DIR."
        )
        content = bytearray()
        try:
            with httpx.stream("GET", self.url, follow_redirects=True, timeout=30) as reply:
                for chunk in reply.iter_bytes() if reply.is_success else ():
                    content += chunk
                    if len(content) > self.size:
                        break
                    progress(len(content))
        except Exception as error:  # Bad settings for proxies or certificates raise errors of many kinds.
            cause = str(error).rstrip(".")
            raise Refusal("model_unavailable", f"Cannot download {self.url}: {cause}. {advice}") from error
        if not reply.is_success:
            raise Refusal("model_unavailable", f"{self.url} answered {reply.status_code}. {advice}")
        if not self._matches(content):
            raise Refusal("model_unavailable", f"What {self.url} sent has the wrong checksum. {advice}")
        return content

    def _matches(self, content: bytes | bytearray) -> bool:
        return hashlib.sha256(content).hexdigest() == self.sha256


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
