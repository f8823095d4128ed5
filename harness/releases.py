"""The code of earlier releases, taken from the repository's history."""

import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from harness.data import ROOT, missing

RELEASES = {"0.1.0": "b78bfaa", "0.2.0": "c1ce8c1", "0.3.0": "6c75d9c"}


def unpacked(commit):
    """Return a folder with that commit's code. It is kept between runs, and so are its compiled kernels."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "lbph-service-tests", commit)
    if not folder.exists():
        command = ["git", "-C", ROOT, "archive", commit, "app", "migrations"]
        archive = shutil.which("git") and subprocess.run(command, capture_output=True).stdout
        if not archive:
            missing(f"needs git, and the commit {commit} in the repository's history")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            unfinished = Path(scratch, commit)
            unfinished.mkdir()
            subprocess.run(["tar", "-x", "-C", unfinished], input=archive, check=True)
            with suppress(OSError):  # another run was first
                unfinished.rename(folder)
    return folder
