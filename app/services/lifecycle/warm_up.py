"""Doing once, before the first request, everything that is slow the first time."""

import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from app.kernels.jit import compiling
from app.services.lifecycle import warm_profiles
from app.services.service import Service
from app.vision.face import Face

log = logging.getLogger(__name__)


def warm_up(service: Service) -> None:
    """Compile the kernels and load the galleries."""
    compile_kernels(service)
    log.info("loading the galleries")
    service.galleries.refresh_all()


def compile_kernels(service: Service, with_helper: bool = False) -> None:
    """Run every kernel once, which compiles it or reads it from the cache.

    Numba compiles on one thread, so a helper process can take half. What it does not leave in the cache is
    compiled here after all.
    """
    models = service.settings.model_dir
    with compiling() as compiled, _helper(models) if with_helper else nullcontext() as helper:
        _warm_vision(service)
        if helper and compiled:  # or else the cache is full already
            helper.wait()
        warm_profiles.warm_profiles(models)


@contextmanager
def _helper(models: Path) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(
        [sys.executable, "-P", "-m", warm_profiles.__name__, models],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stderr=subprocess.DEVNULL,  # any error will happen again here
    ) as helper:
        try:
            yield helper
        finally:
            helper.kill()


def _warm_vision(service: Service) -> None:
    crop = warm_profiles.made_up_crop()
    service.faces.warm_up(crop.to_png())
    face = Face(crop)
    face.landmarks, face.quality  # noqa: B018
