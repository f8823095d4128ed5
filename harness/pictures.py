"""Making uploads out of arrays, and arrays out of the shared photos."""

import csv
import io

import cv2
import numpy as np
from PIL import Image

from app.vision.decoding.photo import open_photo
from app.vision.finding.finder import FaceFinder
from app.vision.geometry import CANONICAL, Box, Similarity
from harness.data import photos_by_person, shared
from training.photos import validation_people

MAX_PIXELS = 50_000_000


def encode(image, format="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, format, **options)
    return file.getvalue()


def photo_of(image, format="BMP", **options):
    return open_photo(encode(image, format, **options), MAX_PIXELS)


def read(path):
    return open_photo(path.read_bytes(), MAX_PIXELS)


def paths(name, every=1):
    return [path for photos in photos_by_person(name).values() for path in photos][::every]


def lfw_labels():
    """The landmarks of each photo of the people left out of training."""
    people = validation_people(shared("lfw-pairs.csv"))
    with shared("lfw-landmarks.csv").open() as file:
        rows = [row for row in csv.reader(file) if row[0].split("/")[0] in people]
    return {shared("lfw") / name: np.array(points, float).reshape(5, 2) for name, *points in rows}


def noise(shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def scaled(pixels, factor):
    interpolation = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    return cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=interpolation)


def misalignment(landmarks, reference):
    """How far apart two sets of landmarks put the aligned face, in units of the canonical frame."""
    pose, reference_pose = (Similarity.of_landmarks(points @ [1, 1j]) for points in (landmarks, reference))
    return np.abs(pose.then(reference_pose.inverse()).apply(CANONICAL) - CANONICAL).mean()


def heads(finder, name, every=1):
    """The largest face of each photo with its hair and chin, in a square one and a half times its box."""
    for photo in map(read, paths(name, every)):
        for face in finder.find(photo)[:1]:
            square = face.box.grown(face.box.width // 4)
            if square.intersection(photo.bounds) == square:
                yield photo.grey()[square.slices]


def empty_rooms():
    """Colour 640x480 frames: what lies left and right of the head in real frames, mirrored to fill them."""
    finder = FaceFinder(None)
    for path in paths("caltech", 8) + paths("nuaa", 16):
        for face in finder.find(read(path))[:1]:
            head, pixels = face.box.grown(face.box.width // 5), cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
            rest = np.hstack([pixels[:, : max(head.x, 0)], pixels[:, head.x + head.width :]])
            if rest.shape[1] >= 200:
                yield np.pad(rest, ((0, 480 - len(rest)), (0, 640 - rest.shape[1]), (0, 0)), "symmetric")


def group_photo(faces, largest, most_tilt, seed, size=(640, 480)):
    """Two to six of the `heads` in `faces`, and their boxes. The smallest is just over half the `largest`."""
    random = np.random.default_rng(seed)
    canvas, cell = cv2.resize(noise((6, 8), seed) // 2 + 64, size), round(largest * 1.5)
    places = [(x, y) for x in range(0, size[0] - cell + 1, cell) for y in range(0, size[1] - cell + 1, cell)]
    smallest = max(0.52 * largest, 40)
    sides = [largest, smallest, *random.uniform(smallest, largest, random.integers(5))]
    boxes = []
    for (x, y), side in zip(random.permutation(places), sides, strict=False):
        width = round(side * 1.5)
        head = cv2.resize(faces[random.integers(len(faces))], (width, width), interpolation=cv2.INTER_AREA)
        turn = cv2.getRotationMatrix2D((width / 2, width / 2), random.uniform(-most_tilt, most_tilt), 1)
        square = Box(int(x), int(y), width, width)
        canvas[square.slices] = cv2.warpAffine(head, turn, (width, width), borderMode=cv2.BORDER_REFLECT)
        boxes.append(Box.around(square.centre, side))
    return canvas, boxes


def count_found(faces, boxes):
    return sum(any(face.box.overlap(box) > 0.5 for face in faces) for box in boxes)
