"""Where to look for faces, cheapest and likeliest first, and which of a detector's proposals to believe."""

import cmath
import heapq
import math
import threading
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path

import numpy as np

from app.host.model_files import YUNET
from app.vision.aligning.aligner import PATCH_STEP, Sighting, load_aligner
from app.vision.decoding.photo import Photo, TurnedPhoto
from app.vision.face import NEAR_ENOUGH, Face, cut_face
from app.vision.finding.haar import Haar, Proposal, Scan
from app.vision.finding.yunet import YuNet
from app.vision.geometry import CANONICAL, Box, Similarity, warp

Detector = Haar | YuNet

# With this overlap a face is plainly the one that a caller's box means.
_SAME_BOX = 0.5
# Scenery seldom gets this far, so a photo with such a face is the right way up.
_PLAIN_EVIDENCE = 5.0
# Unless a setting says otherwise, faces are first sought from this share of the photo's shorter side.
_USUAL_FRACTION = 1 / 6
# The search for smaller faces ends here, and no search starts below `TINIEST_FACE`. Both are in pixels.
SMALL_FACE = 40
TINIEST_FACE = 20

# The aligner's score and the detector's support must add up to this.
_LEAST_EVIDENCE = 2.5
# A face is of comparable size from this share of the largest one's side.
RIVAL_SHARE = 0.65
# Every face is sought that has this share of the largest one's side.
_SHARE_OF_COMPANION = 0.5
# Once there is a face, weaker proposals are not worth the aligner's time.
_LEAST_SUPPORT_OF_EXTRA = -1.6
# This stands in for a detector's support when the whole image is taken for a face.
_SUPPORT_OF_GUESS = -2.0
_MAX_ROLL = 50
# A view whose grey levels span less than this is blank.
_LEAST_RANGE = 4

# These bound the time spent on a photo with no face. 40 px faces in 12 megapixels are just within reach.
_MAX_SCAN_PIXELS = 3_000_000
_MAX_FALSE_PROPOSALS = 50


class Effort(IntEnum):
    """How far a search goes. Each level adds to the one before."""

    LARGE_FACES = 1
    SMALL_FACES = 2
    GROUPS = 3
    RIVALS = 4


class FaceFinder:
    """A finder that uses YuNet if its file is in `model_dir`, and Haar otherwise. Threads may share one."""

    def __init__(self, model_dir: Path | None, min_face_fraction: float = _USUAL_FRACTION) -> None:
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

    def _search(self, photo: Photo, face_side: int, effort: Effort) -> "Search":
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


class Search:
    """The faces in an `area` of a photo. The first passes seek those whose side is at least `smallest`."""

    def __init__(self, photo: Photo, detector: Detector, area: Box, smallest: float, effort: Effort) -> None:
        self._photo, self._detector, self._area, self._smallest = photo, detector, area, smallest
        self._effort, self._sought_from = effort, smallest
        # Each face is kept under its box.
        self._sightings: dict[Box, Sighting] = {}
        for least_effort, run_pass in self._PASSES:
            if effort >= least_effort:
                run_pass(self)

    @property
    def poses(self) -> list[Similarity]:
        return [sighting.pose for sighting in self._sightings.values()]

    @property
    def evidence(self) -> float:
        """Return the log-odds of the most believable face, or 0 if there is none."""
        return max((sighting.score for sighting in self._sightings.values()), default=0.0)

    def _seek_upright(self) -> None:
        # A caller's box may mean a face of any size, and so may a setting below the usual one.
        is_usual = self._smallest >= min(self._area.width, self._area.height) * _USUAL_FRACTION
        share = _SHARE_OF_COMPANION if is_usual and self._effort >= Effort.GROUPS else 0
        scan = self._scan(self._detector, self._smallest, least_share=share)
        self._sought_from = self._smallest * scan.reach
        self._consider(scan)
        if scan.reach > 1 and not self._sightings:  # what seemed plain to the detector was no face
            self._sought_from = self._smallest
            self._consider(self._scan(self._detector, self._smallest))

    def _seek_tilted(self) -> None:
        """Turned scans cost double, so beside a found face they seek only one of twice its size."""
        shorter = min(self._area.width, self._area.height)
        smallest = max([self._smallest, shorter * _USUAL_FRACTION, *(2 * pose.side for pose in self.poses)])
        if smallest < 0.7 * shorter:
            scans = (self._scan(self._detector, smallest, roll=roll) for roll in self._detector.turns)
            self._consider(*scans)

    def _try_as_tight_crop(self) -> None:
        """Try the whole image as a face. Detectors need a head's outline, which a tight crop lacks."""
        shorter, aspect = min(self._photo.width, self._photo.height), self._photo.width / self._photo.height
        # A picture as wide as a camera's frame shows the head's outline however near it comes.
        could_be_crop = self._area == self._photo.bounds and shorter >= TINIEST_FACE and 2 / 3 < aspect < 1.3
        if could_be_crop and not self._sightings:
            pixels, to_photo = self._photo.reduced(shorter / 112)
            pose, score = load_aligner().locate_in_crop(pixels)
            self._accept(Sighting(pose.then(to_photo), score + _SUPPORT_OF_GUESS))

    def _seek_smaller(self) -> None:
        """Go down an octave at a time, until there is a face and all its companions are seen.

        Haar finds more small faces than YuNet.
        """
        below = self._sought_from
        while below > (wanted := self._smallest_wanted(_SHARE_OF_COMPANION)):
            smallest = max(below / 2, wanted)
            self._consider(self._scan(Haar(), smallest, largest=below * 1.2))
            below = smallest

    def _seek_missed(self) -> None:
        """Seek tilted and faint faces beside the found ones. This doubles the cost of a one-face frame."""
        if len(self._sightings) > 1:
            # Only in a group is a faint proposal likely enough to be a face.
            share, least_support = _SHARE_OF_COMPANION, -math.inf
        elif self._sightings and self._effort >= Effort.RIVALS:
            share, least_support = RIVAL_SHARE, _LEAST_SUPPORT_OF_EXTRA
        else:
            return
        # A slightly finer scan also puts the windows in new places.
        smallest = 0.9 * self._smallest_wanted(share)
        scans = (self._scan(Haar(), smallest, roll=roll) for roll in (0, *Haar.turns))
        self._consider(*scans, least_support_of_extra=least_support)

    # The passes in their order, each with the least effort that includes it.
    _PASSES = (
        (Effort.LARGE_FACES, _seek_upright),
        (Effort.LARGE_FACES, _seek_tilted),
        (Effort.LARGE_FACES, _try_as_tight_crop),
        (Effort.SMALL_FACES, _seek_smaller),
        (Effort.GROUPS, _seek_missed),
    )

    def _smallest_wanted(self, share: float) -> float:
        return max([SMALL_FACE, *(share * pose.side for pose in self.poses)])

    def _scan(
        self,
        detector: Detector,
        smallest: float,
        largest: float = math.inf,
        roll: float = 0,
        least_share: float = 0,
    ) -> Scan:
        """Run a detector on a copy of the area, turned by `roll` degrees and as small as it can be."""
        area, window = self._area, detector.smallest_face
        step = max(smallest / window, math.sqrt(area.area / _MAX_SCAN_PIXELS))
        factor = cmath.rect(step, math.radians(roll))
        along, across = abs(factor.real) / step**2, abs(factor.imag) / step**2
        size = (
            round(area.width * along + area.height * across),
            round(area.height * along + area.width * across),
        )
        # A long strip, once turned, would need a canvas many times its own size.
        mostly_empty = size[0] * size[1] * step**2 > 3 * area.area
        if min(size) < window / 2 or largest / step < window or mostly_empty:
            return Scan([])
        to_photo = Similarity(factor, area.centre - factor * complex(size[0] - 1, size[1] - 1) / 2)
        pixels, from_reduced = self._photo.reduced(step)
        view = warp(pixels, to_photo.then(from_reduced.inverse()), size)
        if np.ptp(view) < _LEAST_RANGE:
            return Scan([])
        proposals, reach = detector.propose(view, largest / step, least_share)
        return Scan((Proposal(pose.then(to_photo), support) for pose, support in proposals), reach)

    def _consider(self, *scans: Scan, least_support_of_extra: float = _LEAST_SUPPORT_OF_EXTRA) -> None:
        false_proposals = 0
        for start, support in heapq.merge(*(scan.proposals for scan in scans), key=lambda one: -one.support):
            if false_proposals == _MAX_FALSE_PROPOSALS or (
                self._sightings and support < least_support_of_extra
            ):
                return
            box = start.box
            # The corners of a turned view hold only streaks.
            if self._is_in_photo(start.centre) and not any(_lies_on(box, seen) for seen in self._sightings):
                pixels, to_photo = self._photo.reduced(abs(start.factor) * PATCH_STEP)
                pose, score = load_aligner().locate(pixels, start.then(to_photo.inverse()))
                false_proposals += not self._accept(Sighting(pose.then(to_photo), score + support))

    def _accept(self, sighting: Sighting) -> bool:
        """Keep a believable face, unless a more believable one is in the same place."""
        if sighting.score < _LEAST_EVIDENCE or not self._is_usable(sighting.pose):
            return False
        box = sighting.pose.box
        clashes = [other for other in self._sightings if _lies_on(box, other) or _lies_on(other, box)]
        if any(self._sightings[other].score >= sighting.score for other in clashes):
            return False
        for other in clashes:
            del self._sightings[other]
        self._sightings[box] = sighting
        return True

    def _is_usable(self, pose: Similarity) -> bool:
        """Tell whether the face is roughly upright, with both eyes and the nose in the picture."""
        in_view = all(self._is_in_photo(at, 4 * abs(pose.factor)) for at in pose.apply(CANONICAL).tolist())
        return in_view and abs(pose.roll) <= _MAX_ROLL and pose.side >= 0.8 * TINIEST_FACE

    def _is_in_photo(self, at: complex, slack: float = 0) -> bool:
        return -slack < at.real < self._photo.width + slack and -slack < at.imag < self._photo.height + slack


def _lies_on(box: Box, other: Box) -> bool:
    return box.intersection(other).area > 0.6 * box.area


def _cut_faces(photo: Photo, search: Search, face_side: int) -> list[Face]:
    return sorted(
        (cut_face(photo, pose, face_side) for pose in search.poses), key=lambda face: -face.box.area
    )


def rivals(faces: Sequence[Face]) -> list[Face]:
    """Return the largest face and those of comparable size."""
    largest = max((face.box.area for face in faces), default=0)
    return [face for face in faces if face.box.area >= largest * RIVAL_SHARE**2]
