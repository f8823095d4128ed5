"""Who may call each route. A route that is missing here cannot be added to the app."""

from typing import NamedTuple

from app.schemas.common import Role


class AccessRule(NamedTuple):
    """The roles that may call a route. With none, it needs no key."""

    roles: tuple[Role, ...]
    # This is False for routes that reach beyond one collection.
    bound_keys: bool = True


OPEN = AccessRule(())
_MATCHING = AccessRule(("match", "enroll", "admin"))
_REPORTING = AccessRule(("report", "admin"))
_ADMIN = AccessRule(("admin",))

RULES = {
    "healthz": OPEN,
    "readyz": OPEN,
    "info": AccessRule(("monitor", "report", "match", "enroll", "admin")),
    "metrics": AccessRule(("monitor", "admin"), bound_keys=False),
    "identify": _MATCHING,
    "verify": _MATCHING,
    "compare": _MATCHING,
    "detect": _MATCHING,
    "enroll": AccessRule(("enroll", "admin")),
    "explain": _ADMIN,
    "list_people": _ADMIN,
    "get_person": _ADMIN,
    "change_person": _ADMIN,
    "merge_person": _ADMIN,
    "export_person": _ADMIN,
    "erase_person": _ADMIN,
    "erase_sample": _ADMIN,
    "get_sample_face": _ADMIN,
    "list_events": _REPORTING,
    "list_attendance": _REPORTING,
    "get_event_face": _ADMIN,
    "enroll_event": _ADMIN,
    "create_collection": AccessRule(("admin",), bound_keys=False),
    "list_collections": _ADMIN,
    "get_collection": _ADMIN,
    "change_collection": _ADMIN,
    "erase_collection": _ADMIN,
    "calibrate": _ADMIN,
    "audit": _ADMIN,
}
