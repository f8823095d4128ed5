"""The lowest version of every dependency that pyproject.toml allows."""

import os
import subprocess
import sys
from functools import partial

from harness.data import ROOT

EXTRAS = ["--extra=heic", "--extra=neural", "--extra=test"]
OPTIONS = ["-q", "--tb=short", "-p", "no:cacheprovider", "-n", "auto", "--dist", "loadgroup"]
SUITES = [
    f"tests/{name}"
    for name in (
        "api",
        "cli",
        "client",
        "lbph",
        "neural",
        "search",
        "services",
        "storage",
        "transfer",
        "vision",
    )
]
# This test takes OpenCV's reading of SFace for its reference, and 4.10 cannot load that file.
LEFT_OUT = "--deselect=tests/neural/test_network.py::test_vectors_are_those_of_opencv"


def test_the_suite_passes_on_the_lowest_versions(tmp_path):
    env = os.environ | {
        "CI": "",  # the tests that need the `dev` extra skip here
        "NUMBA_CACHE_DIR": str(tmp_path / "kernels"),  # another Numba would overwrite the checkout's
        "UV_NATIVE_TLS": "true",
        "VIRTUAL_ENV": str(tmp_path / "venv"),
    }
    run, tools = partial(subprocess.run, cwd=ROOT, env=env, check=True), tmp_path / "venv/bin"
    run([sys.executable, "-m", "venv", tmp_path / "venv"])
    run([tools / "pip", "install", "--quiet", "uv"])  # pip cannot resolve downwards
    lowest = ["--resolution=lowest-direct", "--only-binary=:all:"]
    run([tools / "uv", "pip", "install", *lowest, "--requirement=pyproject.toml", *EXTRAS])
    run([tools / "pytest", *OPTIONS, LEFT_OUT, *SUITES])
