"""The whole service, as users call it, beside the same jobs on OpenCV (see service_baseline.py).

    ORACLE_PYTHON=... TEST_POSTGRES_URL=... python -m benchmarks.service [SECTION ...]

With no section it prints the headline rows (see service_headline.py), in under eight minutes. Both sides
are held to AVX2, unless --native is given.

The other sections take about half an hour in all, and need wrk, GNU time and 20 GB of scratch space. Each of
their rows changes one thing in the base case: identify a 640x480 photo, sent raw by one client, among 10,000
samples, with the robust profile, Haar and SQLite.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from itertools import cycle
from pathlib import Path

from app.host import model_files
from benchmarks import avx2, engine, service_headline
from benchmarks.service_headline import Row, Run, compare, enrolments, many_clients, paced, paced_bursts
from benchmarks.service_inputs import enrol_lfw, fill, formats, photos, save_baseline_crops, save_roster
from benchmarks.service_timing import (
    Call,
    Timing,
    image_call,
    latencies,
    summary,
    timed_command,
    under_load,
)
from harness.bursts import wide_turns
from harness.data import DATA, photos_by_person
from harness.databases import fresh_database
from harness.models import sface_folder
from harness.releases import RELEASES, unpacked
from harness.servers import LBPH, Server, environment

BASELINE = [os.environ.get("ORACLE_PYTHON", ""), "-I", str(Path(__file__).with_name("service_baseline.py"))]
SFACE_BASELINE = [sys.executable, "-m", "benchmarks.service_baseline_sface"]
YUNET = {"model_dir": DATA / "models"}
FEW, SIZE = 100, 10_000
# The baseline cannot erase, so its enrolments go to a gallery that no other row uses.
SCRATCH_SIZE = 1000
SECTIONS = (
    "more",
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
        with self.ours(size=FEW) as ours:
            self._among_few(ours)
            self._formats(ours)
            self._bursts(ours)
        self._among_many()
        for module in (["benchmarks.history", "sqlite", "--sheet"], ["benchmarks.watch", "--brief"]):
            print(flush=True)
            subprocess.run([sys.executable, "-m", *module], check=True)

    def _among_few(self, ours: Server) -> None:
        theirs, frame, claim = self.baseline(FEW), paced(ours, "/identify"), "/verify?person_id=p1"
        with self._last_release() as last:
            enrol_lfw(last, FEW)
            compare(
                Row("identify among 100", frame, "release 0.2.0", paced(last, "/identify"), 1.4),
                Row("identify among 100", frame, "the baseline", paced(theirs, "/identify"), 2.4),
                Row("verify among 100", paced(ours, claim), "the baseline", paced(theirs, claim), 2),
                Row("an empty room", paced(ours, "/identify", "empty room"), "a face", frame, 1 / 1.5),
            )
        # This comes last, since the baseline cannot erase.
        compare(
            Row("enrol among 100", enrolments(ours, True), "the baseline", enrolments(theirs, False), 1.1)
        )

    def _last_release(self) -> Server:
        code = f"PYTHONPATH={unpacked(RELEASES['0.2.0'])}"
        return Server(self._folder, command=["env", code, *LBPH, "serve"], database_url="sqlite:///0.2.0.db")

    def _formats(self, ours: Server) -> None:
        """These are the formats that a helper process decodes."""
        for size, requests in (("640x480", 3), ("12 MP", 1)):
            jpeg = paced_bursts(ours, "/identify", [photos(size)[:1]], requests)
            sides = {
                name: paced_bursts(ours, "/identify", [[file]], requests) for name, file in formats(size)
            }
            compare(*(Row(f"identify, {size} {name}", side, "JPEG", jpeg) for name, side in sides.items()))

    def _bursts(self, ours: Server) -> None:
        webcam = [path.read_bytes() for path in photos_by_person("nuaa")["p04"][3:23]]
        photo, turned = wide_turns()["001"]
        portrait, *turns = (path.read_bytes() for path in (photo, *turned))
        for person, image in (("webcam", webcam[0]), ("turning", portrait)):
            ours.http.post(f"/enroll?person_id={person}&force=true", content=image).raise_for_status()
        long_turn = [turns[0]] * 8 + [turns[1]] * 6 + [turns[2]] * 6

        def side(frames: list[bytes], query: str = "") -> Run:
            return paced_bursts(ours, f"/identify{query}", [frames], 3)

        one, ahead, live = side(webcam[:1]), side(turns[:1]), "?liveness=true"
        compare(
            Row("a burst of 3 frames", side(webcam[:3]), "one frame", one),
            Row("a burst of 20 frames", side(webcam), "one frame", one),
            Row("liveness, 3 frames", side(turns, live), "one frame", ahead),
            Row("liveness, 20 frames", side(long_turn, live), "one frame", ahead),
        )

    def _among_many(self) -> None:
        theirs, crop = self.baseline(SIZE), ("/identify?detect=false", "crop")
        their_photo, their_crop = paced(theirs, "/identify", requests=5), paced(theirs, *crop, requests=5)
        # Classic would cut a crop again, and search for each cut, in a gallery of detected faces.
        crops = self.database("sqlite", "classic", SIZE, ready_made=True)
        with self.ours() as ours, Server(self._folder, database_url=crops) as classic:
            compare(
                Row("a photo among 10,000", paced(ours, "/identify"), "the baseline", their_photo, 20),
                Row("a crop among 10,000", paced(ours, *crop), "the baseline", their_crop, 30),
                Row("a crop among 10,000, classic", paced(classic, *crop), "the baseline", their_crop, 30),
            )

    def more(self) -> None:
        """These rows are timed as the headline's are."""
        with self.ours() as ours, self.ours("postgresql") as postgres:
            large = [paced(server, "/identify", "12 MP", 5) for server in (ours, self.baseline(SIZE))]
            clients = [many_clients(ours, "/identify", count) for count in (16, 1)]
            compare(
                Row("12 MP among 10,000", large[0], "the baseline", large[1]),
                Row("a photo, PostgreSQL", paced(postgres, "/identify"), "SQLite", paced(ours, "/identify")),
                Row("time between replies to 16 clients, no pause", clients[0], "1 client", clients[1]),
            )
        with self._sface_baseline() as theirs, self.ours(profile="neural", **YUNET) as ours:
            sides = paced(ours, "/identify"), "OpenCV's SFace recipe", paced(theirs, "/identify")
            compare(Row("a photo among 10,000, neural with YuNet", *sides))
        search, predict = engine.mixed_size_searches(SIZE)
        compare(Row("classic search of 10,000 crops of 90 to 250 px, no HTTP", search, "OpenCV", predict))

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
    parser.add_argument("--native", action="store_true", help="use all that the processor has")
    options = parser.parse_args()
    sections = options.sections
    if not BASELINE[0] or set(sections) - set(SECTIONS):
        parser.error(
            "set ORACLE_PYTHON to a Python with opencv-contrib and FastAPI, and name only known sections"
        )
    if not options.native:
        avx2.restart_held_to_avx2()
    print(avx2.processor())
    with tempfile.TemporaryDirectory() as folder, ExitStack() as lifetime:
        bench = Bench(Path(folder), lifetime)
        for section in sections or ["headline"]:
            print(f"\n{service_headline.HEADER if section in ('headline', 'more') else HEADER}", flush=True)
            getattr(bench, section)()


if __name__ == "__main__":
    main()
