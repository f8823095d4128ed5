"""Make the shipped weights, in place: `python -m training PHOTOS --cohort FOLDER --pairs CSV`."""

import argparse
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from app.errors import Refusal
from app.lbph.robust import profile as robust
from app.schemas.system import Limits
from app.vision.aligning import aligner
from app.vision.decoding.photo import open_photo
from app.vision.finding.finder import FaceFinder
from training.aligner import train_aligner
from training.photos import cohort_photos, labelled_photos, validation_people
from training.projection import DIMENSIONS, learn_weights
from training.variations import Portrait


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder with a sub-folder a person")
    parser.add_argument("--cohort", type=Path, help="a photo each of more people, a sub-folder a group")
    parser.add_argument("--landmarks", type=Path, help="five points a photo; without it the aligner is kept")
    parser.add_argument("--pairs", type=Path, help="LFW's pairs; the people of folds 6 and 7 are left out")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for path in (options.photos, options.cohort, options.landmarks, options.pairs):
        if path and not path.exists():
            parser.error(f"{path} does not exist")

    excluded = validation_people(options.pairs) if options.pairs else set()
    people = labelled_photos(options.photos, excluded)
    _require_enough([len(paths) for paths in people.values()])
    # The number of threads changes how sums are rounded, and so the weights.
    with threadpool_limits(1):
        if options.landmarks:
            print("Training the aligner", flush=True)
            train_aligner(options.photos, options.landmarks, excluded, options.seed, aligner.WEIGHTS)
        print("Finding faces", flush=True)
        finder = FaceFinder(None)
        found = [own for paths in people.values() if (own := list(portraits(paths, finder)))]
        counts = [len(own) for own in found]
        _require_enough(counts)
        groups = cohort_photos(options.cohort) if options.cohort else {}
        others = list(portraits(chain(*groups.values()), finder))
        print(
            f"Learning from {sum(counts):,} faces of {len(counts):,} people, and {len(others):,} others",
            flush=True,
        )
        labels = np.repeat(np.arange(len(counts)), counts)
        learn_weights([*chain(*found), *others], labels, options.seed).save(robust.WEIGHTS)
    print(f"Wrote {robust.WEIGHTS}")


def _require_enough(photos_each: list[int]) -> None:
    if len(photos_each) <= DIMENSIONS or max(photos_each) < 2:
        raise SystemExit(
            f"Training takes more than {DIMENSIONS} people, some with several photos of their face."
        )


def portraits(paths: Iterable[Path], finder: FaceFinder) -> Iterator[Portrait]:
    """Yield each photo's labelled face. Of several faces, that is taken to be the most central."""
    for path in paths:
        try:
            photo = open_photo(path.read_bytes(), Limits().max_pixels)
            faces = finder.find(photo)
        except (Refusal, OSError) as error:
            print(f"Skipped {path}: {error}")
            continue
        if faces:
            face = faces[np.argmin([abs(face.box.centre - photo.bounds.centre) for face in faces])]
            yield Portrait.of_crop(face.crop)


if __name__ == "__main__":
    main()
