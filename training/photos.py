"""A folder of labelled photos: a sub-folder a person."""

import csv
from collections.abc import Collection
from pathlib import Path

VALIDATION_FOLDS = (6, 7)
VALIDATION_FACES_PER_GROUP = 300


def validation_people(pairs_csv: Path, folds: Collection[int] = VALIDATION_FOLDS) -> set[str]:
    """Return everybody in these folds of a CSV with the columns fold, image_a and image_b."""
    with pairs_csv.open(newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if int(row["fold"]) in folds]
    return {Path(row[column]).parent.name for row in rows for column in ("image_a", "image_b")}


def labelled_photos(folder: Path, excluded_people: Collection[str] = ()) -> dict[str, list[Path]]:
    """Return each person's photos, in an order that does not depend on the file system."""
    people = (path for path in sorted(folder.iterdir()) if path.is_dir() and path.name not in excluded_people)
    return {person.name: sorted(person.glob("[!.]*")) for person in people}


def cohort_photos(folder: Path, *, validation: bool = False) -> dict[str, list[Path]]:
    """Return each group's photos, from a sub-folder a group with a photo a person, as in FairFace.

    The last of each group by file name are for validation, and the others for training.
    """
    part = slice(-VALIDATION_FACES_PER_GROUP, None) if validation else slice(-VALIDATION_FACES_PER_GROUP)
    return {group: paths[part] for group, paths in labelled_photos(folder).items()}


def evaluation_names(data: Path) -> set[str]:
    """Return the file names of the FairFace photos on which results are measured."""
    groups = cohort_photos(data / "fairface", validation=True).values()
    return {path.name for paths in (*groups, (data / "fairface-infants").iterdir()) for path in paths}
