"""Things that a soak run breaks on purpose. They need root."""

import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from harness.data import ROOT
from harness.servers import free_port


@contextmanager
def small_disk(megabytes):
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=755", "tmpfs", folder], check=True
        )
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


class Postgres:
    """A cluster of its own, which can be stopped and started."""

    def __init__(self, folder):
        self._folder, self._port = folder, free_port()
        self.url = f"postgresql://lbph@127.0.0.1:{self._port}/postgres"

    def start(self):
        self._run("start", check=True)

    def stop(self):
        self._run("stop", check=False)

    def _run(self, action, check):
        subprocess.run(
            ["bash", ROOT / ".ci" / "postgres", action, self._folder, str(self._port)], check=check
        )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
