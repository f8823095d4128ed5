"""A head that turns is let in, and a picture is not."""

import pytest

from app.client import Client
from app.services.api_keys import create_key
from harness.bursts import MOVES, held_up, moved_prints, turning_head
from harness.models import sface_folder
from tests.calls import ok, refused, send
from tests.pictures import blank


@pytest.fixture
def enrolled(start):
    def with_ann(**settings):
        http = start(**settings)
        ok(send(http, "/enroll", *turning_head()[0], person_id="ann"), 201)
        return http

    return with_ann


@pytest.fixture
def turn():
    """Ann looks ahead, left and right."""
    return turning_head()[1]


def check(http, *frames, route="/identify", **options):
    return ok(send(http, route, *frames, **{"liveness": True} | options))


@pytest.mark.parametrize("profile", ["robust", "classic", "neural"])
def test_only_the_owners_own_turn_passes(enrolled, turn, profile, tmp_path):
    http = enrolled(profile=profile, model_dir=sface_folder(tmp_path) if profile == "neural" else tmp_path)
    ahead, left, right = turn
    for frames in (turn, [ahead] * 6 + [right] * 5 + [ahead] * 4 + [left] * 5):
        reply = check(http, *frames)
        assert (reply["person_id"], reply["live"], reply["reason"], reply["hint"]) == (
            "ann",
            True,
            None,
            None,
        )
    _, other_left, other_right = turning_head("s39")[1]
    for turned in ([other_left, other_right], [left, other_right], [other_left, right]):
        reply = check(http, *[ahead] * 3, *turned)
        assert (reply["match"], reply["live"], reply["reason"]) == (False, False, "not_live")


def test_the_matched_picture_cannot_stand_for_one_of_the_turns(enrolled, turn):
    """Or one photo of a turned head would leave an impostor only the other side to supply."""
    http, (_, left, right) = enrolled(), turn
    assert check(http, left, right, threshold=1.9)["reason"] == "not_live"


@pytest.mark.parametrize("move", MOVES)
def test_a_picture_fails_however_it_is_held(enrolled, turn, move):
    http = enrolled()
    for seed, picture in enumerate(turn * 2):
        # Any face matches under this threshold, so liveness alone refuses.
        reply = check(http, *held_up(picture, move, seed, frames=7), threshold=1.9)
        assert (reply["match"], reply["reason"]) == (False, "not_live")


def test_real_prints_fail(enrolled):
    http = enrolled()
    for sequences in moved_prints().values():
        for frames in sequences[::2]:
            assert check(http, *frames, threshold=1.9)["reason"] == "not_live"


def test_the_hint_says_what_is_missing(enrolled, turn):
    http, (ahead, left, right) = enrolled(), turn
    for frames, hint in [
        ([ahead], "Look at the camera, then turn your head slowly to the left and to the right."),
        ([ahead, ahead, right], "Turn your head further to the left."),
        ([blank(), ahead, ahead, left], "Turn your head further to the right."),
        ([ahead, ahead, left, blank()], "Turn your head less far, and keep both eyes in view."),
    ]:
        reply = check(http, *frames)
        assert (reply["outcome"], reply["person_id"], reply["hint"]) == ("no_match", None, hint)


def test_live_is_null_unless_asked_for_and_false_for_a_stranger(enrolled, turn):
    http = enrolled()
    assert check(http, *turn, liveness=False)["live"] is None
    stranger = check(http, *turning_head("s39")[1])
    assert (stranger["live"], stranger["reason"]) == (False, "unknown")
    assert Client("http://testserver", http=http).verify("ann", *turn, liveness=True).live


def test_no_request_switches_off_a_collections_setting(enrolled, turn, database_url):
    http = enrolled(database_url=database_url)
    assert ok(http.patch("/collections/default", json={"require_liveness": True}))["require_liveness"]
    for route, claim in [("/identify", {}), ("/verify", {"person_id": "ann"})]:
        assert check(http, turn[0], route=route, liveness=False, **claim)["reason"] == "not_live"
        assert ok(send(http, route, *turn, **claim))["live"]
    assert not ok(send(http, "/explain", turn[0], person_id="ann"))["match"]


def test_the_setting_survives_an_export(enrolled, turn, start, lbph):
    ok(enrolled().patch("/collections/default", json={"require_liveness": True}))
    assert lbph("export", "all.lbph").status == 0
    assert lbph("import", "all.lbph", database_url="sqlite:///restored.db").status == 0
    assert ok(send(start(database_url="sqlite:///restored.db"), "/identify", turn[0]))["reason"] == "not_live"


def test_failed_checks_count_towards_the_lockout(enrolled, turn):
    http = enrolled(max_failed_verifies=2)
    http.headers["X-API-Key"] = create_key(http.app.state.runtime.service.database, "match", None)
    for _ in range(2):
        assert check(http, turn[0], route="/verify", person_id="ann")["reason"] == "not_live"
    refused(send(http, "/verify", *turn, person_id="ann"), 429, "too_many_attempts")
