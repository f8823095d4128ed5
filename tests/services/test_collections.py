"""Collections: their settings, their separation and their rebuilds."""

import pytest

from app.errors import Refusal
from tests.calls import enrol, everyone, identify, ok, refused, send
from tests.pictures import picture


def distances(http, **options):
    return [(found["person_id"], found["distance"]) for found in identify(http, 0, **options)["candidates"]]


def test_collections_never_see_each_other(http):
    made = ok(http.post("/collections", json={"name": "b", "profile": "classic", "radius": 2}), 201)
    assert (made["radius"], made["grid_x"], made["threshold"], made["person_count"]) == (2, 8, None, 0)
    refused(http.post("/collections", json={"name": "b"}), 409, "already_exists")
    sample_id = enrol(http, "ann", 0)["samples"][0]["sample_id"]
    assert identify(http, 0, collection="b")["candidates"] == everyone(http, collection="b") == []
    refused(http.delete(f"/samples/{sample_id}?collection=b"), 404, "sample_not_found")
    enrol(http, "ann", 1, collection="b")
    ok(http.delete("/people/ann?collection=b"), 204)
    assert identify(http, 0)["person_id"] == "ann"
    first = ok(http.get("/collections?limit=1"))
    second = ok(http.get("/collections", params={"cursor": first["next_cursor"]}))
    listed = [(item["name"], item["sample_count"]) for item in first["items"] + second["items"]]
    assert listed == [("default", 1), ("b", 0)]


def test_absurd_or_misplaced_options_are_refused_by_name(start):
    http = start()
    for profile, options in [
        ("classic", {"neighbors": 24}),
        ("classic", {"grid_x": 60, "face_size": 40}),
        ("classic", {"metric": "cosine"}),
        ("robust", {"radius": 2}),
        ("robust", {"keep_faces": False}),
        ("robust", {"threshold": 70}),
        ("robust", {"identify_target": 1}),
    ]:
        response = http.post("/collections", json={"name": "a", "profile": profile, **options})
        assert next(iter(options)) in refused(response, 422, "invalid_request")["detail"]


def test_a_stricter_target_never_loosens_the_threshold(http):
    for number in range(12):
        enrol(http, f"p{number}", number, force=True)
    loose = ok(http.patch("/collections/default", json={"identify_target": 0.2, "verify_target": 0.2}))
    loosely = identify(http, 0)["threshold"]
    strict = ok(http.patch("/collections/default", json={"identify_target": 1e-6, "verify_target": 1e-6}))
    assert strict["identify_threshold"] < loose["identify_threshold"]
    assert strict["verify_threshold"] < loose["verify_threshold"]
    assert identify(http, 0)["threshold"] < loosely


def test_deleting_needs_confirmation_and_default_is_only_emptied(http):
    ok(http.post("/collections", json={"name": "b"}), 201)
    for name in ("default", "b"):
        enrol(http, "ann", 0, collection=name, force=True)
        refused(http.delete(f"/collections/{name}?confirm=yes"), 409, "not_empty")
        ok(http.delete(f"/collections/{name}?confirm={name}"), 204)
    assert identify(http, 0)["candidates"] == []
    refused(http.get("/collections/b"), 404, "collection_not_found")
    ok(http.post("/collections", json={"name": "b"}), 201)
    assert identify(http, 0, collection="b")["candidates"] == []


def test_a_rebuild_equals_a_fresh_enrolment(start, database_url):
    http = start(database_url=database_url)
    ok(http.patch("/collections/default", json={"profile": "classic"}))
    ok(http.post("/collections", json={"name": "fresh"}), 201)
    for number in range(3):
        for name in ("default", "fresh"):
            enrol(http, f"p{number}", number, collection=name, force=True)
    classic = distances(http)
    ok(http.patch("/collections/default", json={"threshold": 70}))
    changed = ok(http.patch("/collections/default", json={"profile": "robust"}))
    assert (changed["threshold"], changed["radius"], changed["sample_count"]) == (None, None, 3)
    assert distances(http) == distances(http, collection="fresh") != classic
    ok(http.patch("/collections/default", json={"profile": "classic"}))
    assert distances(http) == classic


@pytest.mark.classic
def test_a_rebuild_that_fails_changes_nothing(http):
    ok(http.patch("/collections/default", json={"face_size": None}))
    enrol(http, "large", 0)
    ok(send(http, "/enroll", picture(1, side=40), person_id="small", detect=False, force=True), 201)
    before = identify(http, 0)
    refused(http.patch("/collections/default", json={"grid_x": 50}), 422, "invalid_image")
    assert identify(http, 0) == before


@pytest.mark.classic
def test_without_crops_nothing_can_be_rebuilt(http):
    stored = enrol(http, "ann", 0)["samples"][0]
    ok(http.patch("/collections/default", json={"keep_faces": False}))
    for sample in (stored, enrol(http, "bob", 1)["samples"][0]):
        refused(http.get(f"/samples/{sample['sample_id']}/face"), 404, "sample_not_found")
    assert (
        "crop" in refused(http.patch("/collections/default", json={"radius": 2}), 409, "not_empty")["detail"]
    )
    assert identify(http, 0)["person_id"] == "ann"


def test_an_outdated_classic_collection_keeps_its_samples_without_crops(start):
    old = start(profile="classic", keep_faces=False)
    enrol(old, "ann", 0)
    with old.app.state.runtime.service.database.write() as tx:
        tx.exec_driver_sql("UPDATE collections SET pipeline = 'classic-0'")
    assert identify(start(), 0)["person_id"] == "ann"


def test_a_setting_that_does_not_fit_stops_the_start(start):
    with pytest.raises(Refusal, match=r"LBPH_RADIUS.*LBPH_PROFILE=classic"):
        start(radius=2)
    with pytest.raises(Refusal, match=r"LBPH_THRESHOLD 70.*0 to 2"):
        start(threshold=70)
    assert ok(start(profile="classic", radius=2).get("/collections/default"))["radius"] == 2
    assert ok(start().get("/collections/default"))["radius"] == 2
    for disagreeing in ({"radius": 3}, {"profile": "robust"}):
        with pytest.raises(Refusal, match="PATCH /collections/default"):
            start(**disagreeing)


def test_classic_parameters_come_back_with_the_profile(start, database_url, lbph):
    http, own = (
        start(database_url=database_url),
        {"profile": "classic", "radius": 2, "grid_x": 5, "face_size": None},
    )
    ok(http.patch("/collections/default", json=own))
    enrol(http, "ann", 0)
    assert ok(http.patch("/collections/default", json={"profile": "robust"}))["radius"] is None
    ok(http.patch("/collections/default", json={"history_days": 1}))
    lbph("export", "all.lbph", database_url=database_url)
    lbph("import", "all.lbph", database_url="sqlite:///copy.db")
    for server in (http, start(database_url="sqlite:///copy.db")):
        assert ok(server.patch("/collections/default", json={"profile": "classic"})).items() >= own.items()


@pytest.mark.parametrize("change", [{"profile": "robust"}, {"radius": 3}, {"keep_faces": False}])
def test_a_change_that_would_stop_the_next_start_is_refused(start, change):
    settings = {"profile": "classic", "radius": 2, "keep_faces": True}
    problem = refused(start(**settings).patch("/collections/default", json=change), 422, "invalid_request")
    assert f"LBPH_{next(iter(change)).upper()}" in problem["detail"]
    ok(start(**settings).patch("/collections/default", json={"grid_x": 4}))
