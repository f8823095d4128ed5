"""Making the reference cohort, which tells a face that resembles many people from one that does not."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from app.kernels.arrays import Floats
from app.matching.cosine_profile import Cohort
from training.covers import COVERS
from training.portraits import Portrait
from training.variations import enlarged, wearing

# So many people go into each average, and nobody into two averages of one kind.
PEOPLE_AVERAGED = 8
_ORDINARY_FACES, _FACES_OF_A_KIND = 8000, 800


def reference_faces(
    everyone: Sequence[Portrait], infants: Sequence[Portrait], rng: np.random.Generator
) -> Iterator[Sequence[Portrait]]:
    """Yield faces of each kind, the ordinary ones first."""

    def some(count: int) -> list[Portrait]:
        return [everyone[at] for at in rng.permutation(len(everyone))[:count]]

    changes: list[Callable[..., Portrait]] = [partial(wearing, kind=kind) for kind in COVERS]
    yield some(_ORDINARY_FACES)
    yield infants
    for change in (*changes, enlarged):
        yield [change(portrait, rng=rng) for portrait in some(_FACES_OF_A_KIND)]


def fit_cohort(kinds: Sequence[Floats]) -> tuple[Floats, float]:
    """Return the averages and the usual crowding of `reference_faces`, given their vectors at length 1."""
    # A face lies near its own average, so what is usual is measured on faces that are in none.
    held_out, ordinary = np.split(kinds[0], [len(kinds[0]) // 16])
    averages = np.array([average for vectors in (ordinary, *kinds[1:]) for average in _averages(vectors)])
    faces, lookalikes = np.rint(127 * held_out).astype(np.int8), np.argsort(held_out @ held_out.T)[:, -2]
    return averages, float(np.median(list(map(Cohort.of(averages).crowding, faces, faces[lookalikes]))))


def _averages(vectors: Floats) -> Iterator[Floats]:
    while len(vectors) >= PEOPLE_AVERAGED:
        nearest = np.argsort(vectors @ vectors[0])[-PEOPLE_AVERAGED:]
        yield vectors[nearest].mean(axis=0)
        vectors = np.delete(vectors, nearest, axis=0)
