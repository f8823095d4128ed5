"""The YuNet detector's weights: fetched on request, and never trusted without their checksum."""

import hashlib
import tempfile
from pathlib import Path

from app.errors import Refusal

YUNET_FILE = "face_detection_yunet_2023mar.onnx"
YUNET_URL = f"https://huggingface.co/opencv/face_detection_yunet/resolve/main/{YUNET_FILE}"
YUNET_SHA256 = "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4"
_MAX_BYTES = 1 << 20


def read_yunet(model_dir: Path | None) -> bytes | None:
    """The weights, or None when their file is not there."""
    if model_dir is None:
        return None
    path = model_dir / YUNET_FILE
    try:
        weights = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise Refusal("invalid_request", f"Cannot read {path}: {error.strerror}.") from error
    if not _is_yunet(weights):
        raise Refusal(
            "invalid_request",
            f"{path} has the wrong checksum. Run `lbph models pull` again, or delete the file.",
        )
    return weights


def pull_yunet(model_dir: Path, url: str = YUNET_URL) -> Path:
    """Download the weights into `model_dir`, unless they are there. A failure leaves nothing behind."""
    path = model_dir / YUNET_FILE
    try:
        if path.is_file() and _is_yunet(path.read_bytes()):
            return path
        weights = _download(url, path)
        model_dir.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=model_dir) as folder:
            unfinished = Path(folder, YUNET_FILE)
            unfinished.write_bytes(weights)
            return unfinished.replace(path)
    except OSError as error:
        raise Refusal("invalid_request", f"Cannot write {path}: {error.strerror}.") from error


def _download(url: str, path: Path) -> bytes:
    import httpx  # slow to import, and the server never needs it

    advice = f"Fetch {YUNET_FILE} some other way and save it as {path}."
    weights = b""
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=30) as reply:
            if not reply.is_success:
                raise Refusal("invalid_request", f"{url} answered {reply.status_code}. {advice}")
            for chunk in reply.iter_bytes():
                weights += chunk
                if len(weights) > _MAX_BYTES:
                    break
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Refusal("invalid_request", f"Cannot download {url}: {error}. {advice}") from error
    if not _is_yunet(weights):
        raise Refusal("invalid_request", f"What {url} sent has the wrong checksum. {advice}")
    return weights


def _is_yunet(weights: bytes) -> bool:
    return hashlib.sha256(weights).hexdigest() == YUNET_SHA256
