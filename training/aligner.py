"""Trains the aligner: three networks that move landmarks towards a face, and one that says if it is a face."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from app.lbph.contracts import Grey
from app.vision.aligner import WINDOWS, Aligner
from app.vision.geometry import BOX_CENTRE, CANONICAL, Similarity
from app.vision.network import Network
from training.aligner_network import Batch, distance_slope, fit_network, logistic_slope
from training.aligner_scenes import Scene, read_scenes, vary

_BATCH = 256
_COPIES = 10


class Stage(NamedTuple):
    """A network's size and training, and the spread of the errors in pose that it learns to undo."""

    hidden: int
    steps: int
    shift: float
    log_scale: float
    radians: float


STAGES = {
    "coarse": Stage(hidden=80, steps=2500, shift=9.0, log_scale=0.2, radians=0.25),
    "medium": Stage(hidden=64, steps=2000, shift=3.0, log_scale=0.08, radians=0.08),
    "fine": Stage(hidden=64, steps=2500, shift=1.3, log_scale=0.035, radians=0.035),
    "check": Stage(hidden=64, steps=1500, shift=1.0, log_scale=0.04, radians=0.03),
}


def train_aligner(photos: Path, landmarks_csv: Path, excluded_people: set[str], seed: int, out: Path) -> None:
    """Write the weights to `out`, an .npz file. The same photos and seed give the same weights."""
    rng = np.random.default_rng(seed)
    originals = list(read_scenes(photos, landmarks_csv, excluded_people))
    scenes = [vary(scene, rng) for scene in originals for _ in range(_COPIES)]
    networks = {name: train_stage(name, scenes, rng) for name in ("coarse", "medium", "fine")}
    networks["check"] = train_check(Aligner(networks), scenes, rng)
    save_networks(networks, out)


def save_networks(networks: dict[str, Network], out: Path) -> None:
    arrays = {
        key: array for name, network in networks.items() for key, array in network.to_arrays(name).items()
    }
    out.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(out, **arrays)


def train_stage(name: str, scenes: Sequence[Scene], rng: np.random.Generator) -> Network:
    stage, window = STAGES[name], WINDOWS[name]
    poses = [scene.pose for scene in scenes]

    def next_batch() -> Batch:
        features, offsets = [], []
        for chosen, error in zip(
            rng.integers(len(scenes), size=_BATCH), _errors(stage, _BATCH, rng), strict=True
        ):
            start = error.then(poses[chosen])
            features.append(window.features(scenes[chosen].pixels, start))
            offsets.append(start.inverse().apply(scenes[chosen].landmarks))
        return np.array(features), (np.array(offsets) - CANONICAL).view(np.float64).astype(np.float32)

    return fit_network(
        next_batch, distance_slope, hidden=stage.hidden, steps=stage.steps, output_scale=stage.shift, rng=rng
    )


def train_check(aligner: Aligner, scenes: Sequence[Scene], rng: np.random.Generator) -> Network:
    """Faces against whatever else the aligner settles on, which it has made as face-like as it can."""
    stage, window = STAGES["check"], WINDOWS["check"]
    faces = [(scene.pixels, scene.pose) for scene in scenes]
    decoys = [decoy for scene in scenes if (decoy := _decoy(aligner, scene, rng))]
    targets = np.repeat(np.array([[1], [0]], np.float32), _BATCH // 2, axis=0)

    def next_batch() -> Batch:
        views = [kind[i] for kind in (faces, decoys) for i in rng.integers(len(kind), size=_BATCH // 2)]
        jittered = zip(views, _errors(stage, _BATCH, rng), strict=True)
        return np.array(
            [window.features(pixels, error.then(pose)) for (pixels, pose), error in jittered]
        ), targets

    return fit_network(
        next_batch, logistic_slope, hidden=stage.hidden, steps=stage.steps, output_scale=1, rng=rng
    )


def _decoy(aligner: Aligner, scene: Scene, rng: np.random.Generator) -> tuple[Grey, Similarity] | None:
    """Where the aligner ends from a random start, unless that is the face."""
    height, width = scene.pixels.shape
    face = scene.pose
    upright = rng.random() < 0.7
    roll = rng.normal(0, 10) + (0 if upright else rng.choice([90, 180, 270]))
    centre = complex(rng.uniform(0.1, 0.9) * width, rng.uniform(0.1, 0.9) * height)
    start = Similarity.of_square(centre, face.side * np.exp(rng.uniform(-0.9, 0.5)), roll)
    pose = aligner.approach(scene.pixels, start)
    error = np.abs(face.inverse().apply(pose.apply(CANONICAL)) - CANONICAL).mean()
    return (scene.pixels, pose) if error > 9 else None


def _errors(stage: Stage, count: int, rng: np.random.Generator) -> list[Similarity]:
    """Small and large errors mixed, so that a network both reaches far and settles precisely."""
    noise = rng.standard_normal((4, count)) * rng.uniform(0.3, 1.5, count)
    factors = np.exp(noise[0] * stage.log_scale + 1j * noise[1] * stage.radians)
    shifts = BOX_CENTRE * (1 - factors) + (noise[2] + 1j * noise[3]) * stage.shift
    return list(map(Similarity, factors.tolist(), shifts.tolist()))
