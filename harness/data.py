"""The face sets beside the checkout, which may be absent."""

import os
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"


def missing(reason):
    """Skip the running test, except in CI, where everything must be present."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def shared(name):
    path = DATA / name
    if not path.exists():
        missing(f"needs ../shared/data/{name}")
    return path


def photos_by_person(name):
    """Sorted paths for each person of a set, by folder name."""
    return {person: list(paths) for person, paths in _listing(name)}


@cache
def _listing(name):
    return [(folder.name, sorted(folder.iterdir())) for folder in sorted(shared(name).iterdir())]
