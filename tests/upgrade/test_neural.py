"""A gallery of an earlier release switches to the neural profile and back."""

from pathlib import Path

import pytest

from harness.models import sface_folder
from tests.calls import ok, refused, send
from tests.upgrade.test_releases import assert_right_names, assert_whole, contents


@pytest.mark.parametrize("_filled", ["0.1.0"], indirect=True)
def test_it_switches_to_neural_and_back_whole(released, start, lbph, tmp_path):
    model_dir = sface_folder(tmp_path)
    http = start(database_url=released.url, model_dir=model_dir)
    http.headers["X-API-Key"] = released.keys["admin"]
    before = contents(released.url)

    assert ok(http.patch("/collections/default", json={"profile": "neural"}))["profile"] == "neural"
    switch = ["rebuild", "--profile", "neural", "--collection", "classic"]
    assert lbph(*switch, database_url=released.url, model_dir=model_dir).status == 0
    refused(
        http.patch("/collections/no-crops", json={"profile": "neural", "keep_faces": True}), 409, "not_empty"
    )
    for name in ("default", "classic"):
        assert ok(http.get(f"/collections/{name}"))["profile"] == "neural"
        for probe in released.collections[name]["probes"]:
            assert (
                ok(send(http, "/identify", Path(probe["photo"]), collection=name))["person_id"]
                == probe["owner"]
            )

    ok(http.patch("/collections/default", json={"profile": "robust"}))
    ok(http.patch("/collections/classic", json={"profile": "classic", "radius": 2}))
    after = contents(released.url)
    for table in ("people", "samples", "templates"):
        assert sorted(after[table]) == sorted(before[table])
    assert_whole(http, released)
    assert_right_names(http, released)
