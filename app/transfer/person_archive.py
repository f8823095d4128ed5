"""All that is held on one person, as a zip that is built in memory."""

import io
import zipfile

from pydantic_core import to_json

from app.services.api_keys import Caller
from app.services.people import find_person
from app.services.service import Service
from app.storage import keys, samples
from app.storage.history import reading


def person_archive(service: Service, caller: Caller, name: str, person_id: str) -> bytes:
    """Return a zip of `person.json`, the samples' files and the history. No name in it is users' text."""
    collection = service.with_repeats_saved(name)
    file = io.BytesIO()
    with (
        service.database.snapshot() as tx,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        person = find_person(tx, collection, person_id)
        described = []
        for row in samples.of_person(tx, person.key):
            found = samples.keys_of(tx, collection.key, row.sample_id)
            stored = samples.template(tx, found[0]) if found else None
            files = {
                f"faces/{row.sample_id}.png": stored and stored.face,
                f"templates/{row.sample_id}.histograms": stored and stored.histograms,
                f"templates/{row.sample_id}.vector": stored and stored.vector,
            }
            kept = {member: content for member, content in files.items() if content}
            for member, content in kept.items():
                archive.writestr(member, content)
            described.append(row._asdict() | {"framing": stored and stored.framing, "files": list(kept)})
        record = {field: value for field, value in person._asdict().items() if field != "key"} | {
            "collection": name,
            "collection_options": collection.options,
            "samples": described,
            "failed_verifies": keys.failed_attempts(tx, person.key),
        }
        archive.writestr("person.json", to_json(record, indent=2))
        if collection.history_days:
            # A near miss's crop stays out. It may show a colleague or a stranger, and the zip is handed over.
            theirs = list(reading.stream(tx, collection, person_id))
            archive.writestr("events.json", to_json(theirs, indent=2))
    service.journal.note_read(collection, "export", caller.origin(), person.key)
    return file.getvalue()
