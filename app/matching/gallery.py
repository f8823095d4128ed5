"""A collection's samples in memory, by person and by likeness."""

import threading
import zlib
from collections.abc import Iterable, Sequence

from app.kernels.arrays import Vector
from app.matching.profile import Profile
from app.matching.thresholds import ScoreScale
from app.search.index import Entry, Neighbour

# Of a person with more samples than this, an identification weighs only so many beside the nearest.
EXEMPLARS = 10


class Gallery:
    """An index that also knows each person's samples. One thread may change it while any number read it."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self._index = profile.new_index()
        # The lock guards what follows. A sample is listed here only while the index holds it.
        self._lock = threading.Lock()
        self._person_of: dict[int, int] = {}
        self._samples_of: dict[int, list[int]] = {}
        self._checksums: dict[int, int] = {}
        self._exemplars: dict[int, list[int]] = {}  # by person, chosen when first needed

    @property
    def sample_count(self) -> int:
        return len(self._person_of)

    def add(self, entries: Sequence[Entry]) -> None:
        """Add samples whose keys ascend from above every key held."""
        if not entries:
            return
        self._index.add(entries)
        with self._lock:
            for sample, person, _ in entries:
                self._person_of[sample] = person
                self._samples_of.setdefault(person, []).append(sample)
                self._exemplars.pop(person, None)
            if self.profile.scale_varies:
                self._checksums |= {sample: _checksum(vector) for sample, _, vector in entries}

    def remove(self, samples: Iterable[int]) -> None:
        """Forget these samples. Unknown keys are ignored."""
        known = {sample for sample in samples if sample in self._person_of}
        if not known:
            return
        with self._lock:
            for person in {self._person_of.pop(sample) for sample in known}:
                self._exemplars.pop(person, None)
                if kept := [sample for sample in self._samples_of[person] if sample not in known]:
                    self._samples_of[person] = kept
                else:
                    del self._samples_of[person]
            for sample in known:
                self._checksums.pop(sample, None)
        self._index.remove(known)

    def nearest(self, probe: Vector, count: int) -> list[Neighbour]:
        """Return up to `count` distinct people, nearest first."""
        return self._index.nearest(probe, count)

    def people(self) -> list[int]:
        """Return everyone, in the order of their earliest samples."""
        with self._lock:
            return sorted(self._samples_of, key=lambda person: self._samples_of[person][0])

    def vectors_of(self, person: int, most: int | None = None) -> dict[int, Vector]:
        """Return the person's vectors by sample key, earliest first."""
        with self._lock:
            return self._vectors(self._samples_of.get(person, [])[:most])

    def vectors(self, samples: Iterable[int]) -> dict[int, Vector]:
        """Return the vectors of those of these samples that the gallery still holds, by sample key."""
        with self._lock:
            return self._vectors([sample for sample in samples if sample in self._person_of])

    def sample_count_of(self, person: int) -> int:
        return len(self._samples_of.get(person, ()))

    def exemplars(self, found: Neighbour) -> list[Vector]:
        """Return the vector that a search found, and a bounded number of the same person's others.

        Their content picks them, so the order of enrolment does not matter.
        """
        with self._lock:
            samples = self._samples_of.get(found.person, [])
            if len(samples) > EXEMPLARS:
                if found.person not in self._exemplars:
                    own = self._vectors(samples)
                    self._exemplars[found.person] = sorted(own, key=lambda key: _checksum(own[key]))[
                        :EXEMPLARS
                    ]
                samples = list({*self._exemplars[found.person], found.sample} & self._person_of.keys())
            return list(self._vectors(samples).values())

    def typical_scale(self) -> ScoreScale:
        """Return the scale of one sample. Its content picks it, so the order of enrolment does not matter."""
        with self._lock:
            picked = min(self._checksums, key=self._checksums.__getitem__, default=None)
            return self.profile.scale(None if picked is None else self._index.vectors([picked])[0])

    def _vectors(self, samples: Sequence[int]) -> dict[int, Vector]:
        return dict(zip(samples, self._index.vectors(samples), strict=True))


def _checksum(vector: Vector) -> int:
    return zlib.crc32(vector.tobytes())
