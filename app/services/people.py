"""Reading, changing and erasing people and their samples."""

from typing import Any

from app.errors import Refusal
from app.schemas.common import Page, clean_new_person_id, storable_metadata
from app.schemas.people import Merge, PeopleOrder, Person, PersonChange, PersonSummary, Sample
from app.services.api_keys import Caller
from app.services.etags import IfMatch, check_etag, etag_of
from app.services.service import Service
from app.storage import feed, people, samples
from app.storage.collections import CollectionRow
from app.storage.database import Transaction
from app.storage.history import events, reading
from app.storage.people import PersonRow


def no_such_person(collection: str) -> Refusal:
    detail = f"The collection {collection} has nobody with this id. Ids are case-sensitive; enrol it first."
    return Refusal("person_not_found", detail)


def check_new_id(person_id: str) -> None:
    """Refuse an id that a stored person may have, but that nobody may be given."""
    try:
        clean_new_person_id(person_id)
    except ValueError as error:
        raise Refusal("invalid_request", f"person_id: {error}.") from None


def check_metadata(service: Service, metadata: dict[str, Any] | None) -> None:
    """Refuse metadata that nests deeper than the settings allow."""
    limit = service.settings.max_metadata_depth
    level: list[Any] = [metadata or {}]
    for _ in range(limit):
        inner = (value for item in level for value in (item.values() if isinstance(item, dict) else item))
        level = [value for value in inner if isinstance(value, dict | list)]
    if level:
        raise Refusal("invalid_request", f"metadata may nest {limit} levels deep at most. Flatten it.")


def patched_metadata(stored: object, patch: dict[str, Any]) -> dict[str, Any]:
    """Apply a JSON merge patch (RFC 7396). Refuse a result that is too large to store."""
    merged = dict(stored) if isinstance(stored, dict) else {}
    for key, value in patch.items():
        merged[key] = patched_metadata(merged.get(key), value) if isinstance(value, dict) else value
        if value is None:
            del merged[key]
    return _storable(merged)


def _storable(metadata: dict[str, Any]) -> dict[str, Any]:
    try:
        return storable_metadata(metadata)
    except ValueError as error:
        raise Refusal("invalid_request", f"The merged metadata {error}.") from None


def list_people(
    service: Service, _caller: Caller, name: str, search: str, sort: PeopleOrder, cursor: str, limit: int
) -> Page[PersonSummary]:
    """Return a page of the people who hold the words of `search`.

    A cursor is the last person's key. By name it also spells their id, in case they are erased.
    """
    collection = service.galleries.row(name)
    key, _, spelt = cursor.partition("-")
    if cursor and bool(spelt) != (sort == "name"):
        raise Refusal("invalid_request", "cursor: belongs to another sort. Start again without it.")
    after, last_id = int(key or 0), bytes.fromhex(spelt).decode(errors="replace") if sort == "name" else None
    most = limit + 1 + len(collection.expired)
    rows = service.database.read(people.page, collection.key, after, most, search.strip(), last_id)
    rows = [row for row in rows if row.key not in collection.expired]
    next_cursor = None
    if len(rows) > limit:
        last = rows[limit - 1]
        next_cursor = f"{last.key}-{last.person_id.encode().hex()}" if sort == "name" else str(last.key)
    items = [PersonSummary(**row._asdict(), collection=name) for row in rows[:limit]]
    return Page[PersonSummary](items=items, next_cursor=next_cursor)


def get_person(service: Service, caller: Caller, name: str, person_id: str) -> Person:
    """Return a person with their samples, and record the read."""
    collection = service.with_repeats_saved(name)
    with service.database.snapshot() as tx:
        row = find_person(tx, collection, person_id)
        person = _person(tx, collection, row)
    service.journal.note_read(collection, "read", caller.origin(), row.key)
    return person


def change_person(
    service: Service,
    caller: Caller,
    name: str,
    person_id: str,
    change: PersonChange,
    merge_metadata: bool = False,
    if_match: IfMatch = None,
) -> Person:
    """Change the fields that `change` sets. With `merge_metadata`, its metadata is a merge patch."""
    check_metadata(service, change.metadata)
    new_id = change.person_id or person_id
    with service.galleries.changing(name) as (tx, collection):
        stored = find_person(tx, collection, person_id, if_match)
        if new_id != person_id:
            check_new_id(new_id)
            if people.key_of(tx, collection.key, new_id):
                detail = "Somebody in this collection already has that id. Choose another."
                raise Refusal("already_exists", detail)
        values = change.model_dump(exclude_unset=True)
        if merge_metadata and change.metadata is not None:
            values["metadata"] = patched_metadata(stored.metadata, change.metadata)
        people.change(tx, stored.key, **values)
        events.add(tx, collection, "change", caller.origin(), stored.key)
        return _person(tx, collection, find_person(tx, collection, new_id))


def merge_person(
    service: Service, caller: Caller, name: str, person_id: str, merge: Merge, if_match: IfMatch
) -> Person:
    """Move everything of `merge.source` to `person_id` in one transaction, and return the person who remains.

    That person keeps their metadata, and gains the values that they lack or have left empty. The later
    expiry wins, and none beats any. A suspension of either holds for both.
    """
    if merge.source == person_id:
        raise Refusal("invalid_request", "from: must be another person's id.")
    with service.galleries.changing(name) as (tx, collection):
        target = find_person(tx, collection, person_id, if_match)
        source = people.find(tx, collection.key, merge.source)
        if source is None:
            raise Refusal("person_not_found", f"from: {no_such_person(name)}")
        if merge.from_etag is not None:
            check_etag([merge.from_etag], _etag(tx, source), "person in `from`")
        gained = {key: value for key, value in source.metadata.items() if not _is_empty(value)}
        kept = {key: value for key, value in target.metadata.items() if not _is_empty(value)}
        people.change(
            tx,
            target.key,
            metadata=_storable(source.metadata | target.metadata | gained | kept),
            expires_at=target.expires_at and source.expires_at and max(target.expires_at, source.expires_at),
            active=target.active and source.active,
        )
        samples.move(tx, collection, source.key, target.key)
        people.erase(tx, collection, source.key, heir=target.key)
        events.add(tx, collection, "merge", caller.origin(), target.key)
        return _person(tx, collection, find_person(tx, collection, person_id))


def _is_empty(value: Any) -> bool:
    """Tell whether a metadata value says nothing. Zero and false do say something."""
    return (value.strip() if isinstance(value, str) else value) in (None, "", [], {})


def erase_person(service: Service, caller: Caller, name: str, person_id: str, if_match: IfMatch) -> None:
    """Erase a person with their samples and events, and wipe their bytes."""
    with service.galleries.changing(name) as (tx, collection):
        people.erase(tx, collection, find_person(tx, collection, person_id, if_match).key)
        events.add(tx, collection, "erase", caller.origin())
    service.finish_erasure()


def erase_sample(service: Service, caller: Caller, name: str, sample_id: str) -> None:
    """Erase one sample and wipe its bytes. Its person stays."""
    with service.galleries.changing(name) as (tx, collection):
        sample, person = _sample_keys(tx, collection, sample_id)
        feed.remove_samples(tx, collection, key=sample)
        events.add(tx, collection, "erase_sample", caller.origin(), person)
    service.finish_erasure()


def sample_face(service: Service, caller: Caller, name: str, sample_id: str) -> bytes:
    """Return a sample's crop as a PNG, and record the read."""
    collection = service.galleries.row(name)
    with service.database.snapshot() as tx:
        sample, person = _sample_keys(tx, collection, sample_id)
        stored = samples.template(tx, sample)
    if not stored or not stored.face:
        detail = "This sample has no crop: it came from an OpenCV model, or keep_faces was false."
        raise Refusal("sample_not_found", detail)
    service.journal.note_read(collection, "read_face", caller.origin(), person)
    return stored.face


def find_person(
    tx: Transaction, collection: CollectionRow, person_id: str, if_match: IfMatch = None
) -> PersonRow:
    """Return the person with this id. Refuse if there is none, or if their tag is not the one expected."""
    row = people.find(tx, collection.key, person_id)
    if row is None or row.key in collection.expired:
        raise no_such_person(collection.name)
    if if_match is not None:
        check_etag(if_match, _etag(tx, row), "person")
    return row


def _etag(tx: Transaction, row: PersonRow) -> str:
    """The row holds the person's key, which nobody who takes over their id will have."""
    return etag_of(row, samples.of_person(tx, row.key))


def _person(tx: Transaction, collection: CollectionRow, row: PersonRow) -> Person:
    theirs = [Sample(**sample._asdict()) for sample in samples.of_person(tx, row.key)]
    history = reading.last_match_and_misses(tx, collection, row.key) if collection.history_days else {}
    return Person(**row._asdict(), **history, collection=collection.name, samples=theirs, etag=_etag(tx, row))


def _sample_keys(tx: Transaction, collection: CollectionRow, sample_id: str) -> tuple[int, int]:
    keys = samples.keys_of(tx, collection.key, sample_id)
    if keys is None or keys[1] in collection.expired:
        detail = f"The collection {collection.name} has no such sample. GET /people/{{id}} lists a person's."
        raise Refusal("sample_not_found", detail)
    return keys
