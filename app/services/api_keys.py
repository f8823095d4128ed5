"""API keys, and the callers who hold them."""

import hashlib
import hmac
import secrets
from typing import NamedTuple

from app.errors import Refusal
from app.schemas.common import DEFAULT_COLLECTION, Role
from app.settings import Settings
from app.storage import collections, keys, lookups
from app.storage.database import Database, Transaction
from app.storage.history.events import Origin

HOW_TO_GET_A_KEY = (
    "Make one on the server with `lbph keys create --role admin`, and send it as "
    "`Authorization: Bearer KEY` or `X-API-Key: KEY`."
)


class Caller(NamedTuple):
    """Who is making a request: their role, the collection that they are bound to, and their key."""

    role: Role
    collection: str | None = None
    key_id: str | None = None
    name: str | None = None

    @property
    def is_admin(self) -> bool:
        return self.role == "admin"

    def origin(self, source: str | None = None) -> Origin:
        """Return what the history says of this caller. The source defaults to the key's name."""
        return Origin(source or self.name, self.key_id)

    def collection_for(self, named: str | None) -> str:
        """Return the collection that a request means. A bound key need not name its own, and has no other."""
        if named and self.collection not in (None, named):
            detail = f"This key is bound to one collection. Pass collection={self.collection}, or none."
            raise Refusal("forbidden", detail)
        return named or self.collection or DEFAULT_COLLECTION


ADMIN = Caller("admin")
COMMAND = Caller("admin", name="command line")


def _digest(key: str) -> str:
    """Hash a key with SHA-256. Keys are 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def is_configured_key(settings: Settings, key: str | None) -> bool:
    """Tell, in constant time, whether this is `LBPH_API_KEY`."""
    configured = settings.api_key.get_secret_value() if settings.api_key else None
    return bool(key and configured and hmac.compare_digest(_digest(key), _digest(configured)))


def authenticate(settings: Settings, database: Database, key: str | None, is_local: bool) -> Caller:
    """Return the caller behind any key but `LBPH_API_KEY`, or refuse them.

    The database is asked each time, so a revocation holds at once.
    """
    with database.connect() as tx:
        if key and (row := lookups.live_key(tx, _digest(key))):
            return Caller(row.role, row.collection, row.key_id, row.name)
        keyless = settings.api_key is None and not lookups.any_key_made(tx)
    if keyless and (is_local or settings.allow_anonymous):
        return ADMIN
    if keyless:
        reason = "No API key exists yet, so only the server's own user is served: locally, over HTTP/1.1."
    else:
        reason = "That API key is unknown or revoked." if key else "This route needs an API key."
    raise Refusal("unauthenticated", f"{reason} {HOW_TO_GET_A_KEY}")


def create_key(database: Database, role: Role, collection: str | None, name: str | None = None) -> str:
    """Store a new key's hash and return the key, which cannot be read again."""
    with database.write() as tx:
        # `default` is made at the first start, which may be yet to come.
        if collection not in (None, DEFAULT_COLLECTION) and not collections.lock(tx, str(collection)):
            detail = f"There is no collection named {collection}. Create it first."
            raise Refusal("collection_not_found", detail)
        return _add_key(tx, role, collection, name)


def create_first_key(database: Database) -> str | None:
    """Return a new admin key, or None if any was ever made. Of servers that start together, one wins."""
    with database.write() as tx:
        keys.lock(tx)
        return None if lookups.any_key_made(tx) else _add_key(tx, "admin", None)


def _add_key(tx: Transaction, role: Role, collection: str | None, name: str | None = None) -> str:
    key_id = secrets.token_hex(6)
    key = f"lbph_{key_id}_{secrets.token_hex(32)}"
    keys.add(tx, key_id=key_id, digest=_digest(key), role=role, collection=collection, name=name)
    return key


def revoke_key(database: Database, key_or_id: str) -> str:
    """Revoke a key, given whole or by its id, and return its id."""
    with database.write() as tx:
        for row in keys.every(tx):
            if key_or_id == row.key_id or _digest(key_or_id) == row.digest:
                keys.revoke(tx, key_id=row.key_id)
                return row.key_id
    raise Refusal("not_found", "There is no such key. `lbph keys list` shows their ids.")
