"""Seeded imitations of bad light and bad cameras. Press photos have little of either; kiosks have both."""

from functools import cache
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from app.kernels.arrays import Grey
from app.vision.geometry import BOX_CENTRE, FRAME_SIDE, Similarity

Light = NDArray[np.float32]

_IN_FRAME = Similarity(1, 0)
_LAMPS = 768


def degrade(
    face: Grey, rng: np.random.Generator, pose: Similarity = _IN_FRAME, harsh_share: float = 0.5
) -> Grey:
    """Return `face` under random light, blur and noise. A `harsh_share` of calls cast hard shadows.

    `pose` says where the face is; by default `face` is the whole canonical frame.
    """
    harsh = rng.random() < harsh_share
    light = cast_shadows(face.shape, rng, pose) if harsh else side_light(face.shape, rng, pose)
    if rng.random() < 0.2:
        light *= shadow_edge(face.shape, rng, pose)
    lit = face * light
    if rng.random() < 0.4:
        lit = blur(lit, rng.uniform(0.5, 1.8) * abs(pose.factor))
    return add_noise(lit, rng, rng.uniform(0, 1.2) if harsh or rng.random() < 0.6 else rng.uniform(1, 4))


def side_light(shape: tuple[int, ...], rng: np.random.Generator, pose: Similarity = _IN_FRAME) -> Light:
    """Return a gain for each pixel, of this `shape`, that falls off smoothly in one direction."""
    slope = np.clip(_ramp(shape, rng, pose) * rng.uniform(0, 0.02), -2, 0.4)
    return cast(Light, np.exp(slope + rng.uniform(-0.7, 0.1)))


def shadow_edge(shape: tuple[int, ...], rng: np.random.Generator, pose: Similarity = _IN_FRAME) -> Light:
    """Return a gain for each pixel that draws the straight shadow of a door frame or a hat."""
    lit = np.clip((_ramp(shape, rng, pose) + rng.uniform(-10, 30)) / rng.uniform(2, 12), 0, 1)
    return cast(Light, lit + (1 - lit) * rng.uniform(0.15, 0.6))


def cast_shadows(shape: tuple[int, ...], rng: np.random.Generator, pose: Similarity = _IN_FRAME) -> Light:
    """Return a gain for each pixel that draws a made-up head's shading and shadows under one lamp."""
    lamp = _lamp(int(rng.integers(_LAMPS)))
    direct = _sample(lamp, _matrix(pose.inverse()), (shape[1], shape[0]))
    ambient = float(np.exp(rng.uniform(np.log(0.015), np.log(0.35))))
    return direct * rng.uniform(0.6, 1.4) + ambient


def frame_places(shape: tuple[int, ...], pose: Similarity) -> tuple[Light, Light]:
    """Return each pixel's x, from the middle of the face, and y in the canonical frame, both of `shape`."""
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    places = pose.inverse().apply(columns + 1j * rows)
    return (places.real - BOX_CENTRE.real).astype(np.float32), places.imag.astype(np.float32)


def blur(image: Light, sigma: float) -> Light:
    return cast(Light, cv2.GaussianBlur(image, (0, 0), sigma))


def add_noise(image: Light, rng: np.random.Generator, sigma: float) -> Grey:
    """Return the image as bytes, with uniform noise whose standard deviation is `sigma`."""
    noise = (rng.random(image.shape, np.float32) - 0.5) * (sigma * 12**0.5)
    return cast(Grey, np.clip(image + noise + 0.5, 0, 255).astype(np.uint8))


def _matrix(move: Similarity) -> NDArray[np.float64]:
    factor, shift = move
    return np.array([[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag]])


def _ramp(shape: tuple[int, ...], rng: np.random.Generator, pose: Similarity) -> Light:
    """Return the distance from the middle of the face along a random direction, in units of the frame."""
    direction = complex(np.exp(2j * np.pi * rng.random())) / abs(pose.factor)
    x = (np.arange(shape[1], dtype=np.float32) - pose.centre.real) * direction.real
    y = (np.arange(shape[0], dtype=np.float32) - pose.centre.imag) * direction.imag
    return cast(Light, x + y[:, None])


def _head(rng: np.random.Generator) -> Light:
    """Return the depth of a plausible head over the canonical frame, towards the camera."""
    y, x = np.mgrid[:FRAME_SIDE, :FRAME_SIDE].astype(np.float32)
    x = np.abs(x - 55.5)

    def bump(across: float, down: float, width: float, height: float, rise: float) -> Light:
        spread = ((x - across) / width) ** 2 + ((y - down) / height) ** 2
        return cast(Light, rise * rng.uniform(0.6, 1.4) * np.exp(-spread / 2))

    roundness = 1 - (x / rng.uniform(39, 47)) ** 2 - ((y - 62) / rng.uniform(62, 80)) ** 2
    skull = rng.uniform(28, 42) * np.sqrt(np.maximum(roundness, 0.01))
    ridge = np.interp(y, [48, 56, rng.uniform(72, 76), 78, 82], [0, 2, 13, 11, 0]) * rng.uniform(0.75, 1.25)
    nose = ridge * np.exp(-((x / np.interp(y, [50, 78], [3.5, rng.uniform(4.5, 6.5)])) ** 2) / 2)
    eyes = bump(16, 53, 9, 5.5, -6) + bump(17.5, 54, 5, 3, 2.5) + bump(16, 44, 11, 3, 1.5)
    cheeks = bump(23, 70, 8, 8, 2) + bump(8, 77, 2.5, 3, 2.5)
    mouth = bump(0, 89, 10, 3, 2.5) + bump(0, 96, 9, 2.2, 2) + bump(0, 102, 9, 2.5, -2)
    return blur((skull + nose + eyes + cheeks + mouth).astype(np.float32), 1.0)


@cache
def _lamp(number: int) -> Light:
    """Return Lambert's shading of one head under one lamp, less what the head hides from the lamp."""
    rng = np.random.default_rng(number)
    depth = _head(rng)
    azimuth, elevation = np.radians(rng.uniform(-105, 105)), np.radians(rng.uniform(-45, 70))
    x, y, z = np.sin(azimuth) * np.cos(elevation), -np.sin(elevation), np.cos(azimuth) * np.cos(elevation)
    slope_y, slope_x = np.gradient(depth)
    shading = np.maximum(z - x * slope_x - y * slope_y, 0) / np.sqrt(1 + slope_x**2 + slope_y**2)
    hidden = np.zeros(depth.shape, bool)
    for distance in range(2, 50, 2):
        towards_lamp = _matrix(Similarity(1, complex(x, y) * distance))
        hidden |= _sample(depth, towards_lamp, (FRAME_SIDE, FRAME_SIDE)) > depth + z * distance + 0.3
    return blur((shading * ~hidden).astype(np.float32), rng.uniform(0.6, 1.5))


def _sample(light: Light, to_source: NDArray[np.float64], size: tuple[int, int]) -> Light:
    """Sample at the places where a 2x3 matrix sends the result's pixels."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cast(Light, cv2.warpAffine(light, to_source, size, flags=flags, borderMode=cv2.BORDER_REPLICATE))
