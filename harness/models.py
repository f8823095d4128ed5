"""The optional models, for tests and benchmarks."""

from importlib.util import find_spec

from app.host.model_files import SFACE
from harness.data import missing, shared


def sface_folder(parent):
    """Return a folder that holds SFace alone, so that Haar still finds the faces."""
    if not find_spec("onnxruntime"):
        missing("needs the extra `neural`")
    folder = parent / "sface"
    if not folder.exists():
        folder.mkdir()
        (folder / SFACE.file).symlink_to(shared(f"models/{SFACE.file}"))
    return folder
