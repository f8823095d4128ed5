"""Opening the service: its database, its default collection, and any rebuild that is due."""

import logging

import cv2
from threadpoolctl import threadpool_limits

from app.errors import Refusal
from app.schemas.collections import CollectionChange
from app.schemas.common import DEFAULT_COLLECTION
from app.services.collections import ensure_collection
from app.services.fixed_thresholds import Scale, ThresholdScales, fixed_threshold
from app.services.lifecycle.rebuild import Progress, changing_with_rebuild
from app.services.profile_options import (
    check_settings_agree,
    check_threshold,
    inapplicable,
    profile_for,
    settle_options,
)
from app.services.releases import is_outdated, stored_profile
from app.services.service import Service
from app.settings import Settings
from app.storage import collections
from app.storage.collections import CollectionRow
from app.storage.database import Database
from app.storage.memory_copy import MemoryCopy
from app.storage.migrate import migrate, open_unmigrated

log = logging.getLogger(__name__)


def open_service(settings: Settings, database: Database, progress: Progress | None = None) -> Service:
    """Migrate the database, make `default`, run any rebuild that is due, and return the service."""
    # Requests run side by side, so the libraries' own threads would only fight them.
    cv2.setNumThreads(1)
    threadpool_limits(1)
    migrate(database)
    service = Service(settings, database)
    outdated = _outdated_collections(settings, database)
    _ensure_default(service)
    for row in outdated:
        log.info("rebuilding a collection for this release", extra={"facts": {"collection": row.name}})
        with changing_with_rebuild(service, row.name, lambda _, latest: latest.options, progress):
            pass
    _note_threshold_setting(service)
    for row in database.read(collections.every):
        if row.options and (warning := fixed_threshold(row, settings).warning):
            log.warning(f"{warning} Calibrate, and set it again with PATCH /collections/{row.name}.")
    return service


def open_dry_run(settings: Settings, database: Database, progress: Progress | None = None) -> Service:
    """Open the service on a copy in memory. The database is only read, and need not exist."""
    copy = MemoryCopy()
    try:
        open_unmigrated(database)
    except Refusal as refusal:
        if refusal.code != "not_found":
            raise
        copy.fill(None)
    else:
        outdated = [row.key for row in _outdated_collections(settings, database)]
        with database.snapshot() as tx:
            copy.fill(tx, outdated)
    return open_service(settings, copy, progress)


def _outdated_collections(settings: Settings, database: Database) -> list[CollectionRow]:
    """Return the collections to rebuild, and log those that are damaged or lack their model.

    Refuse if a newer release has described any.
    """
    outdated = []
    for row in database.read(collections.every):
        try:
            is_due = is_outdated(row)
            profile_for(row.options).with_models(settings.model_dir).load()
            outdated += [row] if is_due else []
        except Refusal as refusal:
            if refusal.code == "release_mismatch":
                raise
            log.error(refusal.detail, extra={"facts": {"collection": row.name}})
    return outdated


def _ensure_default(service: Service) -> None:
    """Make the collection `default` if need be, and see that the settings agree with it."""
    settings, given = service.settings, service.settings.default_profile_options
    if row := service.database.read(collections.find, DEFAULT_COLLECTION):
        stored_profile(row)  # refuses options that cannot be read
    profile = given.get("profile", row.options["profile"] if row else CollectionChange().profile)
    if names := [f"LBPH_{name.upper()}" for name in inapplicable(profile, given)]:
        raise Refusal(
            "invalid_request",
            f"{', '.join(names)} is for the classic profile, and the collection `default` is {profile}. "
            "Unset it, or set LBPH_PROFILE=classic on a new database. On an existing one, start without it "
            'and send PATCH /collections/default with {"profile": "classic"}.',
        )
    if row is None:
        check_threshold(settings.threshold, profile_for(settle_options(given)), "LBPH_THRESHOLD")
        ensure_collection(service, DEFAULT_COLLECTION, CollectionChange(**given))
        row = service.galleries.row(DEFAULT_COLLECTION)  # another process may have made it first
    check_settings_agree(settings, DEFAULT_COLLECTION, row.options)


def _note_threshold_setting(service: Service) -> None:
    """Record the scale for which LBPH_THRESHOLD is meant, when its value is new."""
    value = service.settings.threshold
    if value is None or value in ThresholdScales.of(service.galleries.row(DEFAULT_COLLECTION)).settings:
        return
    with service.galleries.changing(DEFAULT_COLLECTION) as (tx, row):
        scales = ThresholdScales.of(row)
        if value not in scales.settings:  # unless another process got there first
            check_threshold(value, profile_for(row.options), "LBPH_THRESHOLD")
            scales.settings[value] = scales.unnoted_setting or Scale.of(row.options, row.pipeline)
            scales.unnoted_setting = None
            collections.change(tx, row.key, threshold_scales=scales.model_dump())
