"""Make robust's weights and the reference cohorts in place, fit the thresholds, and print the figures.

    python -m training FAIRFACE LABELS DATA

docs/measurements/model-card.md says where the photos come from.
"""

import argparse
import csv
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from app.kernels.arrays import Floats, Grey
from app.lbph.robust.profile import WEIGHTS, RobustProfile, Weights
from app.matching.profile import Profile
from app.neural.profile import NeuralProfile
from training.cohort import fit_cohort, reference_faces
from training.cover_direction import examples, with_cover_direction
from training.distillation import STEPS, Lessons, distil
from training.photos import evaluation_names
from training.portraits import Portrait, made_up, read_portraits

_MADE_UP_A_REAL_FACE = 4


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("fairface", type=Path, help="the folder of FairFace's training photos")
    parser.add_argument("labels", type=Path, help="FairFace's CSV, with the columns file and age")
    parser.add_argument("data", type=Path, help="the folder of face sets, with SFace in models/")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    teacher, rng = NeuralProfile(options.data / "models"), np.random.default_rng(options.seed)
    teacher.load()
    left_out = evaluation_names(options.data)
    paths = [path for path in sorted(options.fairface.iterdir()) if path.name not in left_out]
    with options.labels.open(newline="", encoding="utf-8") as file:
        infants = {Path(row["file"]).name for row in csv.DictReader(file) if row["age"] == "0-2"}

    # The number of threads changes how sums are rounded, and so the weights.
    torch.set_num_threads(1)
    with threadpool_limits(1):
        print(f"Finding faces in {len(paths):,} photos", flush=True)
        real = list(read_portraits(paths))
        print(
            f"Labelling {len(real):,} faces, and {_MADE_UP_A_REAL_FACE} times as many made-up ones",
            flush=True,
        )
        made = list(made_up(real, _MADE_UP_A_REAL_FACE * round(len(real), -3), rng))
        lessons = [Lessons(faces, _vectors(faces, teacher, Portrait.aligned)) for faces in (real, made)]
        for weights in distil(lessons[0], lessons[1], options.steps, rng):
            _save(weights)
        counts, worn = examples(real, weights.bin_of_code, np.random.default_rng(options.seed))
        _save(weights._replace(network=with_cover_direction(weights.network, counts, worn)))
        young = list(read_portraits(path for path in paths if path.name in infants))
        write_cohorts(real, young, teacher, options.seed)
    for profile in ("robust", "neural"):
        subprocess.run([sys.executable, "-m", "training.thresholds", options.data, profile], check=True)
    subprocess.run([sys.executable, "-m", "benchmarks.accuracy"], check=True)


def write_cohorts(real: Sequence[Portrait], infants: Sequence[Portrait], neural: Profile, seed: int) -> None:
    kinds = list(reference_faces(real, infants, np.random.default_rng(seed)))
    for profile, picture in ((RobustProfile(), Portrait.frontal), (neural, Portrait.aligned)):
        averages, usual = fit_cohort([_vectors(faces, profile, picture) for faces in kinds])
        np.savez_compressed(profile.file("cohort.npz"), averages=averages.astype(np.float16), usual=usual)


def _save(weights: Weights) -> None:
    np.savez_compressed(WEIGHTS, bin_of_code=weights.bin_of_code, **weights.network._asdict())


def _vectors(faces: Sequence[Portrait], profile: Profile, picture: Callable[[Portrait], Grey]) -> Floats:
    vectors = np.array([profile.describe(picture(face)).vector for face in faces], np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


if __name__ == "__main__":
    main()
