"""`lbph import`."""

from io import BufferedReader
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli.terminal import checked_collection, opened_service, printable, progress_shown, say
from app.errors import Refusal
from app.schemas.collections import CollectionChange
from app.schemas.common import DEFAULT_COLLECTION

if TYPE_CHECKING:
    from app.transfer.photos.importing import FolderImport
    from app.transfer.photos.listing import Listing

# Among many folders, one person's very unlike photos may be taken for a crowd. More is a wrong layout.
_MIXED_SHARE_THAT_FAILS = 0.1
_READ_BYTES = 2**18  # several lines of an export
_NOTES = {
    "damaged": "samples are damaged, and were passed over.",
    "left out": "samples were left out, since their people have been renamed, merged or suspended.",
    "suspended": "samples show the face of somebody suspended, so their people are suspended too.",
    "expired event": "events were left out, as the collection's history_days demands.",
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
    from app.services.collections import ensure_collection
    from app.transfer.photos.folders import compile_pattern
    from app.transfer.photos.importing import FolderImport
    from app.transfer.photos.listing import list_by_paths, list_by_roster
    from app.transfer.photos.roster import RosterOptions, read_roster

    about_roster = RosterOptions(id_column, photo_column, sheet, encoding)
    if (any(about_roster) or suspend_missing) and not roster:
        detail = "--id-column, --photo-column, --sheet, --encoding and --suspend-missing need --roster."
        raise Refusal("invalid_request", detail)
    if dry_run:
        say("This is a dry run: nothing is written.")
    if not path.is_dir():
        if cropped or force or pattern or roster or path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".xls"):
            detail = "--cropped, --force, --pattern and rosters go with a folder, as in PHOTOS --roster FILE."
            raise Refusal("invalid_request", detail)
        return _import_file(path, collection, dry_run)
    regex = compile_pattern(pattern) if pattern else None
    with progress_shown("Listing"):
        table = read_roster(roster, about_roster) if roster else None
        listing = list_by_roster(path, regex, table) if table else list_by_paths(path, regex)
    if not listing.file_count:
        raise Refusal("invalid_request", f"There are no photos in {path}.")
    if table:
        say(table.account)
    for number, problem in listing.row_problems:
        print(printable(f"Row {number}: {problem}"))
    if suspend_missing and listing.has_unread_rows:
        raise Refusal("invalid_request", "--suspend-missing needs every row to be usable.")
    with opened_service(dry_run=dry_run) as service:
        name = collection or DEFAULT_COLLECTION
        if ensure_collection(service, name, CollectionChange()):
            say(f"{'Would make' if dry_run else 'Made'} the collection {name}.")
        job = FolderImport(service, listing, name, not cropped, force)
        has_failed = _import_photos(job, listing, suspend_missing, dry_run)
        service.database.scrub_if_due()  # a running server does not know what this process has replaced
    raise typer.Exit(1 if has_failed else 0)


def _import_photos(job: "FolderImport", listing: "Listing", suspend_missing: bool, dry_run: bool) -> bool:
    """Run the import and report on it. Tell whether the command has failed."""
    from app.transfer.photos.folders import WHOLE_NAME_PATTERN

    say(f"Files: {listing.file_count}. People: {len(listing.people)}.")
    _print_skipped(listing.unused)
    stored, skipped = 0, len(listing.unused)
    with progress_shown() as progress:
        task = progress.add_task("Importing", total=listing.file_count - skipped)
        for batch in job.run():
            progress.advance(task, len(batch.paths))
            stored, skipped = stored + len(batch.new), skipped + len(batch.refused)
            _print_skipped(batch.refused)
            for path in batch.new if dry_run else ():
                cells = "".join(f"; {key}: {cell}" for key, cell in batch.row.metadata.items() if cell)
                print(printable(f"Would enrol '{batch.person_id}' from {path}{cells}"))
    for listed_id, person_id in job.renamed.items():
        print(printable(f"The photos of '{listed_id}' are enrolled as '{person_id}', who keeps that id."))
    for listed_id, fault in job.failed.items():
        print(printable(f"Nothing is stored or changed for '{listed_id}': {fault.detail}"))
    if job.updated:
        print(f"{'Would update' if dry_run else 'Updated'} the metadata of {job.updated} people.")
    if job.restored:
        print(f"{'Would restore' if dry_run else 'Restored'} {job.restored} people who were suspended.")
    rest = f"{listing.file_count - stored - skipped} already present; {skipped} skipped."
    print(f"{'Would store' if dry_run else 'Stored'} {stored} photos; {rest}")
    for missing, why in ((False, "whose rows are not active"), (True, "with no row")):
        if (suspend_missing if missing else listing.is_roster) and (count := job.suspend_leavers(missing)):
            print(f"{'Would suspend' if dry_run else 'Suspending'} {count} people {why}.")
    if job.mixed:
        say(
            f"If each file is named after its person, as Ops/1005.jpg is, add "
            f"--pattern '{WHOLE_NAME_PATTERN}' or --roster FILE. "
            "Only if each of those folders does show one person, add --force."
        )
    elif skipped > len(listing.unused):
        say("For this command, detect=false is --cropped and force is --force.")
    mixed = sum(len(listing.people[listed_id].photos) for listed_id in job.mixed)
    wrong_layout = mixed >= _MIXED_SHARE_THAT_FAILS * listing.file_count
    refused_rows = listing.faulty or listing.has_unread_rows
    return bool(job.failed or refused_rows or wrong_layout or skipped == listing.file_count)


def _print_skipped(refused: dict[Path, Refusal]) -> None:
    for path, reason in refused.items():
        print(printable(f"Skipped {path}: {reason.code}: {reason.detail}"))


def _import_file(path: Path, name: str | None, dry_run: bool) -> None:
    """Restore an export or an OpenCV model, and report on it."""
    from app.transfer.backup.records import FORMAT, read_records
    from app.transfer.backup.restoring import restore
    from app.transfer.opencv.conversion import model_records
    from app.transfer.opencv.model_file import read_model_in_subprocess

    with (
        opened_service(dry_run=dry_run) as service,
        BufferedReader(path.open("rb", buffering=0), _READ_BYTES) as file,
        progress_shown() as progress,
    ):
        if FORMAT.encode() in file.peek()[:64]:
            size = path.stat().st_size
            records = read_records(progress.wrap_file(file, size, description="Restoring"), name)
        else:
            progress.add_task("Importing the model", total=None)
            model = read_model_in_subprocess(path)
            records = model_records(model, name or DEFAULT_COLLECTION)
            own = "no threshold" if model.threshold is None else f"the threshold {model.threshold:g}"
            print(f"The file has {own}. That is not imported: a new collection's threshold is automatic.")
            print("Send whole photos, or crops cut and sized as the model's were with detect=false.")
            print("If you still have the dataset/ photos, a new collection of those works better.")
        added, enrolled = restore(service, records)
    for (collection, person_id), count in enrolled.items() if dry_run else ():
        print(printable(f"Would enrol '{person_id}' in the collection {collection} from {count} samples"))
    stored = f"{added['person']} people and {added['sample'] + added['suspended']} samples"
    print(f"{'Would add' if dry_run else 'Added'} {stored}; {added['present']} already present.")
    if added["event"]:
        # A dry run's copy of the database leaves the history out, as that may be vast.
        summary = "Would add {} events, less those already present." if dry_run else "Added {} events."
        print(summary.format(added["event"]))
    for outcome, note in _NOTES.items():
        if added[outcome]:
            print(added[outcome], note)
