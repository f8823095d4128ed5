"""The `lbph` command. Each command imports what it needs, so that `--help` answers at once."""

import logging
import os
from typing import Annotated

import typer

from app import __version__
from app.cli import keys, serve
from app.cli.evaluate import evaluate
from app.cli.exporting import export
from app.cli.importing import import_
from app.cli.models import models
from app.cli.rebuild import rebuild
from app.cli.terminal import TerminalHandler, opened_service, say
from app.cli.watch import watch
from app.errors import Refusal

# A traceback with locals would show faces and passwords.
cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@cli.callback(invoke_without_command=True)
def lbph(version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False) -> None:
    """Face identification on Local Binary Pattern Histograms. Settings are LBPH_* variables, or .env."""
    if version:
        print(f"lbph-service {__version__}")
        raise typer.Exit


def migrate() -> None:
    """Bring the database and its samples up to this release. The server does this too when it starts."""
    with opened_service():
        say("The database is up to date.")


cli.command()(serve.serve)
cli.command()(watch)
cli.command("import")(import_)
cli.command()(export)
cli.command()(evaluate)
cli.command()(rebuild)
cli.command()(migrate)
cli.add_typer(keys.keys, name="keys")
cli.add_typer(models, name="models")


def main() -> None:
    """Run the command, and end a refusal with one line and the status 1."""
    # Each copy of OpenBLAS would reserve memory for a thread a core, and none of them is used.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.getLogger("app").handlers = [TerminalHandler()]
    logging.getLogger("app").setLevel(logging.INFO)
    try:
        cli(prog_name="lbph")
    except (Refusal, OSError) as error:
        # On the server's own terminal, the driver's reason helps and leaks nothing.
        cause = str(getattr(error.__cause__, "orig", "")).partition("\n")[0]
        say(f"Error: the database says: {cause}" if cause else f"Error: {error}")
        raise SystemExit(1) from None
