"""A fresh database of either kind."""

import os
import shutil
from contextlib import contextmanager
from uuid import uuid4

import psycopg

from harness.data import missing


def postgres_server():
    return os.environ.get("TEST_POSTGRES_URL") or missing("needs PostgreSQL: set TEST_POSTGRES_URL")


@contextmanager
def fresh_database(kind, folder, server=None, copy_of=None):
    """Yield the URL of an empty database, or of a copy of the idle one at the URL `copy_of`."""
    if kind == "sqlite":
        path = folder / f"{uuid4().hex}.db"
        if copy_of:
            shutil.copy(copy_of.removeprefix("sqlite:///"), path)
        yield f"sqlite:///{path}"
        return
    server, name = server or postgres_server(), f"lbph_test_{uuid4().hex}"
    template = copy_of.rpartition("/")[2] if copy_of else "template1"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    try:
        yield f"{server.rpartition('/')[0]}/{name}"
    finally:
        with psycopg.connect(server, autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
