"""The neural profile through the routes and commands, with and without its model."""

import pytest

from app.errors import Refusal
from app.host.model_files import SFACE
from app.neural import profile
from harness.data import photos_by_person
from tests.calls import everyone, ok, refused, send
from tests.upgrade.test_releases import contents

COMMAND = "lbph models pull sface"


@pytest.fixture
def photos():
    return list(photos_by_person("caltech").values())


def test_a_new_database_serves_every_route_and_survives_an_export(start, lbph, model_dir, photos):
    http = start(profile="neural", model_dir=model_dir)
    for number in range(3):
        ok(send(http, "/enroll", photos[number][0], person_id=f"p{number}"), 201)
    found = ok(send(http, "/identify", photos[0][5]))
    assert found["person_id"] == "p0"
    assert ok(send(http, "/identify", photos[5][0]))["person_id"] is None
    assert [ok(send(http, "/verify", photos[0][5], person_id=p))["match"] for p in ("p0", "p1")] == [
        True,
        False,
    ]
    pair = {"image_a": photos[0][0].read_bytes(), "image_b": photos[0][5].read_bytes()}
    assert ok(http.post("/compare", files=pair))["distance"] == found["distance"]
    refused(send(http, "/enroll", photos[5][0], person_id="p0"), 409, "face_mismatch")
    refused(send(http, "/enroll", photos[0][5], person_id="again"), 409, "face_already_enrolled")
    refused(send(http, "/explain", photos[0][5], person_id="p0"), 422, "invalid_request")
    assert ok(http.get("/collections/default/audit"))["samples_checked"] == 3
    assert ok(http.post("/collections/default/calibrate"))["samples_used"] == 3

    copy = "sqlite:///copy.db"
    assert (
        lbph("export", "backup.lbph").status == lbph("import", "backup.lbph", database_url=copy).status == 0
    )
    restored = start(database_url=copy, model_dir=model_dir)
    assert ok(send(restored, "/identify", photos[0][5]))["candidates"] == found["candidates"]


def test_choosing_it_without_the_file_names_the_command(start, lbph, tmp_path):
    with pytest.raises(Refusal, match=COMMAND):
        start(profile="neural")
    http = start()
    for response in (
        http.patch("/collections/default", json={"profile": "neural"}),
        http.post("/collections", json={"name": "gate", "profile": "neural"}),
    ):
        assert COMMAND in refused(response, 422, "invalid_request")["detail"]
    for arguments in (["rebuild"], ["evaluate", tmp_path]):
        result = lbph(*arguments, "--profile", "neural")
        assert result.status == 1 and COMMAND in result.err
    assert [found["profile"] for found in ok(http.get("/collections"))["items"]] == ["robust"]


def test_choosing_it_without_the_extra_names_that(start, monkeypatch):
    monkeypatch.setattr(profile, "find_spec", lambda _: None)
    response = start().patch("/collections/default", json={"profile": "neural"})
    assert "[neural]" in refused(response, 422, "invalid_request")["detail"]


@pytest.mark.parametrize("trouble", ["missing", "damaged", "missing in a new release"])
def test_a_start_without_the_file_serves_the_rest_and_touches_nothing(
    start, lbph, model_dir, photos, tmp_path, monkeypatch, trouble
):
    first = start(profile="neural", model_dir=model_dir)
    ok(first.post("/collections", json={"name": "plain"}), 201)
    for collection in ("default", "plain"):
        ok(send(first, "/enroll", photos[0][0], person_id="ann", collection=collection), 201)
    stored = contents("sqlite:///lbph.db")
    file = tmp_path / "models" / SFACE.file
    file.parent.mkdir()
    if trouble == "damaged":
        file.write_bytes(b"half a model")
    if trouble == "missing in a new release":
        monkeypatch.setattr(profile, "CODE_VERSION", profile.CODE_VERSION + 1)

    http = start()
    for route, options in {
        "/identify": {},
        "/verify": {"person_id": "ann"},
        "/enroll": {"person_id": "bob"},
    }.items():
        problem = refused(send(http, route, photos[1][0], **options), 503, "model_unavailable")
        assert COMMAND in problem["detail"]
    assert ok(send(http, "/identify", photos[0][0], collection="plain"))["person_id"] == "ann"
    assert "plain" in [found["name"] for found in ok(http.get("/collections"))["items"]]
    assert len(everyone(http)) == 1
    refused(http.get("/readyz"), 503, "model_unavailable")
    imported = lbph("import", photos[1][0].parents[1])
    assert imported.status == 1 and "Skipped" not in imported.out
    assert contents("sqlite:///lbph.db") == stored

    if trouble == "missing":
        file.symlink_to(model_dir / SFACE.file)
    else:
        ok(http.patch("/collections/default", json={"profile": "robust"}))
    assert ok(send(http, "/identify", photos[0][0]))["person_id"] == "ann"
