"""Bursts of real turning heads, and of pictures that are moved to look like one."""

from functools import cache

import cv2
import numpy as np

from app.vision.decoding.photo import open_photo
from app.vision.finding.finder import FaceFinder
from app.vision.liveness import LEAST_TURN, turn_of
from harness.data import photos_by_person, shared
from harness.pictures import MAX_PIXELS, encode, read, scaled

MOVES = ("swung", "tipped", "rolled", "sheared", "bent", "curled")


def wide_turns():
    """For each person, a photo to enrol, and frames that look ahead and 45 degrees to each side."""
    london = shared("london")
    return {
        person: (london / person / "smiling.jpg", [london / person / "neutral.jpg", *turned])
        for person, turned in photos_by_person("london-turned").items()
    }


def narrow_turns(half):
    """For every second person of ORL whose photos turn far enough, three to enrol, and three frames."""
    people = map(_by_turn, list(photos_by_person("orl").values())[half::2])
    return [(own, frames) for own, frames in people if min(_turn(frames[1]), -_turn(frames[2])) >= LEAST_TURN]


def turning_head(person="s28"):
    """One of ORL's people as a camera would show them: three JPEGs to enrol, and ahead, left and right."""

    def framed(photo):
        pixels = np.pad(scaled(cv2.imread(str(photo), cv2.IMREAD_GRAYSCALE), 2), ((38,), (108,)), "edge")
        return encode(pixels, "JPEG", quality=92)

    return [list(map(framed, photos)) for photos in _by_turn(photos_by_person("orl")[person])]


def _by_turn(photos):
    right, *others, left = sorted(photos, key=_turn)
    ahead, *enrolled = sorted(others, key=lambda photo: abs(_turn(photo)))[:4]
    return enrolled, [ahead, left, right]


@cache
def _turn(photo):
    return turn_of(FaceFinder(None).find(read(photo))[0])


def moved_prints():
    """For each person, sequences in which a print of them is tipped, swung or bent before a webcam."""
    return {
        person: [sorted(sequence.iterdir()) for sequence in sequences]
        for person, sequences in photos_by_person("nuaa-prints-moved").items()
    }


def held_up(portrait, move, seed, frames=3):
    """JPEG frames of a picture, at rest and then moved from one side to the other, with a camera's noise."""
    random, pixels = np.random.default_rng(seed), open_photo(portrait, MAX_PIXELS).grey()
    reach, curvature = random.uniform(0.5, 1), random.uniform(2, 6) if move in ("bent", "curled") else 0
    # The face is not always in the middle of the sheet, nor upright on it.
    placed = cv2.getRotationMatrix2D(np.array(pixels.shape[::-1]) / 2, random.uniform(-12, 12), 1)
    placed[:, 2] += random.uniform(-0.04, 0.04, 2) * len(pixels)
    pixels = cv2.warpAffine(pixels, placed, pixels.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    burst = []
    for amount in [0, *np.linspace(-reach, reach, frames - 1)]:
        light = 0.85 + 0.2 * amount * np.linspace(-1, 1, pixels.shape[1])
        seen = _moved(pixels, move, amount, curvature) * light + random.normal(0, 3, pixels.shape)
        burst.append(encode(seen.clip(0, 255).astype(np.uint8), "JPEG", quality=85))
    return burst


def _moved(pixels, move, amount, curvature):
    height, width = pixels.shape
    # The camera is 1.5 widths of the picture away, so perspective is strong.
    y, x = (np.indices(pixels.shape) - np.array([height, width])[:, None, None] / 2) / width
    angle, distance = amount * np.radians(55), 1.5
    if move == "rolled":
        x, y = x * np.cos(angle / 2) - y * np.sin(angle / 2), x * np.sin(angle / 2) + y * np.cos(angle / 2)
    elif move == "sheared":
        x = x - 0.6 * amount * y
    elif move == "tipped":
        y, x = _seen_turned(y, x, angle, distance)
    elif move == "curled":  # from top to bottom, which brings the nose forward, and then swung
        x, y = _seen_turned(x, y, angle, distance)
        x, y = x - np.tan(angle) * curvature * y**2 / 2, _seen_turned(y, x, 0, distance, curvature)[0]
    else:
        x, y = _seen_turned(x, y, angle, distance, curvature)
    maps = (np.float32(x * width + width / 2), np.float32(y * width + height / 2))
    return cv2.remap(pixels, *maps, cv2.INTER_LINEAR, borderValue=128)


def _seen_turned(across, along, angle, distance, curvature=0):
    """Where on a sheet each pixel looks, once the sheet is curled about its middle and turned."""
    on_sheet = np.linspace(-0.7, 0.7, 400)
    slope = angle + curvature * on_sheet
    facing = np.abs(slope) < 1.4
    on_sheet, slope, step = on_sheet[facing], slope[facing], on_sheet[1] - on_sheet[0]
    side, depth = (np.cumsum(part(slope)) * step for part in (np.cos, np.sin))
    side, depth = (part - np.interp(0, on_sheet, part) for part in (side, depth))
    shrink = distance / (distance + depth)
    seen = np.maximum.accumulate(side * shrink)
    return np.interp(across, seen, on_sheet, -1, 1), along / np.interp(across, seen, shrink)
