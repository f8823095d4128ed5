"""A PostgreSQL cluster and a PgBouncer that belong to one test, which may therefore break them."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

from harness.data import ROOT, missing
from harness.servers import free_port


class Postgres:
    """A cluster of its own, which can be stopped, started and frozen."""

    def __init__(self, folder):
        if not Path("/usr/lib/postgresql").is_dir():
            missing("needs Debian's postgresql")
        self._folder, self._port = folder, free_port()
        self.url = f"postgresql://lbph@127.0.0.1:{self._port}/postgres"

    def start(self):
        self._run("start", check=True)

    def stop(self):
        self._run("stop", check=False)

    @contextmanager
    def frozen(self):
        """Hold every process of the cluster with SIGSTOP, which leaves its sockets open."""
        postmaster = int(Path(self._folder, "data", "postmaster.pid").read_text().split()[0])
        os.kill(postmaster, signal.SIGSTOP)
        children = []
        try:
            for stat in Path("/proc").glob("[0-9]*/stat"):
                with suppress(OSError):
                    if int(stat.read_text().rpartition(")")[2].split()[1]) == postmaster:
                        children.append(int(stat.parent.name))
                        os.kill(children[-1], signal.SIGSTOP)
            yield
        finally:
            for process in (*children, postmaster):
                with suppress(ProcessLookupError):
                    os.kill(process, signal.SIGCONT)

    @contextmanager
    def frozen_backends(self):
        """Hold only the processes behind the connections that are open now. New ones work."""
        with psycopg.connect(self.url, autocommit=True) as connection:
            backends = connection.execute(
                "SELECT pid FROM pg_stat_activity "
                "WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
            ).fetchall()
        assert backends
        try:
            for (backend,) in backends:
                os.kill(backend, signal.SIGSTOP)
            yield
        finally:
            for (backend,) in backends:
                with suppress(ProcessLookupError):
                    os.kill(backend, signal.SIGCONT)

    def _run(self, action, check):
        subprocess.run(
            ["bash", ROOT / ".ci" / "postgres", action, self._folder, str(self._port)], check=check
        )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


@contextmanager
def pgbouncer(database_url, folder):
    """Yield the URL of the same database behind PgBouncer in transaction mode."""
    program = shutil.which("pgbouncer") or missing("needs pgbouncer")
    target, port = urlsplit(database_url), free_port()
    password = f"password={target.password}" if target.password else ""
    settings = Path(folder, "pgbouncer.ini")
    settings.write_text(
        "[databases]\n"
        f"* = host={target.hostname} port={target.port or 5432} user={target.username} {password}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
    )
    as_owner = ["--user", "postgres"] if os.getuid() == 0 else []  # PgBouncer refuses to run as root
    with subprocess.Popen([program, "--quiet", *as_owner, settings]) as process:
        try:
            while process.poll() is None:
                with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.02)
            yield f"postgresql://{target.username}@127.0.0.1:{port}{target.path}"
        finally:
            process.kill()
