"""Doing once, before the first request, everything that is slow the first time."""

import logging

from app.kernels.jit import compiling
from app.services.lifecycle import warm_profiles
from app.services.lifecycle.compile_helper import Helper
from app.services.service import Service
from app.vision.face import Face

log = logging.getLogger(__name__)


def warm_up(service: Service) -> None:
    """Compile the kernels and load the galleries."""
    compile_kernels(service)
    log.info("loading the galleries")
    service.galleries.refresh_all()


def compile_kernels(service: Service, helper: Helper | None = None) -> None:
    """Run every kernel once, which compiles it or reads it from the cache.

    What a `helper` does not leave in the cache is compiled here after all.
    """
    with compiling() as compiled:
        _warm_vision(service)
        if helper and compiled:  # or else the cache is full already
            helper.wait()
        warm_profiles.warm_profiles(service.settings.model_dir)


def _warm_vision(service: Service) -> None:
    crop = warm_profiles.made_up_crop()
    service.faces.warm_up(crop.to_png())
    face = Face(crop)
    face.landmarks, face.quality  # noqa: B018
