"""A fresh database of either kind."""

import os
from contextlib import contextmanager
from uuid import uuid4

import psycopg

from harness.data import missing


def postgres_server():
    return os.environ.get("TEST_POSTGRES_URL") or missing("needs PostgreSQL: set TEST_POSTGRES_URL")


@contextmanager
def fresh_database(kind, folder, server=None):
    if kind == "sqlite":
        yield f"sqlite:///{folder / f'{uuid4().hex}.db'}"
        return
    server, name = server or postgres_server(), f"lbph_test_{uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    try:
        yield f"{server.rpartition('/')[0]}/{name}"
    finally:
        with psycopg.connect(server, autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
