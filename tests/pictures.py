"""Made-up "people", for tests that need no real face and so run anywhere. Send them with detect=false."""

import io
import struct
import zlib

import cv2
import numpy as np
from PIL import Image

from harness.data import photos_by_person


def encoded(pixels, file_format="PNG", **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, file_format, **options)
    return file.getvalue()


def texture(person, photo=0, side=100):
    """A patchwork of gratings that is the person's own, under noise that is the photo's own."""
    rng = np.random.default_rng(person)
    angle, phase = (cv2.resize(rng.uniform(0, 7, (5, 5)), (side, side), interpolation=0) for _ in range(2))
    y, x = np.mgrid[:side, :side]
    pattern = 128 + 80 * np.sin(0.8 * (x * np.cos(angle) + y * np.sin(angle)) + phase)
    noise = np.random.default_rng([person, photo]).normal(0, 1, pattern.shape)
    return (pattern + noise).clip(0, 255).astype(np.uint8)


def real_face(person, photo=0, side=100):
    """One photo of one of ORL's forty people, under noise that is the photo's own."""
    face = cv2.imread(str(list(photos_by_person("orl").values())[person][0]), cv2.IMREAD_GRAYSCALE)
    noise = np.random.default_rng([person, photo]).normal(0, 1, (side, side))
    return (cv2.resize(face[12:104], (side, side)) + noise).clip(0, 255).astype(np.uint8)


def picture(person, photo=0, side=100):
    return encoded(texture(person, photo, side))


def blank(level=128):
    return encoded(np.full((240, 320), level, np.uint8))


def declaring(width, height):
    """A small PNG whose header claims this size."""
    png = picture(0)
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
