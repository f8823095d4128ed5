"""`lbph import`."""

from collections import Counter
from io import BufferedReader
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli.terminal import checked_collection, opened_service, printable, progress_shown, say
from app.errors import Refusal
from app.schemas.collections import CollectionChange
from app.schemas.common import DEFAULT_COLLECTION
from app.schemas.people import PersonChange

if TYPE_CHECKING:
    from app.services.service import Service
    from app.transfer.backup.restoring import Restored
    from app.transfer.photos.importing import FolderImport
    from app.transfer.photos.listing import Listing
    from app.transfer.photos.roster import RosterOptions

# Among many folders, one person's very unlike photos may be taken for a crowd. More is a wrong layout.
_MIXED_SHARE_THAT_FAILS = 0.1
_READ_BYTES = 2**18  # several lines of an export
_SAMPLE_NOTES = {
    "damaged": "are damaged, and were passed over.",
    "left out": "were left out, since their people have been renamed, merged or suspended.",
    "suspended": "show the face of somebody suspended, so the people that they belong to are suspended too.",
}


def _roster_option(help_text: str, *names: str, **options: Any) -> Any:
    return typer.Option(*names, help=help_text, rich_help_panel="Roster", **options)


def import_(
    path: Annotated[
        Path, typer.Argument(exists=True, help="A folder of photos, an export or an OpenCV model.")
    ],
    collection: Annotated[
        str | None, typer.Option(callback=checked_collection, help="Where to put it; made if need be.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show who would be enrolled from what, and write nothing.")
    ] = False,
    cropped: Annotated[bool, typer.Option("--cropped", help="The photos are face crops already.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Skip the quality and identity checks.")] = False,
    pattern: Annotated[
        str | None, typer.Option(help="A regular expression whose group finds the id in a photo's path.")
    ] = None,
    roster: Annotated[
        Path | None, _roster_option("A CSV or xlsx file with a row a person.", exists=True, dir_okay=False)
    ] = None,
    id_column: Annotated[str | None, _roster_option("The heading of the ids, if not a usual one.")] = None,
    photo_column: Annotated[
        str | None, _roster_option("The heading of the photos' names. With none, photos are named by id.")
    ] = None,
    sheet: Annotated[str | None, _roster_option("The workbook's sheet, if several list people.")] = None,
    encoding: Annotated[str | None, _roster_option("A CSV file's encoding, such as cp1252.")] = None,
    suspend_missing: Annotated[
        bool, _roster_option("Suspend whoever has no row.", "--suspend-missing")
    ] = False,
) -> None:
    """Enrol a folder of photos, or load an export or an OpenCV model. It is safe to run again."""
    from app.services.api_keys import COMMAND
    from app.services.collections import ensure_collection
    from app.services.people import change_person
    from app.transfer.photos.importing import FolderImport
    from app.transfer.photos.roster import RosterOptions

    about_roster = RosterOptions(id_column, photo_column, sheet, encoding)
    if (any(about_roster) or suspend_missing) and not roster:
        detail = "--id-column, --photo-column, --sheet, --encoding and --suspend-missing need --roster."
        raise Refusal("invalid_request", detail)
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".xls") and not path.is_dir():
        raise Refusal("invalid_request", f"A roster goes with its photos: lbph import PHOTOS --roster {path}")
    if not path.is_dir() and (cropped or force or pattern or roster):
        detail = "--cropped, --force, --pattern and --roster apply only to a folder of photos."
        raise Refusal("invalid_request", detail)
    listing = _listing(path, pattern, roster, about_roster) if path.is_dir() else None
    if suspend_missing and listing and listing.has_unread_rows:
        raise Refusal("invalid_request", "--suspend-missing needs every row to be usable.")
    if dry_run:
        say("This is a dry run: nothing is written.")
    with opened_service(dry_run=dry_run) as service:
        if listing is None:
            return _import_file(service, path, collection, dry_run)
        name = collection or DEFAULT_COLLECTION
        if ensure_collection(service, name, CollectionChange()):
            say(f"{'Would make' if dry_run else 'Made'} the collection {name}.")
        job = FolderImport(service, listing, name, not cropped, force)
        has_failed = _import_photos(job, listing, dry_run)
        for missing in (False, True) if suspend_missing else (False,):
            if ids := job.leavers(missing):
                why = "with no row" if missing else "whose rows are not active"
                print(f"{'Would suspend' if dry_run else 'Suspending'} {len(ids)} people {why}.", flush=True)
            for person_id in ids:
                change_person(service, COMMAND, name, person_id, PersonChange(active=False))
        service.database.scrub_if_due()  # a running server does not know what this process has replaced
    raise typer.Exit(1 if has_failed else 0)


def _listing(
    folder: Path, pattern: str | None, roster_file: Path | None, options: "RosterOptions"
) -> "Listing":
    from app.transfer.photos.folders import compile_pattern
    from app.transfer.photos.listing import list_by_paths, list_by_roster
    from app.transfer.photos.roster import read_roster

    compiled = compile_pattern(pattern) if pattern else None
    with progress_shown("Listing"):
        roster = read_roster(roster_file, options) if roster_file else None
        listing = list_by_roster(folder, compiled, roster) if roster else list_by_paths(folder, compiled)
    if not listing.file_count:
        raise Refusal("invalid_request", f"There are no photos in {folder}.")
    if roster:
        say(roster.account)
    for number, problem in listing.row_problems:
        print(printable(f"Row {number}: {problem}"))
    return listing


def _import_photos(job: "FolderImport", listing: "Listing", dry_run: bool) -> bool:
    """Run the import and report on it. Tell whether the command has failed."""
    from app.transfer.photos.folders import WHOLE_NAME_PATTERN

    say(f"Files: {listing.file_count}. People: {len(listing.people)}.")
    counts: Counter[str] = Counter()
    with progress_shown() as progress:
        task = progress.add_task("Importing", total=listing.file_count)
        for path, person_id, status, reason in job.run():
            progress.advance(task)
            counts[status] += 1
            relative = path.relative_to(listing.folder)
            if reason:
                print(printable(f"Skipped {relative}: {reason.code}: {reason.detail}"))
            elif dry_run and status == "stored":
                metadata = listing.people[person_id].metadata if person_id in listing.people else {}
                cells = "".join(f"; {key}: {cell}" for key, cell in metadata.items() if cell)
                print(printable(f"Would enrol '{person_id}' from {relative}{cells}"))
    for listed_id, person_id in job.renamed.items():
        print(printable(f"The photos of '{listed_id}' are enrolled as '{person_id}', who keeps that id."))
    for listed_id, fault in job.failed.items():
        print(printable(f"Nothing is stored or changed for '{listed_id}': {fault.detail}"))
    if job.updated:
        print(f"{'Would update' if dry_run else 'Updated'} the metadata of {job.updated} people.")
    if job.restored:
        print(f"{'Would restore' if dry_run else 'Restored'} {job.restored} people who were suspended.")
    stored = f"{'Would store' if dry_run else 'Stored'} {counts['stored']} photos"
    print(f"{stored}; {counts['present']} already present; {counts['skipped']} skipped.")
    if job.mixed:
        say(
            f"If each file is named after its person, as Ops/1005.jpg is, add "
            f"--pattern '{WHOLE_NAME_PATTERN}' or --roster FILE. "
            "Only if each of those folders does show one person, add --force."
        )
    elif counts["skipped"] > len(listing.unused):
        say("For this command, detect=false is --cropped and force is --force.")
    mixed = sum(len(listing.people[listed_id].photos) for listed_id in job.mixed)
    wrong_layout = mixed >= _MIXED_SHARE_THAT_FAILS * listing.file_count
    refused_rows = listing.faulty or listing.has_unread_rows
    return bool(job.failed or refused_rows or wrong_layout or counts["skipped"] == listing.file_count)


def _import_file(service: "Service", path: Path, name: str | None, dry_run: bool) -> None:
    added, enrolled = _load(service, path, name)
    for (collection, person_id), count in enrolled.items() if dry_run else ():
        source = f"{count} samples of {path.name}"
        print(printable(f"Would enrol '{person_id}' in the collection {collection} from {source}"))
    stored = f"{added['person']} people and {added['sample'] + added['suspended']} samples"
    print(f"{'Would add' if dry_run else 'Added'} {stored}; {added['present']} already present.")
    for outcome, note in _SAMPLE_NOTES.items():
        if added[outcome]:
            print(f"{added[outcome]} samples {note}")
    if added["event"]:
        # A dry run's copy of the database leaves the history out, as that may be vast.
        summary = "Would add {} events, less those already present." if dry_run else "Added {} events."
        print(summary.format(added["event"]))
    if added["expired event"]:
        print(f"{added['expired event']} events were left out, as the collection's history_days demands.")


def _load(service: "Service", path: Path, name: str | None) -> "Restored":
    from app.transfer.backup.records import FORMAT
    from app.transfer.backup.restoring import restore_export
    from app.transfer.opencv.conversion import import_model
    from app.transfer.opencv.model_file import read_model_in_subprocess

    with BufferedReader(path.open("rb", buffering=0), _READ_BYTES) as file:
        if FORMAT.encode() in file.peek()[:64]:
            with progress_shown() as progress:
                tracked = progress.wrap_file(file, path.stat().st_size, description="Restoring")
                return restore_export(service, tracked, name)
    with progress_shown("Importing the model"):
        try:
            model = read_model_in_subprocess(path)
        except Refusal as refusal:
            detail = f"This is not an export (unpack a compressed one first). {refusal.detail}"
            raise Refusal(refusal.code, detail) from None
        added = import_model(service, model, name or DEFAULT_COLLECTION)
    own = "no threshold" if model.threshold is None else f"the threshold {model.threshold:g}"
    print(f"The file has {own}. That is not imported: a new collection's threshold is automatic.")
    print("Send whole photos, or crops cut and sized as the model's were with detect=false.")
    print("If you still have the dataset/ photos, importing those into a new collection works better.")
    return added
