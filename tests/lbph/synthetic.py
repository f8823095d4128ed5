"""Pictures with the smooth shading, noise and flat patches of a photo, and no person in them."""

import cv2
import numpy as np


def picture(seed, height=100, width=None):
    width = width or height
    random = np.random.default_rng(seed)
    shading = cv2.resize(random.uniform(-60, 320, (7, 7)), (width, height), interpolation=cv2.INTER_CUBIC)
    noise = random.normal(0, random.uniform(0.3, 4), (height, width))
    return np.clip(shading + noise, 0, 255).astype(np.uint8)


def retaken(image, seed):
    """The same scene with a few pixels changed."""
    random = np.random.default_rng(seed)
    return np.where(random.random(image.shape) < 0.02, image ^ 7, image)
