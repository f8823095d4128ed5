"""Finding the faces in a photo."""

import threading
from collections.abc import Sequence
from pathlib import Path

from app.vision.cropping import NEAR_ENOUGH, cut_face, whole_image
from app.vision.decoding.photo import Photo, TurnedPhoto
from app.vision.face import Face
from app.vision.finding.detectors import Detector, Haar, YuNet
from app.vision.finding.passes import RIVAL_SHARE, TINIEST_FACE, Effort, Search
from app.vision.geometry import Box
from app.weights.model_files import YUNET

__all__ = ["FaceFinder", "rivals", "whole_image"]

# With this overlap a face is plainly the one that a caller's box means.
_SAME_BOX = 0.5
# Scenery seldom gets this far, so a photo with such a face is the right way up.
_PLAIN_EVIDENCE = 5.0


class FaceFinder:
    """A finder that uses YuNet if its file is in `model_dir`, and Haar otherwise. Threads may share one."""

    def __init__(self, model_dir: Path | None, min_face_fraction: float = 1 / 6) -> None:
        self._yunet_weights = YUNET.read(model_dir) if model_dir else None
        self._min_face_fraction = min_face_fraction
        self._of_thread = threading.local()
        self.name = "yunet" if self._yunet_weights else "haar"

    def find(self, photo: Photo, face_side: int = 112) -> list[Face]:
        """Return the faces, largest first. One under half the largest one's side may be left out."""
        return _cut_faces(photo, self._search(photo, face_side, Effort.GROUPS), face_side)

    def find_any_way_up(
        self, photo: Photo, face_side: int = 112, box: Box | None = None
    ) -> tuple[TurnedPhoto, list[Face]]:
        """Return the photo the right way up, and what `find`, or `find_at` with a `box`, finds in that.

        It is slower than they are, and also seeks tilted rivals to a single upright face.
        """
        ways_up = [TurnedPhoto(photo, quarters) for quarters in (0, 1, 3, 2)]
        if box:
            for turned in ways_up:
                if face := self.find_at(turned, turned.to_original.inverse().moved_box(box), face_side):
                    return turned, [face]
            return ways_up[0], []
        searches = {}
        for turned in ways_up:
            searches[turned] = self._search(turned, face_side, Effort.RIVALS)
            if searches[turned].evidence >= _PLAIN_EVIDENCE:
                break
        upright = max(searches, key=lambda turned: searches[turned].evidence)
        return upright, _cut_faces(upright, searches[upright], face_side)

    def find_at(self, photo: Photo, box: Box, face_side: int = 112) -> Face | None:
        """Return the face that overlaps `box` most, however small it is beside the others, or None."""
        wanted = box.intersection(photo.bounds)
        if not wanted.area:
            return None
        poses = self._search(photo, face_side, Effort.LARGE_FACES).poses
        if not any(pose.box.intersection(photo.bounds).overlap(wanted) >= _SAME_BOX for pose in poses):
            side = min(wanted.width, wanted.height)
            surroundings = wanted.grown(max(side // 2, 2 * TINIEST_FACE)).intersection(photo.bounds)
            smallest = max(side / 3, TINIEST_FACE)
            nearby = Search(photo, self._detector, surroundings, smallest, Effort.SMALL_FACES)
            # A face that both searches saw keeps the crop that `find` gives it.
            poses += [
                new for new in nearby.poses if all(new.box.overlap(old.box) < _SAME_BOX for old in poses)
            ]
        best = max(poses, key=lambda pose: pose.box.overlap(wanted), default=None)
        return cut_face(photo, best, face_side) if best and best.box.overlap(wanted) else None

    def _search(self, photo: Photo, face_side: int, effort: Effort) -> Search:
        smallest = max(min(photo.width, photo.height) * self._min_face_fraction, TINIEST_FACE)
        # Decode once, at a size that gives even the smallest of these faces a sharp crop.
        photo.reduced(smallest / face_side / NEAR_ENOUGH)
        return Search(photo, self._detector, photo.bounds, smallest, effort)

    @property
    def _detector(self) -> Detector:
        if not hasattr(self._of_thread, "detector"):
            self._of_thread.detector = YuNet(self._yunet_weights) if self._yunet_weights else Haar()
        detector: Detector = self._of_thread.detector
        return detector


def _cut_faces(photo: Photo, search: Search, face_side: int) -> list[Face]:
    return sorted(
        (cut_face(photo, pose, face_side) for pose in search.poses), key=lambda face: -face.box.area
    )


def rivals(faces: Sequence[Face]) -> list[Face]:
    """Return the largest face and those of comparable size."""
    largest = max((face.box.area for face in faces), default=0)
    return [face for face in faces if face.box.area >= largest * RIVAL_SHARE**2]
