"""`lbph export`."""

import signal
from pathlib import Path
from typing import Annotated, Literal

import typer

from app.cli.terminal import checked_collection, opened_service, printable, progress_shown
from app.errors import Refusal
from app.schemas.common import DEFAULT_COLLECTION


def export(
    file: Annotated[Path, typer.Argument(help="The file to write. It holds faces, so keep it safe.")],
    collection: Annotated[
        str | None, typer.Option(callback=checked_collection, help="Default: all of them.")
    ] = None,
    file_format: Annotated[
        Literal["lbph", "opencv"],
        typer.Option("--format", help="opencv: one classic collection, as a model."),
    ] = "lbph",
) -> None:
    """Write a backup that `lbph import` restores on SQLite or PostgreSQL. The server may keep running."""
    from app.transfer.backup import exporting
    from app.transfer.backup.records import write_records
    from app.transfer.opencv.conversion import export_model

    if file_format == "lbph" and file.suffix.lower() in (".yml", ".yaml", ".xml"):
        raise Refusal("invalid_request", "That names an OpenCV model. Add --format opencv, or rename it.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the unfinished file is removed
    # From the wrong folder, a new and empty database would otherwise replace the last backup.
    with opened_service(read_only=True) as service, progress_shown("Exporting"):
        if file_format == "opencv":
            written = exporting.export(service, file, collection or DEFAULT_COLLECTION, export_model)
        else:
            written = exporting.export(service, file, collection, write_records)
    print(printable(f"Wrote {written['person']} people and {written['sample']} samples to {file}."))
    if written["event"]:
        print(f"It also holds {written['event']} events.")
