import pytest

from harness.models import sface_folder


@pytest.fixture(scope="session")
def model_dir(tmp_path_factory):
    return sface_folder(tmp_path_factory.mktemp("models"))
