"""Drawing glasses, sunglasses, a mask, a scarf or a tight headscarf on a face, or turning it into blocks.

A cover's look follows from its kind and its style number alone, so the same cover can be put on everybody.
Shapes are laid out in the canonical frame, where the eyes lie at y = 54 and the base of the nose at y = 80.
"""

from collections.abc import Callable, Iterator
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Grey
from app.vision.geometry import Similarity
from training.augment import Light, frame_places

# Training draws only the styles from this number up, which leaves the lower ones for evaluation.
FIRST_TRAINING_STYLE = 1000

# A layer says how much of each pixel a part hides, from 0 to 1, and the part's grey level.
Layer = tuple[Light, Light | float]
# A design is given each pixel's x, measured from the middle of the face, and its y.
Design = Callable[[Light, Light, np.random.Generator], Iterator[Layer]]


def covered(pixels: Grey, pose: Similarity, kind: str, style: int) -> Grey:
    """Return a copy of `pixels` in which the face at `pose` wears a cover. `kind` is one of `COVERS`."""
    if kind == "blocks":
        return _in_blocks(pixels, np.random.default_rng(style).uniform(12, 28) / pose.side)
    x, y = frame_places(pixels.shape, pose)
    drawn = pixels.astype(np.float32)
    for opacity, grey in _DESIGNS[kind](x, y, np.random.default_rng(style)):
        drawn += opacity * (grey - drawn)
    return cast(Grey, np.clip(drawn + 0.5, 0, 255).astype(np.uint8))


def _in_blocks(pixels: Grey, shrink: float) -> Grey:
    small = cv2.resize(pixels, None, None, shrink, shrink, cv2.INTER_AREA)
    return cast(Grey, cv2.resize(small, pixels.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT))


def _glasses(x: Light, y: Light, rng: np.random.Generator, tint: float = 0.0) -> Iterator[Layer]:
    apart, level = rng.uniform(17, 20), rng.uniform(52.5, 56.5)
    width = rng.uniform(11, apart - 1.5)
    height = min(width * rng.uniform(0.55, 1.15), 15)
    across, down = np.abs(x) - apart, y - level
    # The power takes the lens from an ellipse to nearly a rectangle.
    power = float(rng.choice([2, 2, 3, 4, 10]))
    radius = (np.abs(across / width) ** power + np.abs(down / height) ** power) ** (1 / power)
    outside_lens = (radius - 1) * np.hypot(across, down) / np.maximum(radius, 1e-3)
    if tint:
        yield tint * _within(outside_lens), rng.uniform(0, 45)
    bar = np.abs(down + height * rng.uniform(0, 0.6))
    bar[(outside_lens < 0) | (np.abs(x) > rng.uniform(36, 48))] = np.inf
    frame = np.minimum(np.where(radius > 0.3, np.abs(outside_lens), np.inf), bar) - rng.uniform(0.4, 2.2)
    yield _within(frame), rng.uniform(0, 50) if rng.random() < 0.85 else rng.uniform(50, 230)


def _sunglasses(x: Light, y: Light, rng: np.random.Generator) -> Iterator[Layer]:
    return _glasses(x, y, rng, tint=min(1.0, rng.uniform(0.7, 1.3)))


def _mask(x: Light, y: Light, rng: np.random.Generator) -> Iterator[Layer]:
    top = rng.uniform(62, 76) + max(0.0, rng.uniform(-0.08, 0.3)) * np.abs(x)
    side = rng.uniform(32, 46) - rng.uniform(0, 0.012) * np.maximum(y - 84, 0) ** 2
    grey = rng.uniform(150, 245) if rng.random() < 0.7 else rng.uniform(10, 150)
    if rng.random() < 0.5:
        yield _within(np.abs(y - 88 + 0.55 * np.abs(x)) - 0.7) * (np.abs(x) > 30), grey
    outline = np.maximum(np.maximum(top - y, y - rng.uniform(108, 128)), np.abs(x) - side)
    yield _within(outline), _cloth(x, y, grey, rng, slant=0.0)


def _scarf(x: Light, y: Light, rng: np.random.Generator) -> Iterator[Layer]:
    top = rng.uniform(78, 98) + rng.normal(0, 0.05) * x - max(0.0, rng.uniform(-0.003, 0.006)) * x**2
    yield _within(top - y), _cloth(x, y, rng.uniform(20, 200), rng, slant=float(rng.choice([0, 0.3, 3])))


def _headscarf(x: Light, y: Light, rng: np.random.Generator) -> Iterator[Layer]:
    width, top, bottom = rng.uniform(27, 42), rng.uniform(25, 47), rng.uniform(100, 125)
    radius = np.hypot(x / width, (2 * y - top - bottom) / (bottom - top))
    yield _within((1 - radius) * width), _cloth(x, y, rng.uniform(5, 230), rng, slant=3.0)


def _cloth(x: Light, y: Light, grey: float, rng: np.random.Generator, slant: float) -> Light:
    """Return a cloth's grey levels: flat, or with any of shading, folds, stripes and a weave."""
    shading, folds, stripes, weave = (rng.random(4) * (rng.random(4) < 0.4)).tolist()
    angle = slant * rng.uniform(-0.5, 0.5)
    along = x * float(np.sin(angle)) + (y - rng.uniform(0, 0.004) * x**2 * (folds > 0)) * float(np.cos(angle))
    wave = np.sin(along * (2 * np.pi / rng.uniform(5, 16)) + rng.uniform(0, 2 * np.pi))
    lines = _within(3 * (rng.uniform(0, 0.9) - wave))
    threads = (rng.standard_normal((8, 2)) * rng.uniform(0.3, 1.2)).tolist()
    grain = sum(np.sin(across * x + down * y) for across, down in threads)
    pattern = 0.12 * folds * wave - 0.5 * stripes * lines + 0.12 * weave * grain
    return cast(Light, grey * (1 - shading * (x / 70) ** 2 + pattern))


def _within(distance: NDArray[np.floating]) -> Light:
    """Return the share of each pixel that a shape hides, given how far outside the shape the pixel lies."""
    return cast(Light, np.clip(0.5 - distance, 0, 1))


_DESIGNS: dict[str, Design] = {
    "glasses": _glasses,
    "sunglasses": _sunglasses,
    "mask": _mask,
    "scarf": _scarf,
    "headscarf": _headscarf,
}
COVERS = (*_DESIGNS, "blocks")
