"""The contract between a profile and the rest of the service, which never asks which profile it has."""

import inspect
import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

from app.errors import Refusal
from app.kernels.arrays import Distances, Grey, Histograms, Vector
from app.matching.thresholds import Rule, ScoreScale
from app.search.index import ExactIndex
from app.vision.face import Face

# A face's box is kept at this many pixels a side, which is finer than the canonical frame.
KEPT_SIDE = 112


class Description(NamedTuple):
    """What is stored of a face beside its crop. The vector derives from the histograms, and is searched."""

    histograms: Histograms
    vector: Vector


class DistanceMap(NamedTuple):
    """Where on a face a distance comes from. The two pictures show the part that lies under the grid."""

    shares: Distances  # (rows, columns); they add up to the distance
    face: Grey
    pattern: Grey  # the LBP code of each pixel


class Profile(ABC):
    """One way to describe and compare faces.

    A subclass is a frozen dataclass whose compared fields are its options. Equal profiles give comparable
    vectors.
    """

    # Without this, a collection may set `keep_faces` to false.
    needs_crops: ClassVar[bool] = True
    # Without this, a ready-made crop is taken as it is: it need not be a face, and it matches only its like.
    aligns_every_face: ClassVar[bool] = True
    # With this, `scale` differs from one sample to the next.
    scale_varies: ClassVar[bool] = False
    # Photos of one person whose score is under this are like frames of one sitting.
    same_sitting_score: ClassVar[float]
    # This is the advice to a user whose photos the profile seldom names.
    advice_when_struggling: ClassVar[str] = (
        "Enrol three photos of each person, taken by the camera that will match them."
    )

    @classmethod
    def variants(cls) -> Sequence["Profile"]:
        """Return profiles that between them use every kernel, so that the start can compile them all."""
        return [cls()]

    @classmethod
    def file(cls, name: str) -> Path:
        """Return the path of a file that ships beside the profile's code."""
        return Path(inspect.getfile(cls)).with_name(name)

    def with_models(self, folder: Path) -> Self:
        """Return an equal profile that looks in `folder` for any model file that it needs."""
        return self

    def load(self) -> None:  # noqa: B027
        """Get ready to describe faces, or refuse with `model_unavailable` and say what to install."""

    @property
    @abstractmethod
    def version(self) -> str:
        """Return a name that changes whenever the same landmarks on a crop would give another description."""

    @property
    @abstractmethod
    def max_distance(self) -> float:
        """Return the upper end of the range of distances, which starts at 0."""

    @property
    def crop_side(self) -> int | None:
        """Return the side in pixels to which a face may be shrunk, or None if it must keep its own."""
        return KEPT_SIDE

    def side_behind(self, stored_histograms: bytes) -> int | None:
        """Return about how wide a square face these histograms came from, if they show it."""
        return None

    @abstractmethod
    def align(self, face: Face) -> Grey:
        """Return the picture of a found face that `histograms` takes."""

    @abstractmethod
    def histograms(self, face: Grey) -> Histograms:
        """Return the flat histograms of an aligned face."""

    def vector(self, histograms: Histograms) -> Vector:
        """Return the form that is searched, which is `histograms` itself where nothing is derived."""
        return histograms

    def describe(self, face: Grey) -> Description:
        """Return the histograms and the vector of an aligned face."""
        histograms = self.histograms(face)
        return Description(histograms, self.vector(histograms))

    @abstractmethod
    def read_histograms(self, stored: bytes) -> Histograms:
        """Return stored histograms. Raise ValueError for bytes that this profile cannot have made."""

    def read_vector(self, stored: bytes) -> Vector:
        """Return a stored vector. Raise ValueError for bytes that this profile cannot have made."""
        return self.read_histograms(stored)

    @abstractmethod
    def distances(self, probe: Vector, others: Sequence[Vector]) -> Distances:
        """Return the probe's distance to each of `others`, to the digit what an index would report."""

    @abstractmethod
    def new_index(self) -> ExactIndex:
        """Return an empty index for this profile's vectors."""

    @property
    def rule(self) -> Rule:
        """Return the constants of the automatic thresholds, from `rule.json` beside the subclass."""
        return _rule_of(type(self))

    def scale(self, sample: Vector | None) -> ScoreScale:
        """Return how distances to this sample map to the rule's scores. None stands for an unknown sample."""
        return ScoreScale()

    @abstractmethod
    def crowding(self, probe: Vector, sample: Vector, scale: ScoreScale) -> float:
        """Return how much of two faces' likeness many other people would share: 0 for ordinary faces."""

    def turned_threshold(self, threshold: float, turn: float) -> float:
        """Return how far a turned face may lie from a frontal one, given their `threshold` as a pair.

        A liveness check uses it, once the frontal face has matched. `turn` is about 0.37 at 45 degrees.
        """
        return 1.4 * threshold

    def explain(self, face: Grey, enrolled: Histograms) -> DistanceMap:
        """Split the distance between an aligned face and an enrolled sample among the cells of the face."""
        raise Refusal("invalid_request", "This collection's profile cannot say where a distance comes from.")


@cache
def _rule_of(profile: type[Profile]) -> Rule:
    return Rule(**json.loads(profile.file("rule.json").read_bytes()))
