"""Real faces, altered so little that whether they match never hangs on the thresholds' tuning."""

import io
from functools import cache

import numpy as np
from PIL import Image, ImageEnhance

from harness.data import photos_by_person, shared
from tests.pictures import encoded

SIZE = (640, 424)
_ORIENTATION = 0x0112


@cache
def photo(*people, brightness=1.0):
    """The first photo of each of these Caltech people, side by side, as a JPEG."""
    everyone = list(photos_by_person("caltech").values())
    shots = [Image.open(everyone[person][0]).convert("RGB").resize(SIZE) for person in people]
    lit = [ImageEnhance.Brightness(shot).enhance(brightness) for shot in shots]
    return encoded(np.hstack(lit), "JPEG", quality=92)


def case(name):
    return shared(f"../cases/{name}").read_bytes()


def webcam_frames(person):
    """Four frames of person 0 or 1, who are NUAA people with frames well clear of the limit on blur."""
    return [path.read_bytes() for path in photos_by_person("nuaa")[("p04", "p11")[person]][:4]]


def stored_on_its_side(image, file_format):
    """As a phone saves it: turned pixels, and a tag that turns them back."""
    exif = Image.Exif()
    exif[_ORIENTATION] = 6
    return encoded(np.rot90(Image.open(io.BytesIO(image))), file_format, exif=exif)
