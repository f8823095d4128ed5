"""`lbph import` and `lbph export`."""

import signal
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from pydantic import TypeAdapter, ValidationError

from app.cli.terminal import opened_service, printable, say
from app.errors import Refusal
from app.schemas.collections import CollectionChange
from app.schemas.common import DEFAULT_COLLECTION, NAME_RULE, CollectionName

if TYPE_CHECKING:
    from rich.progress import Progress

    from app.services.service import Service


def _checked_name(name: str | None) -> str | None:
    try:
        return name if name is None else TypeAdapter(CollectionName).validate_python(name)
    except ValidationError:
        raise typer.BadParameter(NAME_RULE) from None


def _progress() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    return Progress(console=Console(stderr=True, soft_wrap=True))


def import_(
    path: Annotated[
        Path, typer.Argument(exists=True, help="A folder of photos, an export or an OpenCV model.")
    ],
    collection: Annotated[
        str | None, typer.Option(callback=_checked_name, help="Where to put it; made if need be.")
    ] = None,
    cropped: Annotated[bool, typer.Option("--cropped", help="The photos are face crops already.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Skip the quality and identity checks.")] = False,
    pattern: Annotated[
        str | None, typer.Option(help="A regular expression whose group finds the id in a photo's path.")
    ] = None,
) -> None:
    """Enrol a folder of photos, or load an export or an OpenCV model. It is safe to run again."""
    if not path.is_dir() and (cropped or force or pattern):
        raise Refusal("invalid_request", "--cropped, --force and --pattern apply only to a folder of photos.")
    with opened_service() as service:
        if path.is_dir():
            _import_folder(service, path, collection or DEFAULT_COLLECTION, cropped, force, pattern)
        else:
            added = _import_file(service, path, collection)
            print(
                f"Added {added['person']} people and {added['sample']} samples; "
                f"{added['present']} already present."
            )


def _import_folder(
    service: "Service", folder: Path, name: str, cropped: bool, force: bool, pattern: str | None
) -> None:
    from app.services.collections import ensure_collection
    from app.transfer.folder_import import FolderImport
    from app.transfer.folders import compile_pattern

    job = FolderImport(service, folder, compile_pattern(pattern) if pattern else None)
    if not len(job):
        raise Refusal("invalid_request", f"There are no photos in {folder}.")
    if ensure_collection(service.database, name, CollectionChange()):
        say(f"Made the collection {name}.")
    say(f"Files: {len(job)}. People: {job.people_count}.")
    counts: Counter[str] = Counter()
    with _progress() as progress:
        for path, status, reason in progress.track(
            job.run(name, not cropped, force), len(job), description="Importing"
        ):
            counts[status] += 1
            if reason:
                print(printable(f"Skipped {path.relative_to(folder)}: {reason.code}: {reason.detail}"))
    print(
        f"Stored {counts['stored']} photos; {counts['present']} already present; {counts['skipped']} skipped."
    )
    if counts["skipped"]:
        say("For this command, detect=false is --cropped and force is --force.")
    if counts["skipped"] == len(job):
        raise typer.Exit(1)


def _import_file(service: "Service", path: Path, name: str | None) -> Counter[str]:
    from app.transfer.export_format import is_export
    from app.transfer.opencv_file import read_model
    from app.transfer.opencv_transfer import import_model
    from app.transfer.restoring import restore_export

    with path.open("rb") as file:
        if is_export(file):
            with _progress() as progress:
                return restore_export(
                    service, progress.wrap_file(file, path.stat().st_size, description="Restoring"), name
                )
    try:
        model = read_model(path)
    except Refusal as refusal:
        raise Refusal(
            refusal.code, f"This is not an export (unpack a compressed one first). {refusal.detail}"
        ) from None
    added = import_model(service, model, name or DEFAULT_COLLECTION)
    own = "no threshold" if model.threshold is None else f"the threshold {model.threshold:g}"
    print(f"The file has {own}. That is not imported: a new collection's threshold is automatic.")
    print("Send crops cut and sized as the model's were, with detect=false.")
    return added


def export(
    file: Annotated[Path, typer.Argument(help="The file to write. It holds faces, so keep it safe.")],
    collection: Annotated[
        str | None, typer.Option(callback=_checked_name, help="Default: all of them.")
    ] = None,
    file_format: Annotated[
        Literal["lbph", "opencv"],
        typer.Option("--format", help="opencv: one classic collection, as a model."),
    ] = "lbph",
) -> None:
    """Write a backup that `lbph import` restores on SQLite or PostgreSQL. The server may keep running."""
    from app.transfer import exporting
    from app.transfer.opencv_transfer import export_model

    if file_format == "lbph" and file.suffix.lower() in (".yml", ".yaml", ".xml"):
        raise Refusal(
            "invalid_request", "That is a name for an OpenCV model. Add --format opencv, or rename it."
        )
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the unfinished file is removed
    # From the wrong folder, a new and empty database would otherwise replace the last backup.
    with opened_service(read_only=True) as service:
        if file_format == "opencv":
            written = export_model(service, file, collection or DEFAULT_COLLECTION)
        else:
            written = exporting.export(service, file, collection)
    print(printable(f"Wrote {written['person']} people and {written['sample']} samples to {file}."))
