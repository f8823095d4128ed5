"""Bringing a database up to this release's schema, safely beside others doing the same."""

from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Column, DefaultClause, cast, exc, inspect, literal, null, select

from app.errors import Refusal
from app.storage import postgres, sqlite
from app.storage.database import Database, Transaction
from app.storage.tables import schema

_PACKAGE = Path(__file__).resolve().parents[1]
# The scripts lie inside the package in a wheel, and beside it in a checkout.
_SCRIPTS = _PACKAGE / "migrations" if (_PACKAGE / "migrations").is_dir() else _PACKAGE.parent / "migrations"
_VERSIONS = [script.revision for script in ScriptDirectory(_SCRIPTS).walk_revisions()]
_HEAD = _VERSIONS[0]
_ADVISORY_LOCK = int.from_bytes(b"lbph")


def migrate(database: Database) -> str:
    """Create the database or bring it up to date, and return its schema version."""
    if database.is_sqlite and not database.in_memory:
        sqlite.create_file(Path(str(database.url.database)))
    with database.connect() as connection:
        if _known_version(connection) == _HEAD:
            return _HEAD
        if database.is_sqlite:
            connection.exec_driver_sql("PRAGMA foreign_keys = OFF")  # or rebuilding a table would cascade
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            postgres.lift_deadline(connection)  # a migration, ours or another server's, may take long
            connection.exec_driver_sql(f"BEGIN; SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})")
        _known_version(connection)
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(_SCRIPTS).replace("%", "%%"))
        try:
            command.upgrade(config, _HEAD)
        except (exc.ProgrammingError, exc.OperationalError) as error:  # such as another program's tables
            raise Refusal("database_unavailable", "The database cannot be migrated.") from error
        connection.exec_driver_sql("COMMIT")
    database.close()  # drops the connection that has foreign keys off
    return _HEAD


def open_unmigrated(database: Database) -> None:
    """Prepare to read a database without writing to it, since an older release may still be serving it.

    Migrations only add, so each query is shown the older tables with the additions at their defaults.
    """
    absent = Refusal("not_found", "There is no such database. Check the folder and LBPH_DATABASE_URL.")
    if database.is_sqlite and not Path(str(database.url.database)).exists():
        raise absent
    with database.connect() as connection:
        version = _known_version(connection)
        if version is None:
            raise absent
        stored = inspect(connection).get_multi_columns() if version != _HEAD else {}
        stand_ins = [
            _stand_in(connection, table, added)
            for (_, table), columns in stored.items()
            if table in schema.tables
            and (added := set(schema.tables[table].c.keys()) - {column["name"] for column in columns})
        ]
    if stand_ins:
        database.read_through(f"WITH {', '.join(stand_ins)}")


def _stand_in(connection: Transaction, table: str, added: set[str]) -> str:
    """Return a common table expression that gives the table the columns that it lacks."""
    defaults = select(*(_default_of(schema.tables[table].c[name]) for name in added))
    query = defaults.compile(connection, compile_kwargs={"literal_binds": True})
    # SQLite would take the bare name for the expression's own.
    source = f"main.{table}" if connection.dialect.name == "sqlite" else table
    return f"{table} AS NOT MATERIALIZED ({query}, * FROM {source})"


def _default_of(column: Column[Any]) -> Any:
    default = column.server_default.arg if isinstance(column.server_default, DefaultClause) else null()
    return cast(literal(default) if isinstance(default, str) else default, column.type).label(column.name)


def _known_version(connection: Transaction) -> str | None:
    version = MigrationContext.configure(connection).get_current_revision()
    if version is not None and version not in _VERSIONS:
        raise Refusal(
            "invalid_request",
            f"The database has schema version {version}, from a newer release or another program; this "
            f"release knows up to {_HEAD}. Upgrade it, or use another database.",
        )
    return version
