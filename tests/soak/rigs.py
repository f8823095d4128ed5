"""Things that a soak run breaks on purpose. A small disk needs root."""

import random
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from harness.servers import Server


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


def kill_twenty_times(folder, database_url, work_until_killed):
    """Start a server, give it to six clients at once, and kill it at a random moment."""
    rng = random.Random(0)
    for _ in range(20):
        with Server(folder, database_url=database_url) as server, ThreadPoolExecutor(6) as pool:
            clients = [pool.submit(work_until_killed, server) for _ in range(6)]
            time.sleep(rng.uniform(0.3, 1.2))
            server.kill()
            for client in clients:
                client.result()
