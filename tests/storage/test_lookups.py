"""Lookups go straight to the driver, and must give what SQLAlchemy would."""

from contextlib import closing

import pytest
from sqlalchemy import bindparam, column, exc, select, table

from app.services.lifecycle.startup import open_service
from app.settings import Settings
from app.storage.database import Database
from app.storage.lookups import lookup
from app.storage.tables import collections


@pytest.fixture
def database(database_url):
    with closing(Database(database_url)) as database:
        open_service(Settings(database_url=database_url), database)
        yield database


def test_every_type_of_column_is_read_as_usual(database):
    statement = select(collections, collections.c.key > 0).where(collections.c.name == bindparam("name"))
    with database.connect() as tx:
        [expected] = tx.execute(statement, {"name": "default"})
        [row] = lookup(statement)(tx, name="default")
        assert [(type(value), value) for value in row] == [(type(value), value) for value in expected]
        assert lookup(statement)(tx, name="other") == []


def test_a_failed_lookup_raises_as_usual_and_its_write_is_undone(database):
    with pytest.raises(exc.DBAPIError), database.write() as tx:
        tx.execute(collections.delete())
        lookup(select(column("a")).select_from(table("absent")))(tx)
    with database.connect() as tx:
        assert len(lookup(select(collections.c.key))(tx)) == 1
