"""Creating, changing and erasing collections."""

from typing import Any

from app.errors import Refusal
from app.schemas.collections import (
    PLAIN_SETTINGS,
    Collection,
    CollectionChange,
    NewCollection,
    ProfileOptions,
)
from app.schemas.common import DEFAULT_COLLECTION, Page
from app.services.api_keys import Caller
from app.services.etags import IfMatch, check_etag, etag_of
from app.services.fixed_thresholds import Scale, ThresholdScales, fixed_threshold
from app.services.history.retention import expire
from app.services.lifecycle.rebuild import Progress, changing_with_rebuild, rebuild_progress
from app.services.pipeline import pipeline_version
from app.services.profile_options import (
    Options,
    check_settings_agree,
    check_threshold,
    profile_for,
    require_installed,
    settle_options,
)
from app.services.releases import made_by_this_release
from app.services.service import Service
from app.storage import collections, keys, people, rebuilds, samples
from app.storage.collections import CollectionRow
from app.storage.database import Transaction
from app.storage.history import events

_PROFILE_FIELDS = set(ProfileOptions.model_fields)
_PERIODS = {"history_days", "keep_misses_hours"}
# A change waits this long for the history that it makes expire. A server erases the rest in the background.
_EXPIRY_WAIT_SECONDS = 10


def stored_settings(asked: CollectionChange) -> dict[str, Any]:
    """Check a new collection's settings, and return them as its columns."""
    options = _checked_options(asked, {}, history_days=0)
    made_by = made_by_this_release(profile_for(options))
    return {
        "options": options,
        **made_by,
        "threshold_scales": ThresholdScales(own=Scale.of(options, made_by["pipeline"])).model_dump(),
        **asked.model_dump(include=PLAIN_SETTINGS - _PERIODS),
        **_periods(asked),
    }


def _checked_options(change: CollectionChange, current: Options, history_days: int) -> Options:
    """Check a change against a collection's present settings, and return the options that it will have."""
    options = settle_options(change.model_dump(include=_PROFILE_FIELDS, exclude_unset=True), current)
    check_threshold(change.threshold, profile_for(options))
    if change.keep_misses_hours and not _periods(change).get("history_days", history_days):
        detail = "keep_misses_hours: near misses are events, so set history_days too."
        raise Refusal("invalid_request", detail)
    return options


def _periods(change: CollectionChange) -> dict[str, int]:
    """Return the periods of history that a change sets. With history off, no near miss is kept either."""
    periods = change.model_dump(include=_PERIODS, exclude_unset=True)
    return dict.fromkeys(_PERIODS, 0) if periods.get("history_days") == 0 else periods


def ensure_collection(service: Service, name: str, asked: CollectionChange) -> bool:
    """Create the collection unless it exists. Return True if it was created."""
    settings = stored_settings(asked)
    require_installed(profile_for(settings["options"]).with_models(service.settings.model_dir))
    with service.database.write(name) as tx:
        return collections.create(tx, name=name, **settings)


def create_collection(service: Service, asked: NewCollection) -> Collection:
    """Create a collection and return it, or refuse a name that is taken."""
    if not ensure_collection(service, asked.name, asked):
        raise Refusal("already_exists", f"There is a collection named {asked.name}. Choose another name.")
    return get_collection(service, asked.name)


def get_collection(service: Service, name: str) -> Collection:
    """Return a collection's settings, its counts and the thresholds in force."""
    view = service.galleries.settled_view(name)
    identify_threshold, verify_threshold = view.shown_thresholds()
    with service.database.snapshot() as tx:
        person_count, sample_count = counts = _counts(tx, view.row)
        rebuild = rebuild_progress(tx, view.row)
    return Collection(
        **view.row._asdict(),
        **view.row.options,
        threshold_source=fixed_threshold(view.row, service.settings).source,
        identify_threshold=identify_threshold,
        verify_threshold=verify_threshold,
        max_distance=view.profile.max_distance,
        rebuild=rebuild,
        person_count=person_count,
        sample_count=sample_count,
        etag=_etag(view.row, counts),
    )


def _counts(tx: Transaction, row: CollectionRow) -> tuple[int, int]:
    expired_samples = sum(len(samples.of_person(tx, person)) for person in row.expired)
    return people.count(tx, row.key) - len(row.expired), samples.count(tx, row.key) - expired_samples


def _etag(row: CollectionRow, counts: tuple[int, int]) -> str:
    settings = [getattr(row, name) for name in sorted(PLAIN_SETTINGS)]
    return etag_of(row.created_at, row.options, row.pipeline, settings, counts)


def _check_etag(tx: Transaction, row: CollectionRow, if_match: IfMatch) -> None:
    if if_match is not None:  # counting takes time
        check_etag(if_match, _etag(row, _counts(tx, row)), "collection")


def list_collections(service: Service, caller: Caller, after: int, limit: int) -> Page[Collection]:
    """Return a page of the collections that the caller may use, past the key `after`."""
    later = [row for row in service.database.read(collections.every) if row.key > after]
    rows, items = [row for row in later if caller.collection in (None, row.name)], []
    for row in rows[:limit]:
        try:
            items.append(get_collection(service, row.name))
        except Refusal as refusal:
            # It was deleted a moment ago, or it waits for a model or is damaged, and must not hide the rest.
            if refusal.code not in ("collection_not_found", "model_unavailable", "internal_error"):
                raise
    return Page[Collection](items=items, next_cursor=str(rows[limit - 1].key) if len(rows) > limit else None)


def gallery_sizes(service: Service) -> dict[str, tuple[int, int]]:
    """Return the number of people and of samples in each collection, by its name."""
    with service.database.snapshot() as tx:
        return {row.name: _counts(tx, row) for row in collections.every(tx)}


def change_collection(
    service: Service,
    caller: Caller,
    name: str,
    change: CollectionChange,
    progress: Progress | None = None,
    if_match: IfMatch = None,
) -> Collection:
    """Return the collection once the change is in force, after a rebuild if it needs one."""
    sets_profile, periods = change.model_fields_set & _PROFILE_FIELDS, _periods(change)
    columns = change.model_dump(include=PLAIN_SETTINGS, exclude_unset=True) | periods

    def wanted(tx: Transaction, row: CollectionRow) -> Options:
        _check_etag(tx, row, if_match)
        options = _checked_options(change, _every_option(row), row.history_days)
        if sets_profile:
            check_settings_agree(service.settings, name, options)
        return options

    with changing_with_rebuild(service, name, wanted, progress) as (tx, row):
        options = _checked_options(change, _every_option(row), row.history_days)
        profile = profile_for(options)
        if profile != profile_for(row.options):
            columns.setdefault("threshold", None)
        if sets_profile:  # the latest word on the profile stands
            rebuilds.end(tx, row.key, adopt=False)
        if "threshold" in columns:
            chosen = {"own": Scale.of(options, pipeline_version(profile))}
            columns["threshold_scales"] = ThresholdScales.of(row).model_copy(update=chosen).model_dump()
        drops_faces = row.options["keep_faces"] and not options["keep_faces"]
        if drops_faces:
            samples.drop_faces(tx, row.key)
            events.erase_faces(tx, row.key)
        if periods:  # What has expired stays hidden under a longer period, until it is erased.
            columns["history_expired_before"] = events.kept_since(row)
            columns["faces_expired_before"] = events.faces_kept_since(row)
        inactive = {option: value for option, value in _every_option(row).items() if option not in options}
        collections.change(tx, row.key, options=options, inactive_options=inactive or None, **columns)
        events.add(tx, row, "change_collection", caller.origin())
    if periods:
        expire(service, row, _EXPIRY_WAIT_SECONDS)
    if drops_faces or any(period < getattr(row, name) for name, period in periods.items()):
        service.finish_erasure()
    return get_collection(service, name)


def _every_option(row: CollectionRow) -> Options:
    return (row.inactive_options or {}) | row.options


def erase_collection(service: Service, caller: Caller, name: str, confirm: str, if_match: IfMatch) -> None:
    """Erase a collection, or empty `default`. If it holds people, `confirm` must be its name."""
    with service.galleries.changing(name) as (tx, row):
        _check_etag(tx, row, if_match)
        if confirm != name and (count := people.count(tx, row.key)):
            detail = f"The collection holds {count} people. To erase them all, add ?confirm={name}."
            raise Refusal("not_empty", detail)
        if name == DEFAULT_COLLECTION:
            events.erase_all(tx, row.key)
            collections.empty(tx, row)
            events.add(tx, row, "erase", caller.origin())
        else:
            collections.remove(tx, row.key)
            # Its keys would otherwise open whichever collection next takes the name.
            keys.revoke(tx, collection=name)
    service.finish_erasure()
