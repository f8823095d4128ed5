"""Compiled kernels on disk are reused, but never when stale or damaged."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from harness.data import ROOT

KERNEL = "from app.kernels.jit import kernel\n{}\n@kernel()\ndef {}():\n    return {}\n"


def run():
    """Return the outer kernel's result in a new process, and whether it came from the cache."""
    script = "from app.area.outer import outer; print(outer(), len(outer.stats.cache_hits))"
    env = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    result, hits = subprocess.check_output([sys.executable, "-B", "-c", script], env=env).split()
    return int(result), bool(int(hits))


def test_the_cache_follows_other_files_and_survives_empty_ones():
    shutil.copytree(ROOT / "app/kernels", "app/kernels", ignore=shutil.ignore_patterns("__pycache__"))
    Path("app/__init__.py").touch()
    (area := Path("app/area")).mkdir()
    (area / "constants.py").write_text("VALUE = 1")
    (area / "inner.py").write_text(
        KERNEL.format("from app.area import constants", "inner", "constants.VALUE")
    )
    (area / "outer.py").write_text(KERNEL.format("from app.area.inner import inner", "outer", "inner()"))
    assert run() == (1, False)

    # This is two files away from the outer kernel, and holds no kernel itself.
    (area / "constants.py").write_text("VALUE = 2")
    assert run() == (2, False)

    for file in [*Path("app").rglob("outer*.nbi"), *Path("app").rglob("inner*.nbc")]:
        file.write_bytes(b"")
    assert [run(), run()] == [(2, False), (2, True)]
