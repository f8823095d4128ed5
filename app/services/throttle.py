"""Slowing down a key that tries one face after another under somebody's id."""

import math
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from app.errors import Refusal
from app.schemas.system import Limits
from app.services.access import Caller
from app.storage import WRITE_WAIT_SECONDS, keys
from app.storage.database import Database


@dataclass
class Trial:
    """How many faces were not the person's. It stays None if none was compared, and 0 clears the count."""

    failures: int | None = None


class Throttle:
    """A lockout whose failures are counted in the database, so that every replica sees them."""

    def __init__(self, database: Database, limits: Limits) -> None:
        self._database = database
        self._limits = limits
        self._lockout = timedelta(seconds=limits.lockout_seconds)
        self._counting, self._storing = threading.Lock(), threading.Lock()
        # These failures, by key and person, are not in the database yet, as when its disk is full.
        self._unstored: Counter[tuple[str, int]] = Counter()

    @contextmanager
    def trial(self, caller: Caller, person: int | None) -> Iterator[Trial]:
        """Guard a comparison of faces with the person who has this key, and record its outcome.

        It refuses a caller who has failed too often, or whose last failure still cannot be stored.
        """
        trial = Trial()
        if caller.is_admin or caller.key_id is None or person is None:
            yield trial
            return
        pair = caller.key_id, person
        self._store_failures(pair)
        with self._database.connect() as tx:
            earlier = keys.failures(tx, *pair)
        if earlier and earlier[0] >= self._limits.max_failed_verifies:
            wait = math.ceil((earlier[1] + self._lockout - datetime.now(UTC)).total_seconds())
            if wait > 0:
                detail = (
                    f"This key has sent too many faces that are not this person's. Try again in {wait} s."
                )
                raise Refusal("too_many_attempts", detail, retry_after=wait)
        try:
            yield trial
        finally:
            if trial.failures:
                with self._counting:
                    self._unstored[pair] += trial.failures
                self._store_failures(pair)
            elif trial.failures == 0 and earlier:
                with self._database.write() as tx:
                    keys.clear_failures(tx, *pair)

    def _store_failures(self, pair: tuple[str, int]) -> None:
        if not self._unstored[pair]:
            return
        # They stay listed until their commit, or a request in between would find them in neither place.
        if not self._storing.acquire(timeout=WRITE_WAIT_SECONDS):
            raise Refusal("database_unavailable", "The database is busy. Try again shortly.")
        try:
            if count := self._unstored[pair]:
                with self._database.write() as tx:
                    keys.add_failures(tx, *pair, count, forget_before=datetime.now(UTC) - self._lockout)
                with self._counting:
                    self._unstored -= Counter({pair: count})
        finally:
            self._storing.release()
