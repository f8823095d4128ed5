"""The lowest version of every dependency that pyproject.toml allows."""

import os
import subprocess
import sys
import tomllib

from packaging.requirements import Requirement

from harness.data import ROOT

SUITES = ["tests/service", "tests/client", "tests/vision", "tests/engine", "tests/neural"]


def at_its_floor(line):
    requirement = Requirement(line)
    [floor] = [bound.version for bound in requirement.specifier if bound.operator == ">="]
    requirement.specifier &= f"=={floor}"
    return str(requirement)


def test_the_suite_passes_on_the_lowest_versions(tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    for_users = [line for name, lines in extras.items() if name not in ("test", "dev") for line in lines]
    lowest = [at_its_floor(line) for line in (*project["dependencies"], *for_users)]
    python = tmp_path / "venv/bin/python"
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", *lowest, *extras["test"]], check=True)
    subprocess.run(
        [python, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", *SUITES],
        cwd=ROOT,
        # Another Numba would overwrite the checkout's compiled kernels.
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")},
        check=True,
    )
