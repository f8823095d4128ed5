"""The whole service, as users call it, beside the same jobs on OpenCV (see service_baseline.py).

    ORACLE_PYTHON=... TEST_POSTGRES_URL=... python -m benchmarks.service [SECTION ...]

With no section it prints the headline rows (see service_headline.py), in under five minutes.

The other sections take about half an hour in all, and need wrk, GNU time and 20 GB of scratch space. Each of
their rows changes one thing in the base case: identify a 640x480 photo, sent raw by one client, among 10,000
samples, with the robust profile, Haar and SQLite.
"""

import argparse
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from itertools import cycle
from pathlib import Path

from app.weights import model_files
from benchmarks import engine, service_headline
from benchmarks.service_headline import compare, enrolments, many_clients, one_client
from benchmarks.service_inputs import fill, photos, save_baseline_crops, save_roster
from benchmarks.service_timing import (
    Call,
    Timing,
    image_call,
    latencies,
    summary,
    timed_command,
    under_load,
)
from harness.data import DATA
from harness.databases import fresh_database
from harness.models import sface_folder
from harness.servers import LBPH, Server, environment

BASELINE = [os.environ.get("ORACLE_PYTHON", ""), "-I", str(Path(__file__).with_name("service_baseline.py"))]
SFACE_BASELINE = [sys.executable, "-m", "benchmarks.service_baseline_sface"]
YUNET = {"model_dir": DATA / "models"}
SIZE = 10_000
# The baseline cannot erase, so its enrolments go to a gallery that no other row uses.
SCRATCH_SIZE = 1000
SECTIONS = (
    "photos",
    "routes",
    "variants",
    "clients",
    "small",
    "large",
    "neural",
    "rebuilds",
    "commands",
    "rosters",
)
HEADER = (
    "| Job | Baseline ms | Median ms | Ratio | p99 ms | Per second | Memory MB | Baseline MB |\n"
    "|---|--:|--:|--:|--:|--:|--:|--:|"
)


def report(job: str, ours: Timing, theirs: Timing | None = None) -> None:
    def figure(value: float | None) -> str:
        return "" if value is None else f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"

    ratio = f"{theirs.median_ms / ours.median_ms:.1f}x" if theirs else ""
    cells = [job, figure(theirs and theirs.median_ms), figure(ours.median_ms), ratio]
    print(f"| {' | '.join([*cells, *map(figure, (*ours[1:], theirs and theirs.memory_mb))])} |", flush=True)


def image_calls(route: str = "identify", kind: str = "640x480", form: str = "raw") -> list[Call]:
    query = ["detect=false"] * (kind == "crop") + ["person_id=p1"] * (route in ("verify", "explain"))
    names = ("image_a", "image_b") if route == "compare" else ("image",)
    return [
        image_call(f"/{route}?{'&'.join(query)}", form, **dict.fromkeys(names, photo))
        for photo in photos(kind)
    ]


def repeated(server: Server, calls: list[Call]) -> Timing:
    latencies(server, calls[:3])
    return summary(server, latencies(server, cycle(calls)))


def side_by_side(job: str, ours: Server, theirs: Server | None, calls: list[Call]) -> None:
    report(job, repeated(ours, calls), theirs and repeated(theirs, calls))


class Bench:
    def __init__(self, folder: Path, lifetime: ExitStack) -> None:
        self._folder, self._lifetime = folder, lifetime
        self.database, self.baseline = cache(self._database), cache(self._baseline)

    def _database(self, kind: str, profile: str, size: int, ready_made: bool = False) -> str:
        url = self._lifetime.enter_context(fresh_database(kind, self._folder))
        fill(url, profile, size, ready_made)
        os.sync()
        return url

    def _baseline(self, size: int) -> Server:
        save_baseline_crops(self._folder / f"{size}.npy", size)
        return self._lifetime.enter_context(Server(self._folder, f"{size}.npy", command=BASELINE))

    def ours(
        self, kind: str = "sqlite", profile: str = "robust", size: int = SIZE, **settings: object
    ) -> Server:
        return Server(self._folder, database_url=self.database(kind, profile, size), **settings)

    def headline(self) -> None:
        self._among_many()
        self._among_few()
        with self._sface_baseline() as theirs, self.ours(profile="neural", **YUNET) as ours:
            sides = one_client(ours, "/identify"), "OpenCV's SFace recipe", one_client(theirs, "/identify")
            compare("identify among 10,000, neural with YuNet", *sides)
        ours, theirs = engine.mixed_size_searches(SIZE)
        compare("classic search of 10,000 crops of 90 to 250 px, no HTTP", ours, "OpenCV predict", theirs, 20)

    def _among_many(self) -> None:
        photo, crop = ("/identify", "640x480"), ("/identify?detect=false", "crop")
        theirs = self.baseline(SIZE)

        def beside_baseline(job: str, server: Server, request: tuple[str, str], aim: float) -> None:
            compare(job, one_client(server, *request), "the baseline", one_client(theirs, *request), aim)

        with self.ours() as ours:
            beside_baseline("identify among 10,000, 640x480", ours, photo, 25)
            beside_baseline("identify among 10,000, crop", ours, crop, 40)
            # Classic would cut a crop again, and search for each cut, in a gallery of detected faces.
            crops = self.database("sqlite", "classic", SIZE, ready_made=True)
            with Server(self._folder, database_url=crops) as classic:
                beside_baseline("identify among 10,000, crop, classic", classic, crop, 40)
            beside_baseline("identify among 10,000, 12 MP", ours, ("/identify", "12 MP"), 6)
            with self.ours("postgresql") as postgres:
                for request in (photo, crop):
                    sides = one_client(postgres, *request), "SQLite", one_client(ours, *request)
                    compare(f"identify among 10,000, {request[1]}, PostgreSQL", *sides, 0.87)
            sides = many_clients(ours, "/identify", 16), "1 client", many_clients(ours, "/identify", 1)
            compare("time between replies to 16 clients", *sides, 1.8)

    def _among_few(self) -> None:
        theirs = self.baseline(100)
        with self.ours(size=100) as ours:
            for job, path, aim in (("identify", "/identify", 2.5), ("verify", "/verify?person_id=p1", 2)):
                compare(
                    f"{job} among 100", one_client(ours, path), "the baseline", one_client(theirs, path), aim
                )
            for kind in ("empty room", "upside down"):
                sides = (
                    one_client(ours, "/identify", kind),
                    "a frame with a face",
                    one_client(ours, "/identify"),
                )
                compare(f"identify among 100, {kind}", *sides, 0.5)
            # This comes last, since the baseline cannot erase.
            compare("enrol among 100", enrolments(ours, True), "the baseline", enrolments(theirs, False), 1)

    def _sface_baseline(self) -> Server:
        files = [DATA / "models" / model.file for model in (model_files.YUNET, model_files.SFACE)]
        return Server(self._folder, *files, SIZE, command=SFACE_BASELINE)

    def photos(self) -> None:
        theirs = self.baseline(SIZE)
        with self.ours() as ours:
            for kind in ("640x480", "crop", "12 MP", "group"):
                side_by_side(f"identify, {kind}", ours, theirs, image_calls(kind=kind))

    def routes(self) -> None:
        theirs = self.baseline(SIZE)
        with self.ours() as ours:
            for route in ("identify", "verify", "compare", "detect", "explain"):
                for form in ("raw", "multipart", "JSON")[route == "compare" :]:
                    rival = None if route == "explain" else theirs
                    side_by_side(f"{route}, {form}", ours, rival, image_calls(route, form=form))
            for form in ("raw", "multipart", "JSON"):
                self._writes(ours, self.baseline(SCRATCH_SIZE), form, only_enrolment=form != "raw")
            self._gallery(ours)

    def variants(self) -> None:
        theirs = self.baseline(SIZE)
        for name, settings in [
            ("classic", {"profile": "classic"}),
            ("YuNet", YUNET),
            ("PostgreSQL", {"kind": "postgresql"}),
        ]:
            with self.ours(**settings) as ours:
                side_by_side(f"identify, {name}", ours, theirs, image_calls())
                kind = "12 MP" if name == "YuNet" else "crop"
                side_by_side(f"identify, {kind}, {name}", ours, theirs, image_calls(kind=kind))
                if name == "PostgreSQL":
                    self._writes(ours, None, "raw", suffix=", PostgreSQL")

    def clients(self) -> None:
        def load(server: Server, clients: int) -> Timing:
            return under_load(server, "/identify", photos("640x480"), clients)

        theirs = {clients: load(self.baseline(SIZE), clients) for clients in (1, 16)}
        for workers in (1, 2):
            url = self.database("sqlite", "robust", SIZE)
            with Server(self._folder, "--workers", workers, database_url=url) as ours:
                load(ours, 16)  # until every worker is up
                for clients in theirs:
                    timing = load(ours, clients)
                    report(f"identify, wrk -c{clients}, `--workers {workers}`", timing, theirs[clients])

    def small(self) -> None:
        """Here the baseline's time is mostly detection, which OpenCV spreads over the cores."""
        theirs = self.baseline(100)
        with Server(
            self._folder, "100.npy", command=["env", "OPENCV_FOR_THREADS_NUM=1", *BASELINE]
        ) as serial:
            for name, settings in (("", {}), (", YuNet", YUNET)):
                with self.ours(size=100, **settings) as ours:
                    side_by_side(f"identify, 100{name}", ours, theirs, image_calls())
                    side_by_side(f"identify, 100{name}, baseline on one thread", ours, serial, image_calls())

    def large(self) -> None:
        large = 10 * SIZE
        self.database("sqlite", "robust", large)
        theirs = self.baseline(large)
        with self.ours(size=large) as ours:
            side_by_side("identify, 100,000", ours, theirs, image_calls())
            theirs.kill()
            side_by_side("verify, 100,000", ours, None, image_calls("verify"))
            self._writes(ours, None, "raw", suffix=", 100,000")
            self._gallery(ours, suffix=", 100,000")

    def neural(self) -> None:
        """The baseline here is OpenCV's own recipe for SFace. Both sides give a request one thread."""
        with self._sface_baseline() as theirs:
            for name, settings in (("Haar", {"model_dir": sface_folder(self._folder)}), ("YuNet", YUNET)):
                with self.ours(profile="neural", **settings) as ours:
                    side_by_side(f"identify, neural, {name}", ours, theirs, image_calls())
                    our_timing, their_timing = (
                        under_load(server, "/identify", photos("640x480"), 16) for server in (ours, theirs)
                    )
                    report(f"identify, neural, {name}, wrk -c16", our_timing, their_timing)
                    report("the baseline in that row", their_timing)

    def rebuilds(self) -> None:
        for size in (100, SIZE):
            with self.ours(size=size, model_dir=sface_folder(self._folder)) as ours:
                for profile in ("neural", "robust"):
                    taken = latencies(ours, [_switch_to(profile)])
                    report(
                        f"rebuild as {profile}, {size:,}",
                        summary(ours, taken)._replace(per_second=size * 1000 / taken[0]),
                    )
                if size == SIZE:
                    self._during_rebuild(ours)

    def _during_rebuild(self, ours: Server) -> None:
        """One client identifies, enrols and erases in turn, for as long as a switch to neural lasts."""
        calls = [
            image_calls()[0],
            image_call("/enroll?person_id=new&force=true", "raw", image=photos("640x480")[1]),
            Call("DELETE", "/people/new"),
        ]
        with ThreadPoolExecutor(1) as pool:
            switching, taken = pool.submit(latencies, ours, [_switch_to("neural")]), []
            while not switching.done():
                taken += latencies(ours, calls, seconds=600)
            switching.result()
        report("identify during a rebuild", summary(ours, taken[::3]))
        report("enroll during a rebuild", summary(ours, taken[1::3]))
        report("the longest wait during it", Timing(max(taken)))
        latencies(ours, [_switch_to("robust")])

    def commands(self) -> None:
        ours = self._lbph("sqlite:///lfw.db", "import", DATA / "lfw")
        for job, flags in (("a plain script", ["--plain"]), ("the baseline", [])):
            script = [*BASELINE, DATA / "lfw", "--write", "lfw.yml", *flags]
            report(
                f"`lbph import` of LFW, beside {job}",
                ours,
                timed_command(script, self._folder, environment({})),
            )
        theirs = self._start_up("lfw.yml", command=BASELINE)
        report("start-up on that gallery", self._start_up(database_url="sqlite:///lfw.db"), theirs)
        for size in (SIZE, 10 * SIZE):
            url = self.database("sqlite", "robust", size)
            report(f"start-up, {size:,}", self._start_up(database_url=url))
            report(f"`lbph export`, {size:,}", self._lbph(url, "export", "backup.lbph"))
            report(
                f"`lbph import` of it, {size:,}", self._lbph(f"sqlite:///{size}.db", "import", "backup.lbph")
            )

    def rosters(self, sizes: tuple[int, ...] = (60, 4000)) -> None:
        for size in sizes:
            folder = self._folder / f"staff-{size}"
            command = ("import", folder, "--roster", save_roster(folder, size))
            for job, flags in ((", dry run", ["--dry-run"]), ("", []), (", again", [])):
                timing = self._lbph(f"sqlite:///staff-{size}.db", *command, *flags)
                report(f"`lbph import --roster`, {size:,} people{job}", timing)

    def _lbph(self, url: str, *arguments: object) -> Timing:
        return timed_command([*LBPH, *arguments], self._folder, environment({"database_url": url}))

    def _start_up(self, *arguments: str, **settings: object) -> Timing:
        started = time.perf_counter()
        with Server(self._folder, *arguments, **settings) as server:
            return Timing((time.perf_counter() - started) * 1000, memory_mb=server.memory_mb())

    def _writes(
        self, ours: Server, theirs: Server | None, form: str, suffix: str = "", only_enrolment: bool = False
    ) -> None:
        """Each new person is enrolled, sought twice, changed and erased, so the gallery keeps its size."""
        enrolments = [
            image_call("/enroll?person_id=new&force=true", form, image=photo) for photo in photos("640x480")
        ]
        rest = [Call("PATCH", "/people/new", b'{"metadata": {"a": 1}}'), Call("DELETE", "/people/new")]
        rounds = [
            [enrol, probe, probe, *rest] for enrol, probe in zip(enrolments, image_calls(), strict=True)
        ]
        searched = _seconds_searching(ours)
        taken = latencies(ours, [call for each in rounds * 3 for call in each], seconds=600)
        report(f"enroll, {form}{suffix}", summary(ours, taken[::5]), theirs and repeated(theirs, enrolments))
        if not only_enrolment:
            # Each round searches three times, once of them for duplicates.
            search_ms = (_seconds_searching(ours) - searched) * 1000 / (len(taken) // 5 * 3)
            report(f"of which the duplicate search{suffix}", Timing(search_ms))
            jobs = ("first identify after a write", "the next identify", "change a person", "erase a person")
            for step, job in enumerate(jobs, 1):
                report(job + suffix, summary(ours, taken[step::5]))

    def _gallery(self, ours: Server, suffix: str = "") -> None:
        for job, path in {
            "a page of 100 people": "/people?cursor=1000",
            "search people, no hit": "/people?q=nobody",
            "one person": "/people/p1",
            "a stored face": f"/samples/{1:032x}/face",
            "a collection": "/collections/default",
        }.items():
            side_by_side(job + suffix, ours, None, [Call("GET", path)])
        for job, call in {
            "calibrate": Call("POST", "/collections/default/calibrate"),
            "audit 10,000 samples": Call("GET", "/collections/default/audit"),
        }.items():
            report(job + suffix, summary(ours, latencies(ours, [call])))


def _switch_to(profile: str) -> Call:
    return Call("PATCH", "/collections/default", f'{{"profile": "{profile}"}}'.encode())


def _seconds_searching(server: Server) -> float:
    metrics = server.http.get("/metrics").text
    return float(metrics.partition('lbph_stage_seconds_sum{stage="search"}')[2].split()[0])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; by default, the headline rows"
    )
    sections = parser.parse_args().sections
    if not BASELINE[0] or set(sections) - set(SECTIONS):
        parser.error(
            "set ORACLE_PYTHON to a Python with opencv-contrib and FastAPI, and name only known sections"
        )
    print(HEADER if sections else service_headline.HEADER)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as lifetime:
        bench = Bench(Path(folder), lifetime)
        for section in sections or ["headline"]:
            getattr(bench, section)()


if __name__ == "__main__":
    main()
