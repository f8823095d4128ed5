"""Bursts of real turning heads, and of pictures that are moved to look like one."""

import cv2
import numpy as np

from harness.data import photos_by_person, shared
from harness.pictures import encode

MOVES = ("swung", "tipped", "rolled", "sheared", "bent")


def wide_turns():
    """For each person, a photo to enrol, and frames that look ahead and 45 degrees to each side."""
    london = shared("london")
    return {
        person: (london / person / "smiling.jpg", [london / person / "neutral.jpg", *turned])
        for person, turned in photos_by_person("london-turned").items()
    }


def moved_prints():
    """For each person, sequences in which a print of them is tipped, swung or bent before a webcam."""
    return {
        person: [sorted(sequence.iterdir()) for sequence in sequences]
        for person, sequences in photos_by_person("nuaa-prints-moved").items()
    }


def held_up(portrait, move, strength, frames=3):
    """JPEG frames of a picture, at rest and then moved from one side to the other. `strength` is 0 to 1."""
    pixels = cv2.imread(str(portrait), cv2.IMREAD_GRAYSCALE)
    amounts = [0, *np.linspace(-strength, strength, frames - 1)]
    return [encode(_moved(pixels, move, amount), "JPEG", quality=85) for amount in amounts]


def _moved(pixels, move, amount):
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
    else:
        x, y = _seen_turned(x, y, angle, distance, curvature=4 if move == "bent" else 0)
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
