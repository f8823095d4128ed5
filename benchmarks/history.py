"""What history costs, with a thousand events and with a million.

    TEST_POSTGRES_URL=... python -m benchmarks.history [sqlite] [postgresql] [--sheet]

Times are the server's CPU time a request, taken in turns on the two sides, unless a row says "waits". On
PostgreSQL they include the database's backends, which must run on this machine. It needs Linux.
`--sheet` measures only the attendance sheet.
"""

import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import numpy as np
from sqlalchemy import text

from app.storage import collections, people, postgres
from app.storage.database import Database
from app.storage.history import events
from benchmarks.service_inputs import fill, photos
from benchmarks.service_timing import Call, image_call, latencies
from harness.databases import fresh_database
from harness.servers import Server

PEOPLE = 60
ROUNDS = 15
CALLS_A_ROUND = 30
EXPIRY_SECONDS = 25
# The events lie evenly over these many days, so that a day fills a page on both sides.
DAYS = {1000: 5, 1_000_000: 365}
_FILL = """
INSERT INTO events (collection_key, time, last_time, occurrences, action, outcome, distance, near_miss,
                    person_key, source_key)
WITH RECURSIVE numbers(n) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT n + 1 FROM numbers WHERE n < :events)
SELECT collection_key, :start + n * :step, :start + n * :step + 900000, 10, 'identify',
       CASE WHEN n % 7 = 0 THEN 'no_match' ELSE 'match' END, 0.3, false,
       CASE WHEN n % 7 = 0 THEN NULL ELSE first_person + n % :people END, first_source + n % 2
FROM numbers, (SELECT min(collection_key) AS collection_key, min(key) AS first_source FROM sources) AS s,
     (SELECT min(key) AS first_person FROM people) AS p
"""


class Door:
    """A server of one process with two sources, and so many people and events."""

    def __init__(
        self,
        lifetime: ExitStack,
        folder: Path,
        kind: str,
        size: int | None,
        members: int = PEOPLE,
        days: int = 0,
    ) -> None:
        url = lifetime.enter_context(fresh_database(kind, folder))
        fill(url, "robust", 5 * PEOPLE)
        self.database = lifetime.enter_context(closing(Database(url)))
        self.server = lifetime.enter_context(Server(folder, "--workers", 1, database_url=url))
        if size is None:
            return
        self.server.http.patch("/collections/default", json={"history_days": 400}).raise_for_status()
        latencies(self.server, [frame("640x480", "front"), frame("640x480", "back")])
        span = (days or DAYS[size]) * events.DAY
        values = {"events": size, "people": members, "start": events.now() - span - events.HOUR}
        with self.database.write() as tx:
            if kind == "postgresql":
                postgres.lift_deadline(tx)
            for number in range(PEOPLE, members):  # the sheet reads no samples
                people.create(tx, collections.every(tx)[0].key, f"member {number}")
            tx.execute(text(_FILL), values | {"step": span // size})
            if kind == "postgresql":
                tx.exec_driver_sql("ANALYZE")  # as autovacuum would have

    def event_count(self) -> int:
        with self.database.connect() as tx:
            return int(tx.execute(text("SELECT count(*) FROM events")).scalar_one())

    def cpu_ms(self) -> float:
        processes = [self.server.process.pid]
        if not self.database.is_sqlite:
            with self.database.connect() as tx:
                others = "datname = current_database() AND pid != pg_backend_pid()"
                processes += tx.scalars(text(f"SELECT pid FROM pg_stat_activity WHERE {others}"))
        total = 0
        for process in processes:
            for thread in Path(f"/proc/{process}/task").glob("*/schedstat"):
                with suppress(OSError):  # it has just ended
                    total += int(thread.read_text().split()[0])
        return total / 1e6

    def cpu_ms_a_call(self, calls: Sequence[Call]) -> float:
        before = self.cpu_ms()
        latencies(self.server, calls, seconds=600)
        return (self.cpu_ms() - before) / len(calls)


def frame(kind: str, source: str) -> Call:
    return image_call(f"/identify?detect={kind != 'crop'}&source={source}", "raw", image=photos(kind)[0])


def report(job: str, before: float, after: float) -> None:
    print(f"| {job} | {before:,.2f} | {after:,.2f} | {after / before:.2f} |", flush=True)


def in_turns(job: str, one: Door, other: Door, call: Call) -> None:
    rounds = [[door.cpu_ms_a_call([call] * CALLS_A_ROUND) for door in (one, other)] for _ in range(ROUNDS)]
    report(job, *np.median(rounds[1:], axis=0))


def pages(small: Door, large: Door) -> None:
    since, until = (f"{events.moment_of(events.now() - days * events.DAY):%FT%TZ}" for days in (3, 2))
    for job, path in {
        "a page of 10 of one person's events": "/events?person_id=p1&limit=10",
        "the same, up to 100 (14 against 100)": "/events?person_id=p1",
        "a page of 100 of one day's events": f"/events?since={since}&until={until}",
        "a page of 100 of one source's events": "/events?source=back",
        "a person's record": "/people/p1",
    }.items():
        in_turns(f"{job}: a thousand, a million", small, large, Call("GET", path))


def download(small: Door, large: Door) -> None:
    peaks, started = [], large.cpu_ms()
    for door in (small, large):
        with door.server.http.stream("GET", "/events?format=csv") as response:
            peaks.append(max(door.server.memory_mb() for _ in response.iter_bytes()))
    report("peak MB while the CSV streams: a thousand, a million", *peaks)
    print(f"| CPU ms for the CSV of a million | | {large.cpu_ms() - started:,.0f} | |")


def sheet(folder: Path, kind: str) -> None:
    """Every event lies within the month, which is the most work that a million can make."""
    with ExitStack() as lifetime:
        doors = [Door(lifetime, folder, kind, *size, days=30) for size in ((1000, 60), (1_000_000, 1000))]
        for door in doors:
            door.server.http.patch(
                "/collections/default", json={"timezone": "Europe/Paris"}
            ).raise_for_status()
            with door.database.write() as tx:
                tx.execute(
                    text("UPDATE people SET metadata = :given"), {"given": '{"name": "Ann Lee", "team": 7}'}
                )
        for query in ("format=json", "format=csv", "absent=true"):
            call, job = Call("GET", f"/attendance?{query}"), f"a month's sheet, {query}"
            sizes = "60 people and a thousand, 1,000 and a million"
            report(
                f"{job}: {sizes}",
                *(np.median([door.cpu_ms_a_call([call]) for _ in range(3)]) for door in doors),
            )
        rows = (len(door.server.http.get("/attendance").json()["items"]) for door in doors)
        report("its rows", *rows)


def expiry(small: Door, large: Door) -> None:
    """Frames go to both servers in turn. Every other one is a new visit, which waits for its commit."""
    waits: dict[Door, list[float]] = {small: [], large: []}
    started, stored = time.perf_counter(), large.event_count()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(large.server.http.patch, "/collections/default", json={"history_days": 1})
        while time.perf_counter() < started + EXPIRY_SECONDS:
            for door, taken in waits.items():
                sources = [source for new in range(5) for source in ("front", f"door{len(taken) + new}")]
                taken += latencies(door.server, [frame("640x480", source) for source in sources], seconds=600)
    for name, start in (("a repeated frame", 0), ("a new visit", 1)):
        for label, share in (("median", 50), ("p99", 99)):
            figures = (float(np.percentile(taken[start::2], share)) for taken in waits.values())
            report(f"{name} waits, {label}: idle, while a million expire", *figures)
    print(f"| events expired a second | | {(stored - large.event_count()) / EXPIRY_SECONDS:,.0f} | |")


def main() -> None:
    for kind in [given for given in sys.argv[1:] if given != "--sheet"] or ("sqlite", "postgresql"):
        print(f"| On {kind} | First | Second | Ratio |\n|---|--:|--:|--:|")
        with tempfile.TemporaryDirectory() as folder:
            sheet(Path(folder), kind)
        if "--sheet" in sys.argv:
            continue
        with tempfile.TemporaryDirectory() as folder, ExitStack() as lifetime:
            off, small, large = (Door(lifetime, Path(folder), kind, size) for size in (None, *DAYS))
            for picture in ("640x480", "crop"):
                for name, door in (("a thousand", small), ("a million", large)):
                    in_turns(f"a repeated {picture} frame: off, {name}", off, door, frame(picture, "front"))
            pages(small, large)
            download(small, large)
            erasure = [door.cpu_ms_a_call([Call("DELETE", "/people/p2")]) for door in (small, large)]
            report("erasing a person: a thousand, a million", *erasure)
            if kind == "sqlite":
                sizes = (Path(door.database.url.database).stat().st_size / 1e6 for door in (small, large))
                report("MB on disk: a thousand, a million", *sizes)
            expiry(small, large)


if __name__ == "__main__":
    main()
