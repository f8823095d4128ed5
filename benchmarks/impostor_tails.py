"""How near the robust profile puts impostors, by FairFace group and by camera: the model card's table.

python -m benchmarks.impostor_tails [--data FOLDER]
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from app.evaluation.photos import People
from app.evaluation.protocols import pair_distances
from app.lbph.robust.profile import RobustProfile
from benchmarks.accuracy import DATA
from training.face_sets import described
from training.galleries import FAIRFACE_GROUPS

PROFILE = RobustProfile()
CAMERAS = {
    "lfw": "LFW",
    "london": "London",
    "orl": "ORL",
    "caltech": "Caltech",
    "nuaa": "NUAA",
    "yale-b": "Yale B",
}
FALSE_MATCH_RATES = (0.01, 0.001)


def populations(data: Path) -> Iterator[tuple[str, People]]:
    for group in FAIRFACE_GROUPS:
        yield f"FairFace, {group}", described(data / "fairface" / group, PROFILE)
    for name, label in CAMERAS.items():
        yield label, described(data / name, PROFILE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of face sets")
    data = parser.parse_args().data
    print("| People | 1% | 0.1% |\n|---|---|---|")
    for label, people in populations(data):
        _, impostors = pair_distances(people, PROFILE)
        tails = np.quantile(impostors, FALSE_MATCH_RATES, method="lower")
        print(f"| {label} | {tails[0]:.2f} | {tails[1]:.2f} |", flush=True)


if __name__ == "__main__":
    main()
