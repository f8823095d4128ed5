"""Who is let in, and what each role may do."""

import re
import time
from pathlib import Path

import pytest

from app.api.access.guard import guarded_router
from app.services import api_keys
from tests.calls import enrol, identify, ok, refused, send
from tests.pictures import picture

OPEN = {"GET /healthz", "GET /readyz"}
MATCH = {"POST /identify", "POST /verify", "POST /compare", "POST /detect", "GET /info"}
ALLOWED = {
    "report": {"GET /events", "GET /attendance", "GET /info"},
    "monitor": {"GET /metrics", "GET /info"},
    "match": MATCH,
    "enroll": MATCH | {"POST /enroll"},
}
ADMIN_ONLY = {
    "POST /explain",
    "GET /people",
    *(f"{method} /people/{{person_id}}" for method in ("GET", "PATCH", "DELETE")),
    "POST /people/{person_id}/merge",
    "GET /people/{person_id}/export",
    "DELETE /samples/{sample_id}",
    "GET /samples/{sample_id}/face",
    "GET /events/{event_id}/face",
    "POST /events/{event_id}/enroll",
    "GET /collections",
    "POST /collections",
    *(f"{method} /collections/{{name}}" for method in ("GET", "PATCH", "DELETE")),
    "POST /collections/{name}/calibrate",
    "GET /collections/{name}/audit",
}
STATIC = {"/", "/console", "/docs", "/openapi.json", "/static-offline-docs"}


def key_for(http, role, collection=None):
    return {"X-API-Key": api_keys.create_key(http.app.state.runtime.service.database, role, collection)}


def routes(http):
    paths = http.app.openapi()["paths"]
    return {f"{method.upper()} {path}" for path, operations in paths.items() for method in operations}


def call(http, route, headers, **query):
    """A well-formed request, aimed at the collection `default`."""
    method, path = route.split()
    body = {"json": {}} if method == "PATCH" else {}
    if path == "/compare":
        body = {"files": {"image_a": picture(0), "image_b": picture(0)}}
    elif method == "POST" and path.count("/") == 1 and path != "/collections":
        body = {
            "content": picture(0),
            "params": {} if path in ("/identify", "/detect") else {"person_id": "x"},
        }
    body["params"] = body.get("params", {}) | query
    return http.request(method, re.sub(r"{\w+}", "default", path), headers=headers, **body)


def test_every_route_against_every_role(http):
    assert routes(http) == OPEN | ADMIN_ONLY | set().union(*ALLOWED.values()), "give the new route a rule"
    assert {route.path for route in http.app.routes if hasattr(route, "path")} - STATIC <= {
        route.split()[1] for route in routes(http)
    }
    for role, allowed in (ALLOWED | {"admin": routes(http)}).items():
        key = key_for(http, role)
        for route in routes(http) - OPEN:
            status = call(http, route, key).status_code
            assert (status not in (401, 403, 500)) if route in allowed else status == 403, (role, route)
    for route in routes(http):
        for headers in ({}, {"X-API-Key": "wrong"}, {"Authorization": "Bearer "}):
            assert call(http, route, headers).status_code == (200 if route in OPEN else 401), route
    assert http.get("/docs").status_code == http.get("/openapi.json").status_code == 200


def test_a_route_without_a_rule_cannot_be_added():
    with pytest.raises(KeyError, match="forgotten"):
        guarded_router("People").get("/new", name="forgotten")(lambda: None)


def test_a_bound_key_reaches_its_own_collection_alone(http):
    ok(http.post("/collections", json={"name": "own"}), 201)
    admin, bound = key_for(http, "admin"), key_for(http, "admin", "own")
    for route in routes(http) - OPEN - {"GET /info", "GET /collections"}:
        query = {} if re.search("/collections|/metrics", route) else {"collection": "default"}
        refused(call(http, route, bound, **query), 403, "forbidden")
    assert [item["name"] for item in ok(http.get("/collections", headers=bound))["items"]] == ["own"]
    assert enrol(http, "ann", 0, headers=bound, force=True)["collection"] == "own"
    assert ok(http.get("/people/ann", headers=bound))["collection"] == "own"
    assert ok(http.get("/people", headers=admin))["items"] == []
    ok(http.delete("/collections/own?confirm=own", headers=admin), 204)
    ok(http.post("/collections", json={"name": "own"}, headers=admin), 201)
    refused(http.get("/people?collection=own", headers=bound), 401, "unauthenticated")


def test_the_test_client_gets_no_allowance(start):
    refused(start(allow_anonymous=False).get("/people"), 401, "unauthenticated")


def test_anonymous_access_lasts_until_a_key_exists(start):
    http, proxied = start(allow_anonymous=True), {"X-Forwarded-For": "192.0.2.7"}
    ok(http.get("/people", headers=proxied))
    key_for(http, "match")
    refused(http.get("/people", headers=proxied), 401, "unauthenticated")


def test_the_configured_key_is_an_admin_key_and_closes_the_service(start):
    http = start(api_key="sésame")
    refused(http.get("/people"), 401, "unauthenticated")
    ok(http.get("/people", headers={"Authorization": "bearer sésame".encode()}))


def test_revoking_works_at_once_everywhere_and_does_not_reopen(database_url, start):
    one, other = start(database_url=database_url), start(database_url=database_url)
    key = key_for(one, "admin")
    ok(other.get("/people", headers=key))
    api_keys.revoke_key(one.app.state.runtime.service.database, key["X-API-Key"])
    refused(other.get("/people", headers=key), 401, "unauthenticated")
    refused(other.get("/people"), 401, "unauthenticated")


def test_keys_are_stored_hashed(start):
    secret = key_for(start(), "admin")["X-API-Key"][-32:]
    assert not any(secret.encode() in path.read_bytes() for path in Path().glob("lbph.db*"))


@pytest.mark.parametrize("role", ["match", "enroll"])
def test_a_kiosk_key_sees_no_candidates_and_loosens_nothing(start, role):
    http = start(profile="classic")
    enrol(http, "ann", 0)
    key = key_for(http, role)
    found = identify(http, 0, headers=key)
    assert (found["person_id"], found["candidates"]) == ("ann", [])
    assert "ann" not in str(identify(http, 1, headers=key, threshold=1))
    refused(send(http, "/identify", picture(1), detect=False, threshold=250, headers=key), 403, "forbidden")
    refused(send(http, "/enroll", picture(1), person_id="b", force=True, headers=key), 403, "forbidden")
    assert "'ann'" not in send(http, "/enroll", picture(0), person_id="b", detect=False, headers=key).text


def test_repeated_failed_verifies_are_throttled_across_replicas(database_url, start):
    settings = {
        "database_url": database_url,
        "profile": "classic",
        "max_failed_verifies": 3,
        "lockout_seconds": 2,
    }
    one, other = start(**settings), start(**settings)
    enrol(one, "ann", 0)
    enrol(one, "bob", 1)
    key = key_for(one, "match")

    def verify(http, person_id, person):
        return send(http, "/verify", picture(person, 5), person_id=person_id, detect=False, headers=key)

    assert [ok(verify(one, "ann", person))["match"] for person in (2, 2, 0, 2, 2, 2)].count(True) == 1
    response = verify(other, "ann", 0)
    refused(response, 429, "too_many_attempts")
    assert ok(verify(other, "bob", 1))["match"]
    time.sleep(int(response.headers["retry-after"]))
    assert ok(verify(other, "ann", 0))["match"]


def test_cors_is_off_until_origins_are_listed(start):
    preflight = {"Origin": "https://kiosk.example", "Access-Control-Request-Method": "POST"}
    assert "access-control-allow-origin" not in start().options("/identify", headers=preflight).headers
    listed = start(cors_origins="https://kiosk.example/, https://other.example")
    assert (
        listed.options("/identify", headers=preflight).headers["access-control-allow-origin"]
        == preflight["Origin"]
    )
