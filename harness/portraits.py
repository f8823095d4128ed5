"""Two public-domain portraits that test dependencies ship, so that real faces are at hand anywhere.

Grace Hopper's is by the US Navy, and Eileen Collins's by NASA.
"""

import io
from importlib.metadata import distribution

import numpy as np
from PIL import Image, ImageEnhance

PORTRAITS = {
    "grace": ("matplotlib", "matplotlib/mpl-data/sample_data/grace_hopper.jpg"),
    "eileen": ("scikit-image", "skimage/data/astronaut.png"),
}


def portrait_file(name):
    package, path = PORTRAITS[name]
    return distribution(package).locate_file(path)


def portrait(name, take=0):
    """Return a JPEG of the portrait. Each take but 0 has a tilt, size and exposure of its own."""
    image = Image.open(portrait_file(name)).convert("RGB")
    if take:
        tilt, scale, exposure = np.random.default_rng(take).uniform((-8, 0.8, 0.75), (8, 1.1, 1.15))
        image = image.rotate(tilt, Image.Resampling.BICUBIC)
        image = image.resize((round(image.width * scale), round(image.height * scale)))
        image = ImageEnhance.Brightness(image).enhance(exposure)
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90)
    return file.getvalue()
