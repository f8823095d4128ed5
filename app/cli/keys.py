"""`lbph keys`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.terminal import announced_database, checked_source, printable, progress_shown, say
from app.schemas.common import Role
from app.settings import load_settings

if TYPE_CHECKING:
    from app.storage.database import Database

keys = typer.Typer(no_args_is_help=True, help="API keys. Once one exists, every data route needs one.")


@contextmanager
def _database(read_only: bool = False) -> Iterator["Database"]:
    from app.storage.migrate import migrate, open_unmigrated

    with closing(announced_database(load_settings())) as database:
        with progress_shown("Opening the database"):
            (open_unmigrated if read_only else migrate)(database)
        yield database


@keys.command()
def create(
    role: Annotated[
        Role,
        typer.Option(help="match asks; enroll also enrols; report reads history; monitor reads /metrics."),
    ],
    collection: Annotated[str | None, typer.Option(help="The only collection that it may use.")] = None,
    name: Annotated[
        str | None, typer.Option(callback=checked_source, help="Its events' default source, such as a door.")
    ] = None,
) -> None:
    """Print a new key. Only its hash is stored, so it cannot be shown again."""
    from app.services.api_keys import create_key

    with _database() as database:
        print(create_key(database, role, collection, name))


@keys.command("list")
def list_() -> None:
    """Show each key's id, role, collection and name."""
    from app.storage.keys import every

    with _database(read_only=True) as database:
        rows = database.read(every)
    width = max([len("COLLECTION"), *(len(row.collection or "") for row in rows)]) + 2
    print(f"{'ID':14}{'ROLE':9}{'CREATED':12}{'STATE':9}{'COLLECTION':{width}}NAME")
    for row in rows:
        state = "revoked" if row.revoked_at else "active"
        scope = f"{row.collection or '(all)':{width}}{printable(row.name or '')}".rstrip()
        print(f"{row.key_id:14}{row.role:9}{row.created_at:%Y-%m-%d}  {state:9}{scope}")


@keys.command()
def revoke(key: Annotated[str, typer.Argument(help="The key, or its id from `lbph keys list`.")]) -> None:
    """Refuse a key from now on, on every server."""
    from app.services.api_keys import revoke_key

    with _database() as database:
        say(f"Revoked {revoke_key(database, key)}.")
