"""The main job with default settings, on real faces that need no data beside the checkout."""

import pytest

from harness.portraits import portrait
from tests.calls import ok, refused, send


@pytest.mark.parametrize("profile", ["robust", "classic"])
def test_enrol_identify_verify_and_erase(start, profile):
    http = start(profile=profile)
    ok(send(http, "/enroll", *(portrait("grace", take) for take in range(3)), person_id="grace"), 201)
    visitor, stranger = portrait("grace", 3), portrait("eileen", 3)

    assert ok(send(http, "/identify", visitor))["person_id"] == "grace"
    assert ok(send(http, "/identify", stranger))["outcome"] == "no_match"
    assert ok(send(http, "/verify", visitor, person_id="grace"))["match"]
    assert not ok(send(http, "/verify", stranger, person_id="grace"))["match"]
    refused(send(http, "/enroll", visitor, person_id="again"), 409, "face_already_enrolled")

    ok(send(http, "/enroll", portrait("eileen"), portrait("eileen", 1), person_id="eileen"), 201)
    assert ok(send(http, "/identify", stranger))["person_id"] == "eileen"
    ok(http.delete("/people/grace"), 204)
    assert ok(send(http, "/identify", visitor))["person_id"] is None


def test_the_face_is_found_where_it_is(start):
    [face] = ok(send(start(), "/detect", portrait("eileen")))["faces"]
    nose = face["landmarks"]["nose_base"]
    assert (nose["x"], nose["y"]) == pytest.approx((224, 134), abs=5)
    assert face["quality"]["acceptable"]
