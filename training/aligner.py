"""Train the aligner: three networks that move landmarks towards a face, and one that checks it is one."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from app.kernels.arrays import Grey
from app.vision.aligning.aligner import FINE_PATCH_STEP, PATCH_STEP, REGIONS, WEIGHTS, Aligner
from app.vision.aligning.network import FaceRegion, Network, region_features
from app.vision.geometry import CANONICAL, Similarity
from training.aligner_decoys import Decoy, find_decoys
from training.aligner_network import Batch, distance_gradient, fit_network, logistic_gradient
from training.aligner_scenes import Scene, random_errors, read_scenes, vary
from training.photos import validation_people

_BATCH = 256
_COPIES = 10


class Stage(NamedTuple):
    """A network's size and training, and the spread of the errors in pose that it learns to undo."""

    hidden: int
    steps: int
    shift: float
    log_scale: float
    radians: float

    def errors(self, rng: np.random.Generator) -> list[Similarity]:
        return random_errors(_BATCH, self.shift, self.log_scale, self.radians, rng)


STAGES = {
    "coarse": Stage(hidden=80, steps=3000, shift=9.0, log_scale=0.2, radians=0.25),
    "medium": Stage(hidden=64, steps=2000, shift=3.0, log_scale=0.08, radians=0.08),
    "fine": Stage(hidden=80, steps=5000, shift=1.3, log_scale=0.04, radians=0.035),
    "check": Stage(hidden=64, steps=2500, shift=1.0, log_scale=0.04, radians=0.03),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.aligner", description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder with a sub-folder a person")
    parser.add_argument("landmarks", type=Path, help="a CSV of five points a photo")
    parser.add_argument("pairs", type=Path, help="LFW's pairs; the people of folds 6 and 7 are left out")
    options = parser.parse_args()
    # The number of threads changes how sums are rounded, and so the weights.
    with threadpool_limits(1):
        train_aligner(options.photos, options.landmarks, validation_people(options.pairs), 0, WEIGHTS)


def train_aligner(photos: Path, landmarks_csv: Path, excluded_people: set[str], seed: int, out: Path) -> None:
    """Write the weights to `out`, an .npz file. The same photos and seed give the same weights."""
    rng = np.random.default_rng(seed)
    originals = list(read_scenes(photos, landmarks_csv, excluded_people))
    scenes = [vary(scene, FINE_PATCH_STEP, rng) for scene in originals for _ in range(_COPIES)]
    networks = {"fine": train_stage("fine", scenes, rng)}
    scenes = [vary(scene, PATCH_STEP, rng) for scene in originals for _ in range(_COPIES)]
    networks |= {name: train_stage(name, scenes, rng) for name in ("coarse", "medium")}
    decoys = find_decoys(Aligner(networks), originals, scenes, rng)
    networks["check"] = train_check(scenes, decoys, rng)
    save_networks(networks, out)


def save_networks(networks: dict[str, Network], out: Path) -> None:
    """Write the networks, by their stages' names, to one .npz file."""
    arrays = {
        f"{name}.{field}": array
        for name, network in networks.items()
        for field, array in network._replace(first=network.first.T.copy())._asdict().items()
    }
    out.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(out, **arrays)


def train_stage(name: str, scenes: Sequence[Scene], rng: np.random.Generator) -> Network:
    """Return the stage's network, which learns the landmarks' offsets from a slightly wrong pose."""
    stage, region = STAGES[name], REGIONS[name]
    poses = [scene.pose for scene in scenes]

    def next_batch() -> Batch:
        features, offsets = [], []
        for chosen, error in zip(rng.integers(len(scenes), size=_BATCH), stage.errors(rng), strict=True):
            start = error.then(poses[chosen])
            features.append(_features(region, scenes[chosen].pixels, start))
            offsets.append(start.inverse().apply(scenes[chosen].landmarks))
        return np.array(features), (np.array(offsets) - CANONICAL).view(np.float64).astype(np.float32)

    return fit_network(
        next_batch,
        distance_gradient,
        hidden=stage.hidden,
        steps=stage.steps,
        output_scale=stage.shift,
        rng=rng,
    )


def train_check(scenes: Sequence[Scene], decoys: Sequence[Decoy], rng: np.random.Generator) -> Network:
    """Return the network that tells the scenes' faces from the decoys."""
    stage, region = STAGES["check"], REGIONS["check"]
    faces = [(scene.pixels, scene.pose) for scene in scenes]
    targets = np.repeat(np.array([[1], [0]], np.float32), _BATCH // 2, axis=0)

    def next_batch() -> Batch:
        views = [kind[i] for kind in (faces, decoys) for i in rng.integers(len(kind), size=_BATCH // 2)]
        jittered = zip(views, stage.errors(rng), strict=True)
        return np.array(
            [_features(region, pixels, error.then(pose)) for (pixels, pose), error in jittered]
        ), targets

    return fit_network(
        next_batch, logistic_gradient, hidden=stage.hidden, steps=stage.steps, output_scale=1, rng=rng
    )


def _features(region: FaceRegion, pixels: Grey, pose: Similarity) -> Grey:
    return region_features(pixels, region, complex(pose.factor), complex(pose.shift))


if __name__ == "__main__":
    main()
