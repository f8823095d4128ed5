"""Who may call each route. A route that is missing here cannot be added to the app."""

from typing import NamedTuple

from app.schemas.common import Role


class Rule(NamedTuple):
    roles: tuple[Role, ...]
    # False for routes that reach beyond one collection.
    bound_keys: bool = True


OPEN = Rule(())
_MATCHING = Rule(("match", "enroll", "admin"))
_ADMIN = Rule(("admin",))

RULES = {
    "healthz": OPEN,
    "readyz": OPEN,
    "info": Rule(("monitor", "match", "enroll", "admin")),
    "metrics": Rule(("monitor", "admin"), bound_keys=False),
    "identify": _MATCHING,
    "verify": _MATCHING,
    "compare": _MATCHING,
    "detect": _MATCHING,
    "enroll": Rule(("enroll", "admin")),
    "explain": _ADMIN,
    "list_people": _ADMIN,
    "get_person": _ADMIN,
    "change_person": _ADMIN,
    "merge_person": _ADMIN,
    "export_person": _ADMIN,
    "erase_person": _ADMIN,
    "erase_sample": _ADMIN,
    "get_sample_face": _ADMIN,
    "list_events": _ADMIN,
    "get_event_face": _ADMIN,
    "enroll_event": _ADMIN,
    "create_collection": Rule(("admin",), bound_keys=False),
    "list_collections": _ADMIN,
    "get_collection": _ADMIN,
    "change_collection": _ADMIN,
    "erase_collection": _ADMIN,
    "calibrate": _ADMIN,
    "audit": _ADMIN,
}
