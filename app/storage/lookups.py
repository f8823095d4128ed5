"""The few small queries that every request makes, run straight on the driver.

For a lookup by key, SQLAlchemy's own work takes several times as long as the database's. So it only writes
the SQL and says how to read each column, once.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, exc


class _Compiled(NamedTuple):
    text: str
    constants: dict[str, Any]
    order: list[str] | None  # of the values, if the driver takes them by position


class Lookup:
    """A SELECT whose parameters are plain numbers, text or bytes. `database.look_up` runs it."""

    def __init__(self, statement: Select[Any]) -> None:
        self.statement = statement
        # Both are by the name of the dialect.
        self._compiled: dict[str, _Compiled] = {}
        self._readers: dict[str, list[Callable[[Any], Any] | None]] = {}

    def rows(self, connection: Connection, values: dict[str, Any]) -> Sequence[Sequence[Any]]:
        """Return what `connection.execute(statement, values).all()` would, or raise what it would."""
        if connection.dispatch.before_cursor_execute:  # whoever listens must see the statement
            return connection.execute(self.statement, values).all()
        dialect = connection.dialect
        if dialect.name not in self._compiled:
            compiled = self.statement.compile(dialect=dialect)
            self._compiled[dialect.name] = _Compiled(str(compiled), compiled.params, compiled.positiontup)
        text, constants, order = self._compiled[dialect.name]
        given = constants | values
        driver: Any = connection.connection.dbapi_connection
        try:
            cursor = driver.execute(text, [given[name] for name in order] if order is not None else given)
            rows = cursor.fetchall()
        except dialect.loaded_dbapi.Error as error:
            if is_lost := dialect.is_disconnect(error, driver, None):
                connection.invalidate()
                connection.engine.dispose()  # the pool's other connections are probably lost too
            raise exc.DBAPIError.instance(
                text, None, error, dialect.loaded_dbapi.Error, connection_invalidated=is_lost
            ) from error
        if dialect.name not in self._readers:
            self._readers[dialect.name] = [
                column.type.dialect_impl(dialect).result_processor(dialect, described[1])
                for column, described in zip(self.statement.selected_columns, cursor.description, strict=True)
            ]
        readers = self._readers[dialect.name]
        return [
            [read(value) if read else value for read, value in zip(readers, row, strict=True)] for row in rows
        ]
