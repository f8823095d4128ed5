"""Slowing down a key that tries one face after another under somebody's id."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from app.errors import Refusal
from app.schemas.limits import Limits
from app.services.api_keys import Caller
from app.storage import keys, people
from app.storage.database import Database

# An API key's id, and a person's key.
Pair = tuple[str, int]


@dataclass
class Trial:
    """How many faces were not the person's. It stays None if none was compared, and 0 clears the count."""

    failures: int | None = None


class Lockout:
    """A lockout whose failures are counted in the database, so that every replica sees them."""

    def __init__(self, database: Database, limits: Limits) -> None:
        self._database, self._limits = database, limits
        # These failures are not in the database yet, as when its disk is full.
        self._unstored: dict[Pair, int] = {}

    @contextmanager
    def trial(self, caller: Caller, person: int | None, writes: bool = True) -> Iterator[Trial]:
        """Guard a comparison of faces with the person who has this key, and record its outcome.

        It refuses a caller who has failed too often, or whose last failure still cannot be stored. In one
        process, a key's trials of a person take turns. If other processes use up the limit meanwhile, the
        outcome is withheld, unless it is the success of a block that `writes`, which stands.
        """
        trial = Trial()
        if caller.is_admin or caller.key_id is None or person is None:
            yield trial
            return
        pair = caller.key_id, person
        with self._database.turn(pair):
            if pair in self._unstored:  # which must count before the next trial
                self._check(pair)
            has_failed = self._check(pair)
            try:
                yield trial
            finally:
                if trial.failures:
                    self._unstored[pair] = trial.failures
                    self._check(pair)
                elif trial.failures == 0 and (has_failed if writes else self._check(pair)):
                    with self._database.write() as tx:
                        keys.set_failures(tx, *pair, 0)

    def _check(self, pair: Pair) -> bool:
        """Store any new failures, and refuse if the earlier ones reach the limit. Tell if there are any."""
        added, period = self._unstored.get(pair, 0), self._limits.lockout_seconds
        with self._database.write() if added else self._database.connect() as tx:
            # The lock keeps out an erasure, and another process that is counting.
            stores = added and people.hold(tx, {pair[1]})
            counted, seconds_ago = keys.failures(tx, *pair)
            earlier = counted if seconds_ago < period else 0
            if stores:
                keys.set_failures(tx, *pair, earlier + added)
        self._unstored.pop(pair, None)
        if earlier >= self._limits.max_failed_verifies:
            wait = period if added else math.ceil(period - seconds_ago)
            detail = f"This key has sent too many faces that are not this person's. Try again in {wait} s."
            raise Refusal("too_many_attempts", detail, retry_after=wait)
        return counted > 0
