"""What an `enroll` key may do to a person who exists."""

from datetime import UTC, datetime, timedelta

from tests.api.test_access import key_for
from tests.calls import enrol, ok, refused, send
from tests.pictures import picture


def test_an_enroll_key_sets_metadata_and_expiry_only_for_a_new_person(http):
    http.headers.update(key_for(http, "admin"))
    key = key_for(http, "enroll")
    soon, later = ((datetime.now(UTC) + timedelta(days=days)).isoformat() for days in (1, 2))
    given = {"metadata": '{"door": "lobby"}', "expires_at": later}
    enrol(http, "ann", 0)
    enrol(http, "guest", 1, headers=key, **given)
    before = [ok(http.get(f"/people/{name}")) for name in ("ann", "guest")]
    assert before[1]["metadata"] == {"door": "lobby"} and before[1]["expires_at"]

    for person, name in enumerate(("ann", "guest")):
        for change in ({"expires_at": soon}, {"metadata": '{"door": "vault"}'}):
            for photo in (picture(person), picture(person, 1)):
                answer = send(http, "/enroll", photo, person_id=name, detect=False, headers=key, **change)
                refused(answer, 403, "forbidden")
    assert [ok(http.get(f"/people/{name}")) for name in ("ann", "guest")] == before

    assert enrol(http, "guest", 1, (0, 1), headers=key, **given)["sample_count"] == 2
    enrol(http, "ann", 0, (1,), **given)
    assert ok(http.get("/people/ann"))["metadata"] == {"door": "lobby"}
