"""Two replicas under mixed traffic, while PostgreSQL is restarted."""

import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from harness.servers import Server
from tests.calls import identify, ok, refused, send
from tests.pictures import picture
from tests.postgres_rigs import Postgres

CLIENTS, PEOPLE_EACH = 6, 150


def test_no_stale_answer_across_a_restart(tmp_path):
    seen = Counter()

    def answered(request):
        for _ in range(600):
            response = request()
            seen[response.status_code] += 1
            if response.status_code != 503:
                return response
            refused(response, 503, "database_unavailable")
            time.sleep(0.1)
        raise AssertionError("the service did not resume")

    def live_and_perhaps_die(number, writer, reader):
        image, options = picture(number), {"detect": False}

        def nearest(http):
            found = ok(answered(lambda: send(http, "/identify", image, **options)))
            return [candidate["person_id"] for candidate in found["candidates"]]

        ok(answered(lambda: send(writer, "/enroll", image, person_id=number, force=True, **options)), 201)
        assert nearest(reader)[0] == str(number)
        if number % 3:
            # 404 when the erasure was committed just as the connection broke.
            assert answered(lambda: reader.delete(f"/people/{number}")).status_code in (204, 404)
            assert str(number) not in nearest(writer)

    def client(first):
        with one.client() as a, other.client() as b:
            for number in range(first, first + PEOPLE_EACH):
                live_and_perhaps_die(number, *((a, b) if number % 2 else (b, a)))

    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres(folder) as postgres,
        Server(tmp_path, database_url=postgres.url) as one,
        Server(tmp_path, database_url=postgres.url) as other,
        ThreadPoolExecutor(CLIENTS) as pool,
    ):
        clients = [pool.submit(client, index * PEOPLE_EACH) for index in range(CLIENTS)]
        while seen[201] < CLIENTS * PEOPLE_EACH // 2 and not any(done.done() for done in clients):
            time.sleep(0.05)
        postgres.stop()
        for server in (one, other):
            refused(send(server.http, "/identify", picture(0), detect=False), 503, "database_unavailable")
            refused(server.http.get("/readyz"), 503, "database_unavailable")
            ok(server.http.get("/healthz"))
        postgres.start()
        for done in clients:
            done.result()
        with Server(tmp_path, database_url=postgres.url) as newcomer:
            collections = [ok(server.http.get("/collections/default")) for server in (one, other, newcomer)]
            assert identify(one.http, 3) == identify(other.http, 3) == identify(newcomer.http, 3)
    assert collections[0] == collections[1] == collections[2]
    assert collections[0]["person_count"] == CLIENTS * PEOPLE_EACH // 3
    assert seen[503]
    print(dict(seen))
