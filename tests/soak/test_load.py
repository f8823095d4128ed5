"""Many clients, large photos and little memory."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image

from harness.data import photos_by_person
from harness.servers import LBPH, Server
from tests.calls import ok, refused, send
from tests.pictures import blank, declaring, encoded, picture

CLIENTS, ROUNDS = 64, 32


def test_64_clients_and_20_000_mixed_requests(database_url, tmp_path):
    photos = [path.read_bytes() for paths in photos_by_person("caltech").values() for path in paths[:5]]
    statuses, memory, finished = Counter(), [], threading.Event()

    def client(number):
        photo, crop, name = photos[number], picture(number), f"p{number}"
        with server.client() as http:
            for _ in range(ROUNDS):
                replies = [
                    send(http, "/enroll", photo, person_id=name, force=True),
                    send(http, "/identify", photo),
                    http.post("/identify?detect=false", content=crop),
                    send(http, "/verify", photo, person_id=name),
                    http.post("/compare?detect=false", files={"image_a": crop, "image_b": crop}),
                    send(http, "/detect", photo[:2000]),
                    send(http, "/identify", blank()),
                    http.get("/people?limit=20"),
                    http.patch(f"/people/{name}", json={"metadata": {"number": number}}),
                    http.delete(f"/people/{name}"),
                ]
                statuses.update(reply.status_code for reply in replies)

    def watch():
        while not finished.wait(0.25):
            ok(server.http.get("/healthz", timeout=5))
            memory.append(server.allocated_mb())

    with Server(tmp_path, database_url=database_url) as server, ThreadPoolExecutor(CLIENTS + 1) as pool:
        watcher = pool.submit(watch)
        try:
            list(pool.map(client, range(CLIENTS)))
        finally:
            finished.set()
        watcher.result()
    early, late = (np.median(quarter) for quarter in np.array_split(memory, 4)[1::2])
    print(f"{dict(statuses)}; {early:.0f} MB in the second quarter, {late:.0f} MB in the last")
    assert statuses.total() >= 20_000
    assert statuses.keys() == {200, 201, 204, 422}
    assert late < early * 1.05


def test_many_large_photos_at_once_stay_within_bounds(tmp_path):
    face = Image.open(photos_by_person("caltech")["p03"][0])
    heavy = encoded(np.asarray(face.resize((3400, 2250))), "BMP")
    vast = encoded(np.asarray(face.resize((160, 106)).resize((9600, 6360), 0).convert("RGBA")))
    with Server(tmp_path) as server, ThreadPoolExecutor(48) as pool:
        replies = pool.map(
            lambda image: server.http.post("/detect", content=image), [vast, heavy, heavy] * 32
        )
        statuses = Counter(reply.status_code for reply in replies)
        peak = server.peak_mb()
    print(f"{dict(statuses)}; {peak:.0f} MB at the peak")
    assert statuses.keys() == {200, 503}
    assert peak < 1500


def test_500_declared_megapixels_under_a_1_gb_cap(tmp_path):
    with Server(tmp_path, command=["prlimit", f"--data={10**9}", *LBPH, "serve"]) as server:
        refused(server.http.post("/identify", content=declaring(25_000, 20_000), timeout=2), 413, "too_large")
        ok(send(server.http, "/identify", photos_by_person("caltech")["p03"][0]))
