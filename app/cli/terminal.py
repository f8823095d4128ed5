"""What the commands share: opening the service, and talking to the person at the terminal."""

import logging
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import typer
from pydantic import HttpUrl, TypeAdapter, ValidationError
from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

from app.schemas.common import CollectionName, Source, describe_errors
from app.settings import Settings, load_settings

if TYPE_CHECKING:
    from app.services.service import Service
    from app.storage.database import Database

_SECONDS_BETWEEN_LINES = 5


def printable(text: object) -> str:
    """Escape the characters that a terminal would obey, and those that its encoding lacks."""
    harmless = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))
    encoding = sys.stdout.encoding or "utf-8"
    return harmless.encode(encoding, errors="backslashreplace").decode(encoding)


def say(text: str) -> None:
    """Print a line on standard error, which keeps standard output for results."""
    print(printable(text), file=sys.stderr, flush=True)


@contextmanager
def progress_shown(description: str | None = None) -> Iterator[Progress]:
    """Show a bar on a terminal, or a line now and then in a log. A `description` starts a first task."""
    console, done = Console(stderr=True, soft_wrap=True), threading.Event()
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    # A report that is sent to a file must go there, and not to the display.
    progress = Progress(*columns, console=console, transient=True, redirect_stdout=Console().is_terminal)
    if description:
        progress.add_task(description, total=None)

    def write_lines() -> None:
        while not console.is_terminal and not done.wait(_SECONDS_BETWEEN_LINES):
            for task in progress.tasks:
                share = f"{task.percentage:.0f}%, " if task.total else ""
                say(f"{task.description}: {share}{task.elapsed:.0f} s")

    # Leaving the pool joins its thread, which matters because the server forks afterwards.
    with ThreadPoolExecutor(1) as pool, progress if console.is_terminal else nullcontext():
        pool.submit(write_lines)
        try:
            yield progress
        finally:
            done.set()


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a function that moves the bar, given how much is done and how much there is."""
    with progress_shown(title) as progress:
        yield lambda done, total: progress.update(progress.task_ids[0], completed=done, total=total)


def checked_as(rule: Any) -> Callable[[str | None], str | None]:
    """Return an option's callback, which holds its value to a rule of pydantic's."""

    def checked(name: str | None) -> str | None:
        try:
            return name if name is None else str(TypeAdapter(rule).validate_python(name))
        except ValidationError as error:
            raise typer.BadParameter(describe_errors(error)) from None

    return checked


checked_collection, checked_source = checked_as(CollectionName), checked_as(Source)
checked_url = checked_as(HttpUrl)


def announced_database(settings: Settings) -> "Database":
    """Open the database in the settings, and tell the user which it is."""
    from app.storage.database import Database

    database = Database(settings.database_url)
    say(f"Database: {database.name}")
    return database


class TerminalHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.name == "app.storage.database":  # an outage ends the command, which then names it
            return
        facts = ", ".join(f"{name} {value}" for name, value in getattr(record, "facts", {}).items())
        label = "Warning: " if record.levelno >= logging.WARNING else ""
        say(label + record.getMessage() + (f" ({facts})" if facts else ""))


@contextmanager
def opened_service(
    read_only: bool = False, dry_run: bool = False, settings: Settings | None = None
) -> Iterator["Service"]:
    """Open the service. With `read_only`, nothing is made, migrated or rebuilt.

    With `dry_run`, all of that and every other write happens to a copy in memory.
    """
    from app.services.lifecycle.startup import open_dry_run, open_service
    from app.services.service import Service
    from app.storage.migrate import open_unmigrated

    settings = settings or load_settings()
    with closing(announced_database(settings)) as database:
        if read_only:
            open_unmigrated(database)
            service = Service(settings, database)
        else:
            with progress_bar("Opening the database") as show:
                service = (open_dry_run if dry_run else open_service)(settings, database, show)
        yield service
