"""Opening the service: its database, its default collection, and any rebuild that is due."""

import cv2
from threadpoolctl import threadpool_limits

from app.errors import Refusal
from app.matching.profile import Profile
from app.schemas.collections import CollectionChange, ProfileOptions
from app.schemas.common import DEFAULT_COLLECTION
from app.services.collections import ensure_collection
from app.services.lifecycle.rebuild import rebuild_outdated
from app.services.profile_options import Options, check_threshold, inapplicable, profile_for, settle_options
from app.services.service import Service
from app.settings import Settings
from app.storage import collections
from app.storage.database import Database
from app.storage.migrate import migrate


def open_service(settings: Settings, database: Database) -> Service:
    # Requests run side by side, so the libraries' own threads would only fight them.
    cv2.setNumThreads(1)
    threadpool_limits(1)
    migrate(database)
    service = Service(settings, database, _default_profile(settings, database))
    rebuild_outdated(service)
    return service


def disagreement(settings: Settings, options: Options) -> str | None:
    """The first option of the collection `default` that the settings contradict."""
    given = settings.default_profile_options
    return next((name for name, value in given.items() if options.get(name) != value), None)


def _default_profile(settings: Settings, database: Database) -> Profile:
    """Make the collection `default` if need be, and see that the settings agree with it."""
    given = settings.default_profile_options
    with database.connect() as tx:
        row = collections.find(tx, DEFAULT_COLLECTION)
    if row is None:
        _check_applicable(ProfileOptions(**given).profile, given)
        check_threshold(settings.threshold, profile_for(settle_options(given)), "LBPH_THRESHOLD")
        ensure_collection(database, DEFAULT_COLLECTION, CollectionChange(**given))
        return _default_profile(settings, database)
    _check_applicable(given.get("profile", row.options["profile"]), given)
    if name := disagreement(settings, row.options):
        raise Refusal(
            "invalid_request",
            f"LBPH_{name.upper()} is {given[name]}, but the stored collection `default` has {name} "
            f"{row.options[name]}. Unset it. To change the collection, start without it and send "
            f'PATCH /collections/default with {{"{name}": ...}}, which rebuilds its samples.',
        )
    profile = profile_for(row.options)
    check_threshold(settings.threshold, profile, "LBPH_THRESHOLD")
    return profile


def _check_applicable(profile: str, given: dict[str, object]) -> None:
    if names := [f"LBPH_{name.upper()}" for name in inapplicable(profile, given)]:
        raise Refusal(
            "invalid_request",
            f"{', '.join(names)} is for the classic profile, and the collection `default` is {profile}. "
            "Unset it, or set LBPH_PROFILE=classic on a new database. On an existing one, start without it "
            'and send PATCH /collections/default with {"profile": "classic"}.',
        )
