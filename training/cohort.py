"""Finds the types of face for `app.lbph.robust.cohort`."""

import numpy as np

from app.kernels.arrays import Floats
from app.lbph.robust.cohort import COHORT_UNIT, Cohort
from app.lbph.robust.projection import DIRECTION_LENGTH, Shorts
from training.discriminant import Labels

# Far fewer types than people, each the mean of many, so that no one's own vector can be worked out.
PEOPLE_TO_A_TYPE = 4.5
MEMBERS = 16
STRENGTH = 1.1
_ROUNDS = 8
# How firmly a person is held by the types that they are already near, which spreads the types out.
_RIVALRY = 0.7


def fit_cohort(directions: Shorts, labels: Labels, rng: np.random.Generator) -> Cohort:
    people = np.zeros((labels.max() + 1, directions.shape[1]), np.float32)
    np.add.at(people, labels, directions)
    people = _unit(people)
    means = people[rng.choice(len(people), round(len(people) / PEOPLE_TO_A_TYPE), replace=False)]
    for _ in range(_ROUNDS):
        likeness = _unit(means) @ people.T
        likeness -= _RIVALRY * np.sort(likeness, axis=0)[-2]
        means = people[np.argsort(-likeness, axis=1, kind="stable")[:, :MEMBERS]].mean(axis=1)

    length = 127 / np.abs(_unit(means)).max()
    types = np.round(_unit(means) * length).astype(np.int8)
    pulls = STRENGTH * np.linalg.norm(means, axis=1) * (DIRECTION_LENGTH * COHORT_UNIT / length)
    cohort = Cohort(types, pulls.round().astype(np.int64), np.zeros(0, np.int64))
    # The leading dimensions would lose most, and they are the best at telling unlike people apart.
    taken = np.array([cohort.typical(direction) for direction in directions], np.float64)
    losses = (taken * directions).sum(axis=0) / np.square(directions, dtype=np.float64).sum(axis=0)
    return cohort._replace(stretches=np.round(COHORT_UNIT + losses - np.median(losses)).astype(np.int64))


def _unit(rows: Floats) -> Floats:
    unit: Floats = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return unit
