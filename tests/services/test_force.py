"""`force` overrides the refusals that it names, and no others."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from app.client import Client
from tests.calls import enrol, ok, refused, send
from tests.pictures import encoded, picture


@pytest.fixture
def http(start):
    http = start(profile="classic")
    enrol(http, "ann", 1)
    enrol(http, "bob", 2)
    return http


def attempt(http, name, force, *images):
    return send(http, "/enroll", *images, person_id=name, detect=False, force=force)


def overridden(response):
    return [warning.partition(":")[0] for warning in ok(response, 201)["warnings"]]


def darkened(image):
    return encoded(np.asarray(Image.open(io.BytesIO(image))) // 10, "PNG")


def test_overriding_darkness_keeps_the_identity_checks(http):
    dark = darkened(picture(3))
    refused(attempt(http, "ann", "face_mismatch", dark), 422, "low_quality")
    refused(attempt(http, "ann", "low_quality", dark), 409, "face_mismatch")
    assert overridden(attempt(http, "ann", "low_quality, face_mismatch", dark)) == [
        "low_quality",
        "face_mismatch",
    ]


def test_overriding_a_duplicate_does_not_hide_a_mismatch(http):
    bob = picture(2, 1)
    refused(attempt(http, "ann", "face_mismatch", bob), 409, "face_already_enrolled")
    refused(attempt(http, "ann", "face_already_enrolled", bob), 409, "face_mismatch")
    refused(attempt(http, "cy", "face_already_enrolled", bob, picture(1, 1)), 409, "face_mismatch")
    assert overridden(attempt(http, "twin", "face_already_enrolled", bob)) == ["face_already_enrolled"]


def test_force_is_a_boolean_or_names_in_any_form(http):
    def as_json(force):
        image = base64.b64encode(darkened(picture(4))).decode()
        return http.post(
            "/enroll", json={"person_id": "ann", "image": image, "detect": False, "force": force}
        )

    for nothing in (False, [], "false", 0):
        refused(as_json(nothing), 422, "low_quality")
    for junk in ("no_face", ["low_quality", 1], {"low_quality": True}, [[]], 2):
        assert (
            "low_quality, face_already_enrolled" in refused(as_json(junk), 422, "invalid_request")["detail"]
        )
    assert "low_quality" in overridden(as_json(["low_quality", "face_mismatch"]))
    assert "low_quality" in overridden(attempt(http, "cy", True, darkened(picture(5))))
    client, checks = Client(str(http.base_url), http=http), ["low_quality", "face_already_enrolled"]
    assert client.enroll("dee", darkened(picture(6)), detect=False, force=checks).warnings
