"""What the commands share: opening the service, and talking to the person at the terminal."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from app.errors import Refusal
from app.settings import Settings, load_settings

if TYPE_CHECKING:
    from app.services.service import Service
    from app.storage.database import Database


def printable(text: object) -> str:
    """Escape the characters that a terminal would obey, and those that its encoding lacks."""
    harmless = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))
    encoding = sys.stdout.encoding or "utf-8"
    return harmless.encode(encoding, errors="backslashreplace").decode(encoding)


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def named_database(settings: Settings) -> "Database":
    from app.storage.database import Database

    database = Database(settings.database_url)
    say(f"Database: {database.name}")
    return database


@contextmanager
def opened_service(must_exist: bool = False) -> Iterator["Service"]:
    from app.services.lifecycle.startup import open_service
    from app.storage.migrate import is_set_up

    settings = load_settings()
    with closing(named_database(settings)) as database:
        if must_exist and not is_set_up(database):
            raise Refusal("not_found", "There is no such database. Check the folder and LBPH_DATABASE_URL.")
        yield open_service(settings, database)
