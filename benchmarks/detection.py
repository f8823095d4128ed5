"""Prints the figures in docs/measurements/speed.md: `OMP_NUM_THREADS=1 python -m benchmarks.detection`."""

import time
import timeit
from functools import partial

import cv2
import numpy as np

from app.vision.aligning.aligner import load_aligner
from app.vision.decoding.photo import open_photo
from app.vision.face import Face, whole_image
from app.vision.finding.finder import FaceFinder, rivals
from harness.data import photos_by_person, shared
from harness.pictures import (
    MAX_PIXELS,
    count_found,
    empty_rooms,
    encode,
    group_photo,
    heads,
    lfw_labels,
    misalignment,
    noise,
    paths,
    photo_of,
    read,
    scaled,
)

# Landmarks further than this from the labels are on somebody else.
ANOTHER_FACE = 10


def spread(gaps):
    return f"median {np.median(gaps):.2f}, 90th percentile {np.quantile(gaps, 0.9):.2f}"


def report_sets(finder):
    labels = lfw_labels()
    for name in ("orl", "caltech", "yale-b", "lfw"):
        found = {path: finder.find(read(path)) for path in (labels if name == "lfw" else paths(name))}
        largest = {path: faces[0] for path, faces in found.items() if faces}
        print(
            f"{finder.name} {name}: {len(largest)} of {len(found)} found,",
            f"{sum(len(rivals(faces)) > 1 for faces in found.values())} with a rival,",
            f"{sum(bool(face.quality.reasons) for face in largest.values())} of low quality",
        )
    gaps = np.array([misalignment(face.photo_landmarks, labels[path]) for path, face in largest.items()])
    print(f"  largest is not the labelled one: {sum(gaps > ANOTHER_FACE)}; from the labels: {spread(gaps)}")


def report_tilt_and_size(finder):
    originals = [
        (read(path).grey(), faces[0].box) for path in paths("caltech") if (faces := finder.find(read(path)))
    ]
    for degrees, side in [(20, None), (-20, None), (0, 40), (20, 40)]:
        found = 0
        for pixels, box in originals:
            factor = (side or box.width) / box.width
            small, centre = scaled(pixels, factor), box.centre * factor
            move = cv2.getRotationMatrix2D((centre.real, centre.imag), degrees, 1)
            move[:, 2] += (320 - centre.real, 240 - centre.imag)
            faces = finder.find(photo_of(cv2.warpAffine(small, move, (640, 480))))
            found += any(abs(face.box.centre - (320 + 240j)) < 0.15 * box.width * factor for face in faces)
        print(f"{finder.name} caltech at {degrees} degrees, side {side}: {found} of {len(originals)}")


def report_groups(finder):
    for name in ("caltech", "nuaa"):
        faces = list(heads(FaceFinder(None), name))
        for most_tilt in (0, 20):
            sides = enumerate([45, 64, 85, 110, 150, 200] * 10)
            groups = [group_photo(faces, largest, most_tilt, seed) for seed, largest in sides]
            found = sum(count_found(finder.find(photo_of(pixels)), boxes) for pixels, boxes in groups)
            total = sum(len(boxes) for _, boxes in groups)
            print(f"{finder.name} groups of {name}, tilted up to {most_tilt} degrees: {found} of {total}")


def report_steadiness(haar, yunet):
    gaps = []
    for frontal, *others in photos_by_person("yale-b").values():
        reference = whole_image(read(frontal)).photo_landmarks
        gaps += [misalignment(whole_image(read(path)).photo_landmarks, reference) for path in others]
    print("yale-b from frontal light:", spread(gaps))
    qualities = [whole_image(read(path)).quality for path in paths("yale-b")]
    print(
        "  low quality:",
        sum(bool(q.reasons) for q in qualities),
        "unjudgeable:",
        sum(not q.judgeable for q in qualities),
    )
    starts = [[haar.find(p)[0], yunet.find(p)[0], whole_image(p)] for p in map(read, paths("orl"))]
    for other, name in ((1, "yunet"), (2, "the whole image")):
        gaps = [misalignment(faces[0].photo_landmarks, faces[other].photo_landmarks) for faces in starts]
        print(f"orl, haar against {name}:", spread(gaps))


def milliseconds(job, inputs):
    """The mean over the inputs of the best of five runs, in this thread's processor time."""
    best = [min(timeit.repeat(partial(job, each), timer=time.thread_time, number=1)) for each in inputs]
    return f"{1000 * np.mean(best):.2f} ms"


def report_speed(*finders):
    cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_alt2.xml")
    frames = [
        cv2.resize(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)[:, 38:602], (640, 480))
        for path in paths("caltech", 15)
    ]
    jpeg = partial(encode, format="JPEG", quality=90)

    def opencv(data):
        cascade.detectMultiScale(cv2.imdecode(np.frombuffer(data, np.uint8), 0), 1.2, minSize=(80, 80))

    def ours(finder, data):
        return [face.landmarks for face in finder.find(open_photo(data, MAX_PIXELS))]

    print("640x480, OpenCV:", milliseconds(opencv, map(jpeg, frames)))
    for name, photos in {
        "640x480": frames,
        "640x480, an empty room": list(empty_rooms()),
        "640x480 upside down": [frame[::-1] for frame in frames],
        "12 megapixels": [scaled(frame, 6.25) for frame in frames[:3]],
        "12 megapixels of noise": [noise((3000, 4000))],
    }.items():
        files = [jpeg(photo) for photo in photos]
        print(f"{name}:", *(f"{f.name} {milliseconds(partial(ours, f), files)}" for f in finders))

    people = list(heads(finders[0], "caltech", 15))
    groups = [jpeg(group_photo(people, 110, 0, seed)[0]) for seed in range(10)]
    print("640x480, a group:", *(f"{f.name} {milliseconds(partial(ours, f), groups)}" for f in finders))

    faces = [finders[0].find(photo_of(frame))[0] for frame in frames]
    print("check:", milliseconds(lambda face: load_aligner().locate(face.crop.pixels, face.pose), faces))
    print("landmarks:", milliseconds(lambda face: Face(face.crop).landmarks, faces))
    print("quality:", milliseconds(lambda face: Face(face.crop).quality, faces))
    for name in ("orl", "yale-b"):
        crops = [whole_image(read(path)).crop for path in paths(name, 23)]
        print(f"landmarks with detect=false, {name}:", milliseconds(lambda crop: Face(crop).landmarks, crops))


if __name__ == "__main__":
    cv2.setNumThreads(1)
    both = FaceFinder(None), FaceFinder(shared("models"))
    for each in both:
        report_sets(each)
        report_tilt_and_size(each)
        report_groups(each)
    report_steadiness(*both)
    report_speed(*both)
