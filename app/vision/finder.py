"""Finds the faces in a photo."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from app.vision.aligner import load_aligner
from app.vision.cropping import NEAR_ENOUGH, cut_face, whole_image
from app.vision.decode import Photo
from app.vision.detectors import Detector, Haar, YuNet
from app.vision.face import Face
from app.vision.geometry import BOX_SIDE, Box, Similarity
from app.vision.scans import SMALLEST_FACE, Scan
from app.vision.yunet_file import read_yunet

__all__ = ["FaceFinder", "rivals", "whole_image"]

_LEAST_SCORE = 2.0
_RIVAL_SHARE = 0.7
_MAX_PROPOSALS = 200


class FaceFinder:
    """Thread-safe."""

    def __init__(self, model_dir: Path | None, min_face_fraction: float = 1 / 6) -> None:
        self._yunet = read_yunet(model_dir)
        self._min_face_fraction = min_face_fraction
        self._local = threading.local()
        self.name = "yunet" if self._yunet else "haar"

    def find(self, photo: Photo, face_side: int = 112) -> list[Face]:
        shorter = min(photo.width, photo.height)
        usual = max(shorter * self._min_face_fraction, 21)
        photo.reduced(usual / face_side / NEAR_ENOUGH)
        for scans in self._rounds(photo, usual):
            if poses := self._search(photo, scans):
                return [cut_face(photo, pose, face_side) for pose in poses]
        return []

    def find_at(self, photo: Photo, box: Box, face_side: int = 112) -> Face | None:
        faces = [face for face in self.find(photo, face_side) if face.box.overlap(box)]
        return max(faces, key=lambda face: face.box.overlap(box), default=None)

    def _rounds(self, photo: Photo, usual: float) -> Iterator[list[Scan]]:
        shorter = min(photo.width, photo.height)
        margin = shorter // 4
        padded = Box(-margin, -margin, photo.width + 2 * margin, photo.height + 2 * margin)
        yield [Scan(photo.bounds, usual), Scan(padded, shorter * 0.6)]
        yield [Scan(padded, max(usual, shorter / 4), roll=roll) for roll in self._detector.turns]
        while usual > SMALLEST_FACE:
            yield [Scan(photo.bounds, max(usual / 2, SMALLEST_FACE), usual * 1.3)]
            usual /= 2

    def _search(self, photo: Photo, scans: Iterable[Scan]) -> list[Similarity]:
        proposals = [proposal for scan in scans for proposal in scan.run(photo, self._detector)]
        proposals.sort(key=lambda proposal: -proposal.support)
        poses: list[Similarity] = []
        for start, support in proposals[:_MAX_PROPOSALS]:
            if any(start.box.overlap(pose.box) > 0.3 for pose in poses):
                continue
            pixels, to_photo = photo.reduced(start.side / BOX_SIDE * 1.6)
            pose, score = load_aligner().locate(pixels, start.then(to_photo.inverse()))
            pose = pose.then(to_photo)
            if score + support > _LEAST_SCORE and not any(
                pose.box.overlap(other.box) > 0.3 for other in poses
            ):
                poses.append(pose)
        return sorted(poses, key=lambda pose: -pose.side)

    @property
    def _detector(self) -> Detector:
        if not hasattr(self._local, "detector"):
            self._local.detector = YuNet(self._yunet) if self._yunet else Haar()
        detector: Detector = self._local.detector
        return detector


def rivals(faces: Sequence[Face]) -> list[Face]:
    """The largest face and those of comparable size."""
    largest = max((face.box.area for face in faces), default=0)
    return [face for face in faces if face.box.area >= largest * _RIVAL_SHARE**2]
