"""Recognising people by the photos that they were enrolled from, which a rename or a merge leaves alone."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection

from app.storage import samples
from app.storage.database import Transaction


class KnownPhotos:
    """A record of who held each photo of a collection when an import began."""

    def __init__(self, tx: Transaction, collection: int) -> None:
        self._holders: defaultdict[str, list[str]] = defaultdict(list)
        for digest, person_id in samples.holders(tx, collection):
            self._holders[digest].append(person_id)
        self.people = {person_id for holders in self._holders.values() for person_id in holders}

    def holders(self, digest: str) -> list[str]:
        """Return the ids of the people who were enrolled from this photo."""
        return self._holders.get(digest, [])

    def current_id(self, person_id: str, digests_of: Callable[[str], Collection[str]]) -> str:
        """Return the id under which an import's person is stored today, or their own if they are new.

        `digests_of` gives the photos that the import lists under any id.
        """
        digests = digests_of(person_id)
        holders = Counter(holder for digest in sorted(digests) for holder in self.holders(digest))
        if person_id not in holders:
            for holder, _ in holders.most_common():
                # A photo that the import also lists under its holder is a stray copy, and proves nothing.
                if any(holder in self.holders(digest) for digest in {*digests} - {*digests_of(holder)}):
                    return holder
        return person_id
