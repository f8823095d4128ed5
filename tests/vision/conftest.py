import pytest

from app.vision.finding.finder import FaceFinder
from harness.data import shared


@pytest.fixture(scope="session")
def haar():
    return FaceFinder(None)


@pytest.fixture(scope="session")
def yunet():
    return FaceFinder(shared("models"))


@pytest.fixture(params=["haar", "yunet"])
def finder(request):
    return request.getfixturevalue(request.param)
