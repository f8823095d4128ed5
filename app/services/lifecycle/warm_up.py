"""Doing once, before the first request, everything that is slow the first time."""

import cv2
import numpy as np

from app.lbph.classic.profile import ClassicProfile
from app.lbph.classic.store import UNSKETCHED
from app.lbph.robust.profile import RobustProfile
from app.matching.gallery import Gallery
from app.matching.profile import Profile
from app.search.index import Entry
from app.services.pipeline import describe, face_side
from app.services.service import Service
from app.vision.decode import open_photo
from app.vision.finder import whole_image

_SIDE = 120


def warm_up(service: Service) -> None:
    """Compile the kernels and load the galleries."""
    noise = np.random.default_rng(0).integers(0, 256, (_SIDE, _SIDE), dtype=np.uint8)
    image = cv2.imencode(".png", cv2.blur(noise, (3, 3)))[1].tobytes()
    service.faces.warm_up(image)
    # The coarse grid has counts too large for a byte, which have kernels of their own.
    for profile in (RobustProfile(), ClassicProfile(), ClassicProfile(neighbors=2, grid_x=1, grid_y=1)):
        _exercise(profile, image)
    service.galleries.refresh_all()


def _exercise(profile: Profile, image: bytes) -> None:
    face = whole_image(open_photo(image, _SIDE**2), face_side(profile))
    face.quality  # noqa: B018
    histograms, vector = describe(face, profile)
    gallery, stored = Gallery(profile), profile.read_vector(vector.tobytes())
    gallery.add([Entry(key, key % 3, stored) for key in range(UNSKETCHED + 1)])
    gallery.thresholds()
    gallery.nearest(vector, 2)
    gallery.nearest_of(vector, 2)
    gallery.remove([1])
    profile.cell_shares(histograms, profile.read_histograms(histograms.tobytes()))
