"""Databases and exports as earlier releases left them."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.data import DATA, shared
from harness.databases import fresh_database
from harness.releases import RELEASES, unpacked
from harness.servers import environment


@pytest.fixture(scope="session", params=RELEASES)
def _filled(request, tmp_path_factory):
    shared("caltech"), shared("orl")
    folder, code = tmp_path_factory.mktemp("released"), unpacked(RELEASES[request.param])
    kinds = ["sqlite", "postgresql"] if os.environ.get("TEST_POSTGRES_URL") else ["sqlite"]
    with ExitStack() as databases:
        urls = {kind: databases.enter_context(fresh_database(kind, folder)) for kind in kinds}
        done = subprocess.run(
            [sys.executable, Path(__file__).with_name("fill.py"), DATA, *map("=".join, urls.items())],
            cwd=folder,
            env=environment({}) | {"PYTHONPATH": str(code)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr[-3000:]
        yield folder, urls


@pytest.fixture(params=["sqlite", "postgresql"])
def released(request, _filled, tmp_path):
    """The test's own copy of a filled database: its `url`, its `export`, its `keys` and its `collections`.

    fill.py says what is in them.
    """
    (folder, urls), kind = _filled, request.param
    with fresh_database(kind, tmp_path, copy_of=urls.get(kind)) as url:
        notes = json.loads((folder / f"{kind}.json").read_text())
        yield SimpleNamespace(url=url, export=folder / f"{kind}.lbph", **notes)
