"""The long jobs, each beside its yardstick: `python -m benchmarks.bulk [--samples N] [JOB ...]`.

An audit is set against one NumPy product of the gallery with itself, both on one thread. A restore and the
very first start are set against the first release's, as real processes on SQLite.
"""

import argparse
import hashlib
import json
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from app.matching.cosine_profile import DIMENSIONS
from app.services.audit import audit
from app.services.lifecycle.startup import open_service
from app.services.service import Service
from app.settings import Settings
from app.storage import people, samples
from app.storage.database import Database
from harness.data import ROOT, shared
from harness.releases import RELEASES, unpacked
from harness.servers import LBPH, Server, environment

FIRST_RELEASE = RELEASES["0.1.0"]
AUDIT_PAGE = 10_000  # the route's default
# Of the shapes tried, blocks of this many rows by as many columns gave the fastest product.
PRODUCT_BLOCK = 1024
# One sample in this many is misfiled, and one person in this many is enrolled twice.
MISTAKE_EVERY = 200


class Cost(NamedTuple):
    """Seconds on the clock, and of processor time in this process and in those that it has waited for."""

    wall: float
    processor: float


Job = Callable[[], Cost]


def cost_of(work: Callable[[], object]) -> Cost:
    def now() -> Cost:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return Cost(time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime)

    before = now()
    work()
    return Cost(*np.subtract(now(), before))


def audits(folder: Path, count: int, each: int) -> tuple[Job, Job]:
    vectors = made_up_vectors(count, each)
    service = filled_service(folder, vectors, each)

    def whole_audit() -> None:
        cursor: str | None = "0"
        while cursor is not None:
            cursor = audit(service, "default", int(cursor), AUDIT_PAGE).next_cursor

    def product() -> None:
        blocks = np.array_split(vectors.astype(np.float32), range(PRODUCT_BLOCK, count, PRODUCT_BLOCK))
        result = np.empty((PRODUCT_BLOCK, PRODUCT_BLOCK), np.float32)
        for rows in blocks:
            for columns in blocks:
                np.matmul(rows, columns.T, out=result[: len(rows), : len(columns)])

    audit(service, "default", 0, 1)  # loads the gallery and the kernels, as a server's start does
    return lambda: cost_of(whole_audit), lambda: cost_of(product)


def made_up_vectors(count: int, each: int) -> Any:
    """Return vectors of which each run of `each` lies as close together as one person's photos do."""
    random, dimensions = np.random.default_rng(0), DIMENSIONS
    faces = random.standard_normal((-(-count // each), dimensions), np.float32)
    twins = np.arange(0, len(faces), MISTAKE_EVERY)
    faces[twins] = faces[random.integers(len(faces), size=len(twins))]
    owners = np.arange(count) // each
    owners[1::MISTAKE_EVERY] = random.integers(len(faces), size=len(owners[1::MISTAKE_EVERY]))
    values = faces[owners] + 0.8 * random.standard_normal((count, dimensions), np.float32)
    return np.rint(values * (127 / np.abs(values).max(axis=1, keepdims=True))).astype(np.int8)


def filled_service(folder: Path, vectors: Any, each: int) -> Service:
    settings = Settings(database_url=f"sqlite:///{folder / 'audited.db'}")
    service, now = open_service(settings, Database(settings.database_url)), datetime.now(UTC)
    with closing(service.database), service.galleries.changing("default") as (tx, row):
        for start in range(0, len(vectors), each):
            person = people.create(tx, row.key, f"person-{start}")
            new = [
                (
                    person,
                    samples.SampleRow(f"{number:032x}", f"{number:064x}", None, False, now),
                    samples.Template(b"", vector.tobytes(), None, None),
                )
                for number, vector in enumerate(vectors[start : start + each], start)
            ]
            samples.add(tx, row.key, new)
    return service


def restores(folder: Path, count: int, each: int) -> tuple[Job, Job]:
    """Each release restores an export of its own, in which one set of real samples comes again and again."""

    def restore_by(code: Path) -> Cost:
        with tempfile.TemporaryDirectory(dir=folder) as place:

            def lbph(database: str, *arguments: object) -> None:
                settings = environment({"database_url": f"sqlite:///{database}"}) | {"PYTHONPATH": str(code)}
                command = [*LBPH, *map(str, arguments)]
                subprocess.run(command, cwd=place, env=settings, check=True, capture_output=True)

            lbph("small.db", "import", shared("caltech"), "--force")
            lbph("small.db", "export", "small.lbph")
            enlarge_export(Path(place, "small.lbph"), Path(place, "large.lbph"), count, each)
            lbph("warm.db", "import", "small.lbph")
            return cost_of(lambda: lbph("large.db", "import", "large.lbph"))

    return lambda: restore_by(ROOT), lambda: restore_by(unpacked(FIRST_RELEASE))


def enlarge_export(source: Path, target: Path, count: int, each: int) -> None:
    header, collection, person, *rest = map(json.loads, source.read_bytes().splitlines())
    starts = range(0, count, each)

    def digest(number: int) -> str:
        return hashlib.sha256(b"%d" % number).hexdigest()

    def lines() -> Iterator[bytes]:
        yield json.dumps(header).encode()
        yield json.dumps(collection | {"person_count": len(starts)}).encode()
        for start in starts:
            digests = [digest(number) for number in range(start, min(start + each, count))]
            yield json.dumps(person | {"person_id": f"person-{start}", "digests": digests}).encode()
        # Encoding each sample afresh would take longer than restoring it.
        blanks = {"person_id": "person-%d", "sample_id": "%.32s", "digest": "%s"}
        forms = [
            json.dumps(blanks | record | blanks).encode() for record in rest if record["type"] == "sample"
        ]
        for number, form in zip(range(count), cycle(forms)):
            yield form % (number - number % each, *[digest(number).encode()] * 2)

    checksum = hashlib.sha256()
    with target.open("wb") as file:
        for line in lines():
            checksum.update(line)
            file.writelines((line, b"\n"))
        file.write(json.dumps({"type": "end", "sha256": checksum.hexdigest()}).encode())


def first_starts(folder: Path, *_: int) -> tuple[Job, Job]:
    """From the command to the first answer of /readyz, with no database and no compiled kernels."""

    def start_by(code: Path) -> Cost:
        with tempfile.TemporaryDirectory(dir=folder) as place:
            command = ["env", f"PYTHONPATH={code}", f"NUMBA_CACHE_DIR={place}/kernels", *LBPH, "serve"]
            return cost_of(lambda: Server(place, command=command).__enter__().kill())

    return lambda: start_by(ROOT), lambda: start_by(unpacked(FIRST_RELEASE))


JOBS: dict[str, tuple[Callable[[Path, int, int], tuple[Job, Job]], str]] = {
    "audit": (audits, "one product"),
    "restore": (restores, FIRST_RELEASE),
    "start": (first_starts, FIRST_RELEASE),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(JOBS)}; by default all")
    parser.add_argument("--samples", type=int, default=100_000, help="100,000 take 17 GB of disk to restore")
    parser.add_argument("--each", type=int, default=5, help="samples a person")
    parser.add_argument("--runs", type=int, default=3, help="the median is reported")
    options = parser.parse_args()
    if unknown := set(options.jobs) - JOBS.keys():
        parser.error(f"there is no job {unknown.pop()}")
    print("| Job | Yardstick | Clock | Its clock | Ratio | Processor | Its processor | Ratio |")
    print("|---" * 8 + "|")
    for name in options.jobs or JOBS:
        prepare, yardstick = JOBS[name]
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs = prepare(Path(folder), options.samples, options.each)
            runs = [(ours(), theirs()) for _ in range(options.runs)]
        cells = [name, yardstick]
        for kind in range(len(Cost._fields)):
            own, other = (median(run[side][kind] for run in runs) for side in (0, 1))
            cells += [f"{own:.1f} s", f"{other:.1f} s", f"{own / other:.2f}"]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
