"""Recognising people by the photos that they were enrolled from, which a rename or a merge leaves alone."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from app.storage import samples
from app.storage.database import Transaction


class KnownPhotos:
    """Who held each photo of a collection when an import began. Photos are known by their digests."""

    def __init__(self, tx: Transaction, collection: int) -> None:
        self.holders: defaultdict[str, list[str]] = defaultdict(list)
        self.photos_of: defaultdict[str, set[str]] = defaultdict(set)
        self.sample_ids: set[str] = set()
        for sample_id, digest, person_id in samples.holders(tx, collection):
            self.holders[digest].append(person_id)
            self.photos_of[person_id].add(digest)
            self.sample_ids.add(sample_id)

    def renamed(self, listed: Mapping[str, set[str]]) -> dict[str, str]:
        """Given an import's photos by id, return the other id under which some of them are now stored."""
        found = {}
        for person_id, digests in listed.items():
            holders = Counter(holder for digest in sorted(digests) for holder in self.holders.get(digest, ()))
            for holder, _ in holders.most_common() if person_id not in holders else ():
                # A photo that the import also lists under its holder is a stray copy, and proves nothing.
                if (digests & self.photos_of[holder]) - listed.get(holder, set()):
                    found[person_id] = holder
                    break
        return found
