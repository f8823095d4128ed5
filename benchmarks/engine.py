"""The engine beside OpenCV's LBPH and faiss, one thread each.

ORACLE_PYTHON=/path/to/python-with-opencv-contrib python -m benchmarks.engine
"""

import argparse
import os
import pickle
import subprocess
import sys
import tracemalloc
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice, product
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import faiss
import numpy as np
from threadpoolctl import threadpool_limits

from app.kernels.arrays import Grey, Vector
from app.lbph.classic.profile import ClassicProfile
from app.matching.cosine_profile import DIMENSIONS
from app.search.cosine import CosineIndex
from app.search.histograms.distances import TERMS
from app.search.index import Entry, ExactIndex
from benchmarks import engine_opencv
from benchmarks.engine_opencv import seconds_by_run, seconds_each

LFW = Path(__file__).resolve().parents[2] / "shared" / "data" / "lfw"
PROBES = 20
TOP_PEOPLE = 5
BATCH = 1000
MIXED_SIZES = range(90, 251)


class Row(NamedTuple):
    what: str
    baseline: str
    theirs: float
    ours: float
    unit: str  # "s" or "bytes"

    def __str__(self) -> str:
        if self.unit == "bytes":
            figures = (
                f"{self.theirs / 1e6:.1f} MB | {self.ours / 1e6:.1f} MB | {self.ours / self.theirs:.2f} of it"
            )
        else:
            figures = (
                f"{self.theirs * 1e3:.3f} ms | {self.ours * 1e3:.3f} ms | {self.theirs / self.ours:.1f}x"
            )
        return f"| {self.what} | {self.baseline} | {figures} |"


class Faces(NamedTuple):
    """No probe's photo is in the gallery, in any form."""

    gallery: list[Grey]
    probes: list[Grey]
    people: list[int]


def load_faces(folder: Path, count: int, sizes: range) -> Faces:
    """The middle of each LFW photo; mirrored and then shifted copies make up the number."""
    paths = sorted(folder.glob("*/*"))
    if len(paths) <= PROBES:
        sys.exit(f"Found no LFW photos in {folder}. Name their folder with --lfw.")
    random = np.random.default_rng(0)
    paths = [paths[number] for number in random.permutation(len(paths))]
    people = {name: number for number, name in enumerate(sorted({path.parent.name for path in paths}))}

    def crop(path: Path, shift: int = 0, direction: int = 1) -> Grey:
        photo = np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))[:, ::direction]
        middle, size = photo[67 + shift : 183 + shift, 67:183], int(random.choice(sizes))
        return np.asarray(cv2.resize(middle, (size, size), interpolation=cv2.INTER_AREA), np.uint8)

    variants = list(islice(product(sorted(range(-60, 61, 3), key=abs), (1, -1), paths[PROBES:]), count))
    return Faces(
        [crop(path, shift, direction) for shift, direction, path in variants],
        [crop(path) for path in paths[:PROBES]],
        [people[path.parent.name] for _, _, path in variants],
    )


def run_opencv(faces: Faces) -> Any:
    command = [os.environ["ORACLE_PYTHON"], "-I", engine_opencv.__file__]
    return pickle.loads(subprocess.check_output(command, input=pickle.dumps(faces._asdict())))


def build(
    new_index: Callable[[], ExactIndex], samples: Iterable[tuple[int, Vector]]
) -> tuple[ExactIndex, int]:
    """An index of (person, vector) pairs, and all the memory it holds, Python's objects included."""
    entries = [Entry(sample, person, vector) for sample, (person, vector) in enumerate(samples)]
    rehearsal = new_index()  # so that the compiler's memory is not counted
    rehearsal.add(entries[:BATCH])
    tracemalloc.start()
    index = new_index()
    for start in range(0, len(entries), BATCH):
        index.add(entries[start : start + BATCH])
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return index, held


def classic_rows(faces: Faces, title: str, every_row: bool = False) -> Iterator[Row]:
    theirs, profile = run_opencv(faces), ClassicProfile(face_size=None)
    samples = list(zip(faces.people, map(profile.histograms, faces.gallery), strict=True))
    if every_row:
        ours = seconds_each(profile.histograms, faces.probes)
        yield Row("Extraction, 100x100", "OpenCV train", theirs["extraction"], ours, "s")
    for metric in TERMS if every_row else [profile.metric]:
        index, held = build(replace(profile, metric=metric).new_index, samples)

        def predict(face: Grey, index: ExactIndex = index) -> Any:
            return index.nearest(profile.histograms(face), TOP_PEOPLE)

        ours = seconds_each(predict, faces.probes)
        yield Row(f"Extract and search {title}, {metric}", "OpenCV predict", theirs["predict"], ours, "s")
        if metric == "chi_square":
            answers = [(found[0].person, found[0].distance) for found in map(predict, faces.probes)]
            np.testing.assert_allclose(answers, theirs["predictions"], rtol=1e-6)
            yield Row(f"Index of {title}", "OpenCV histograms", theirs["bytes"], held, "bytes")


def mixed_size_searches(count: int) -> tuple[Callable[[], float], Callable[[], float]]:
    """Return our side and OpenCV's of the search among crops of mixed sizes. Each gives milliseconds."""
    faces, profile = load_faces(LFW, count, MIXED_SIZES), ClassicProfile(face_size=None)
    index, histograms = profile.new_index(), map(profile.histograms, faces.gallery)
    index.add(list(map(Entry, range(count), faces.people, histograms)))
    their_runs = iter(run_opencv(faces)["predict_runs"])

    def ours() -> float:
        runs = seconds_by_run(lambda face: index.nearest(profile.histograms(face), TOP_PEOPLE), faces.probes)
        return float(np.median(runs.mean(axis=1))) * 1000

    return ours, lambda: next(their_runs) * 1000


def cosine_rows(count: int, dimensions: int) -> Iterator[Row]:
    """Random vectors will do: both sides read every one, whatever its values."""
    vectors = np.random.default_rng(0).integers(-127, 128, (PROBES + count, dimensions), np.int8)
    probes, gallery = list(vectors[:PROBES]), vectors[PROBES:]

    def unit(rows: Vector) -> Any:
        floats = np.atleast_2d(rows).astype(np.float32)
        faiss.normalize_L2(floats)
        return floats

    flat = faiss.IndexFlatIP(dimensions)
    flat.add(unit(gallery))
    index, held = build(lambda: CosineIndex(dimensions), enumerate(gallery))
    _, nearest = flat.search(unit(probes[0]), TOP_PEOPLE)
    assert [found.sample for found in index.nearest(probes[0], TOP_PEOPLE)] == nearest[0].tolist()
    theirs = seconds_each(lambda probe: flat.search(probe, TOP_PEOPLE), [unit(probe) for probe in probes])
    ours = seconds_each(lambda probe: index.nearest(probe, TOP_PEOPLE), probes)
    title = f"{count:,} vectors of {dimensions}"
    yield Row(f"Search {title}", "faiss IndexFlatIP", theirs, ours, "s")
    yield Row(f"Index of {title}", "faiss IndexFlatIP", flat.ntotal * flat.code_size, held, "bytes")


def rows(options: argparse.Namespace) -> Iterator[Row]:
    title, one_size = f"{options.faces:,} faces", range(100, 101)
    yield from classic_rows(load_faces(options.lfw, options.faces, one_size), title, every_row=True)
    yield from classic_rows(load_faces(options.lfw, 100, one_size), "100 faces")
    yield from classic_rows(load_faces(options.lfw, options.faces, MIXED_SIZES), f"{title} of 90 to 250 px")
    yield from cosine_rows(options.vectors, options.dimensions)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the engine beside OpenCV's LBPH and faiss.")
    parser.add_argument("--lfw", type=Path, default=LFW, help="LFW's 250x250 photos, a folder a person")
    parser.add_argument("--faces", type=int, default=10_000)
    parser.add_argument("--vectors", type=int, default=1_000_000)
    parser.add_argument("--dimensions", type=int, default=DIMENSIONS)
    options = parser.parse_args()
    if not os.environ.get("ORACLE_PYTHON"):
        parser.error("set ORACLE_PYTHON to a Python that has opencv-contrib-python-headless")
    cv2.setNumThreads(1)
    faiss.omp_set_num_threads(1)
    print("| Job | Baseline | Theirs | Ours | Ratio |\n|---|---|---|---|---|")
    with threadpool_limits(1):
        for row in rows(options):
            print(row, flush=True)


if __name__ == "__main__":
    main()
