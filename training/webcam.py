"""A seeded imitation of a cheap webcam in an office."""

from typing import cast

import cv2
import numpy as np

from app.kernels.arrays import Grey
from app.vision.geometry import Similarity
from training.augment import Light, add_noise, blur, cast_shadows, frame_places, side_light


def through_webcam(pixels: Grey, pose: Similarity, rng: np.random.Generator) -> Grey:
    """Return `pixels`, which show a face at `pose`, in a room's light and after a webcam's processing."""
    x, y = frame_places(pixels.shape, pose)
    lamp = blur(cast_shadows(pixels.shape, rng, pose), rng.uniform(0.5, 4))
    grey = pixels * side_light(pixels.shape, rng, pose) * (lamp + rng.uniform(0.1, 1.2))
    # Automatic exposure sees the whole room, so the face may be nearly black or burnt out.
    level = float(np.exp(rng.uniform(np.log(35), np.log(240))))
    middle = (np.abs(x) < 30) & (np.abs(y - 70) < 30)
    grey = level * (grey / (grey.mean(where=middle) + 1)) ** rng.uniform(0.7, 1.4)
    if rng.random() < 0.6:
        wall = rng.uniform(255, 500) if rng.random() < 0.6 else rng.uniform(30, 255)
        grey += _behind_head(x, y, rng) * (wall - grey)
    grey += blur(grey, 4) * rng.uniform(0, 0.2)  # glare in the lens
    return _processed(blur(grey.astype(np.float32), rng.uniform(0.3, 1.0)), rng)


def as_jpeg(pixels: Grey, rng: np.random.Generator) -> Grey:
    """Return the pixels after JPEG compression of a random quality."""
    jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 90))])[1]
    return cast(Grey, cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))


def _behind_head(x: Light, y: Light, rng: np.random.Generator) -> Light:
    """Return 1 where the room shows beside a plausible head and neck, and 0 on them."""
    half_width = rng.uniform(39, 48) * np.sqrt(np.maximum(1 - (np.maximum(y - 62, 0) / 62) ** 2, 0.4))
    half_width += np.maximum(60 - y, 0) * 0.3
    return cast(Light, np.clip((np.abs(x - rng.normal(0, 2)) - half_width) / 2, 0, 1))


def _processed(grey: Light, rng: np.random.Generator) -> Grey:
    """Apply sensor noise and clipping, then denoising, sharpening and compression."""
    pixels = add_noise(grey, rng, rng.uniform(0, 4))
    if rng.random() < 0.6:
        pixels = cast(Grey, cv2.bilateralFilter(pixels, 5, rng.uniform(4, 20), 2))
    grey = pixels.astype(np.float32)
    grey += (grey - blur(grey, rng.uniform(0.6, 1.5))) * rng.uniform(0, 2)
    pixels = np.clip(grey + 0.5, 0, 255).astype(np.uint8)
    return as_jpeg(pixels, rng) if rng.random() < 0.4 else pixels
