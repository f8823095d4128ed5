"""Finding the types of face for `app.lbph.robust.cohort`."""

import numpy as np

from app.kernels.arrays import Floats
from app.lbph.robust.cohort import COHORT_UNIT, Cohort
from app.lbph.robust.projection import DIRECTION_LENGTH, Shorts
from training.discriminant import Labels, person_means

# There are far fewer types than people, each the mean of many, so no one's own vector can be worked out.
PEOPLE_PER_TYPE = 4.5
MEMBERS = 16
# A mean of types is much shorter than what it stands for, so more than all of it is taken away.
STRENGTH = 1.75
_ROUNDS = 4
# This says how firmly a person is held by the types that they are already near, which spreads the types out.
_RIVALRY = 0.7


def fit_cohort(directions: Shorts, labels: Labels, rng: np.random.Generator) -> Cohort:
    """Return the cohort for the training photos' projected `directions`, of shape (photos, dimensions)."""
    people = _unit(person_means(directions.astype(np.float32), labels))
    means = people[rng.choice(len(people), round(len(people) / PEOPLE_PER_TYPE), replace=False)]
    for _ in range(_ROUNDS):
        similarities = _unit(means) @ people.T
        similarities -= _RIVALRY * np.partition(similarities, -2, axis=0)[-2]
        means = people[np.argpartition(-similarities, MEMBERS, axis=1)[:, :MEMBERS]].mean(axis=1)

    length = 127 / np.abs(_unit(means)).max()
    types = np.round(_unit(means) * length).astype(np.int8)
    strengths = STRENGTH * np.linalg.norm(means, axis=1) * (DIRECTION_LENGTH * COHORT_UNIT / length)
    return Cohort(types, strengths.round().astype(np.int64))


def _unit(rows: Floats) -> Floats:
    unit: Floats = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return unit
