from importlib.util import find_spec

import pytest

from harness.data import missing, shared


@pytest.fixture(scope="session")
def model_dir(tmp_path_factory):
    """A folder that holds SFace alone, as if it had been put there by hand."""
    from app.model_files import SFACE

    if not find_spec("onnxruntime"):
        missing("needs the extra `neural`")
    folder = tmp_path_factory.mktemp("models")
    (folder / SFACE.file).symlink_to(shared(f"models/{SFACE.file}"))
    return folder
