"""The neural profile: the aligned grey face goes through SFace, and vectors are compared by their cosine."""

import threading
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from app.errors import Refusal
from app.host.model_files import DEFAULT_FOLDER, SFACE
from app.kernels.arrays import Grey, Histograms, Vector
from app.matching.cosine_profile import CosineProfile, as_vector
from app.vision.face import Face

if TYPE_CHECKING:
    from app.neural.network import SFace

# Raise it with any change to the code that would give the same crop another vector.
CODE_VERSION = 1
_FACE_SHAPE = (112, 112)
_EXTRA_PACKAGES = ("onnx", "onnxruntime")
_loading = threading.Lock()


@dataclass(frozen=True)
class NeuralProfile(CosineProfile):
    """This profile has no options. Only describing a face needs the model, so galleries open without it.

    It has no histograms: the bytes of the vector are stored and exported in their place.
    """

    same_sitting_score = 0.11

    model_dir: Path = field(default=DEFAULT_FOLDER, compare=False)

    def with_models(self, folder: Path) -> Self:
        return type(self)(folder)

    def load(self) -> None:
        self._network()

    @property
    def version(self) -> str:
        return f"neural-{CODE_VERSION}-{SFACE.sha256[:12]}"

    def align(self, face: Face) -> Grey:
        return face.aligned()

    def histograms(self, face: Grey) -> Histograms:
        if face.shape != _FACE_SHAPE or face.dtype != np.uint8:
            raise ValueError(f"expected a face of {_FACE_SHAPE} bytes, not {face.shape} {face.dtype}")
        return as_vector(self._network().embed(face)).view(np.uint8)

    def vector(self, histograms: Histograms) -> Vector:
        return histograms.view(np.int8)

    def read_histograms(self, stored: bytes) -> Histograms:
        return self.read_vector(stored).view(np.uint8)

    def _network(self) -> "SFace":
        with _loading:
            return _load_network(self.model_dir.absolute())


@cache
def _load_network(folder: Path) -> "SFace":
    """Load the model once. A refusal is not cached, so a server finds the file as soon as it is there."""
    model, steps = SFACE.read(folder), []
    if not all(find_spec(package) for package in _EXTRA_PACKAGES):
        steps.append("`pip install '.[neural]'` in the lbph-service folder")
    if model is None:
        steps.append(f"`lbph models pull {SFACE.name}` with LBPH_MODEL_DIR={folder}")
    if model is None or steps:
        detail = f"The neural profile is not installed. On the server, run {' and '.join(steps)}."
        raise Refusal("model_unavailable", detail)
    from app.neural.network import SFace

    return SFace(model)
