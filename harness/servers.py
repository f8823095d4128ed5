"""The product as real processes on loopback, for tests, soak runs and benchmarks."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx

from harness.data import ROOT

LBPH = [sys.executable, "-m", "app.cli"]


def environment(settings):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("LBPH_")}
    own = {f"LBPH_{name.upper()}": str(value) for name, value in settings.items()}
    return inherited | own | {"PYTHONPATH": str(ROOT)}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Watcher:
    """`lbph watch`, with its output in files. `with` ends it."""

    def __init__(self, folder, *arguments, **settings):
        own = Path(tempfile.mkdtemp(prefix="watcher-", dir=folder))
        self.stdout, self.log = own / "out", own / "log"
        command, variables = [*LBPH, "watch", *map(str, arguments)], environment(settings)
        with self.stdout.open("w") as stdout, self.log.open("w") as log:
            self.process = subprocess.Popen(command, cwd=folder, env=variables, stdout=stdout, stderr=log)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def arrivals(self):
        return [json.loads(line) for line in self.stdout.read_text().split("\n")[:-1]]


class Server:
    """`lbph serve`, or any `command` that takes --port. It starts at once; `with` waits, then ends it."""

    def __init__(self, folder, *arguments, command=(*LBPH, "serve"), port=None, **settings):
        port = port or free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.stdout, self.log = (Path(folder, f"server-{port}.{kind}") for kind in ("out", "log"))
        with self.stdout.open("w") as stdout, self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, "--port", str(port), *map(str, arguments)],
                cwd=folder,
                env=environment(settings),
                stdout=stdout,
                stderr=log,
                start_new_session=True,
            )
        self.http = self.client()

    def client(self, **options):
        return httpx.Client(base_url=self.url, timeout=120, trust_env=False, verify=False, **options)

    def __enter__(self):
        deadline = time.monotonic() + 300
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if self.http.get("/readyz").status_code == 200:
                    return self
            time.sleep(0.02)
        self.kill()
        raise RuntimeError(f"the server did not start:\n{self.log.read_text()}")

    def __exit__(self, *_):
        self.http.close()
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(40)
        self.kill()

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def workers(self):
        """The ids of the processes that the first one has started."""
        pid = self.process.pid
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]

    def memory_mb(self):
        """What all its processes hold, with shared pages counted once."""
        return sum(self._megabytes("smaps_rollup", "Pss"))

    def allocated_mb(self):
        """The same without mapped files, whose share moves as other programs start and end."""
        return sum(self._megabytes("smaps_rollup", "Pss_Anon"))

    def peak_mb(self):
        """The most that any one of its processes has held."""
        return max(self._megabytes("status", "VmHWM"))

    def _megabytes(self, file, field):
        for pid in (self.process.pid, *self.workers()):
            yield int(Path(f"/proc/{pid}/{file}").read_text().partition(f"\n{field}:")[2].split()[0]) / 1024
