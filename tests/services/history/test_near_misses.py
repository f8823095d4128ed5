"""Keeping a near miss, and learning from it."""

import pytest

from app.client import ApiError
from app.schemas.collections import CollectionChange, NewCollection
from app.schemas.people import PersonChange
from harness.data import photos_by_person
from tests.pictures import picture
from tests.services.history.conftest import client_of, facts, nearly, show


@pytest.fixture
def door(door):
    door.change_collection(CollectionChange(keep_misses_hours=2))
    return door


def test_a_real_near_miss_is_enrolled_as_its_photo_would_be(start):
    first, later = list(photos_by_person("caltech").values())[2][:2]
    client = client_of(start(), collection="hall")
    client.create_collection(NewCollection(name="hall", history_days=1, keep_misses_hours=1))
    client.enroll("ann", first)
    tight = 0.9 * client.identify(later).distance
    missed = client.identify(later, threshold=tight)
    [event] = client.events(has_face=True, person_id="ann")
    assert (event.event_id, event.person_id, event.nearest_person_id) == (missed.event_id, None, "ann")
    assert client.person("ann").miss_count == 1
    crop = client.event_face(event.event_id)
    for force in (False, ["low_quality", "face_already_enrolled"]):
        with pytest.raises(ApiError, match="may be a stranger"):
            client.enroll_event(event.event_id, "ann", force=force)
    [sample] = client.enroll_event(event.event_id, "ann", force=["face_mismatch"]).samples
    assert client.sample_face(sample.sample_id) == crop and sample.box == missed.box
    after = client.identify(later, threshold=tight)
    assert after.person_id == "ann" and after.distance < 0.01
    assert list(client.events(has_face=True)) == []
    assert facts(client, "count", action="read_face") == [(2,)]


def test_enrolling_it_goes_through_the_guards(door):
    event = nearly(door, 0).event_id
    door.change_person("bob", PersonChange(active=False))
    for person_id, force, problem in [
        ("cy", ["face_mismatch"], "face_already_enrolled"),
        ("bob", True, "person_suspended"),
        ("a//b", True, "invalid_request"),
    ]:
        with pytest.raises(ApiError, match=problem):
            door.enroll_event(event, person_id, force=force)
    assert "face_already_enrolled" in door.enroll_event(event, "cy", force=True).warnings[0]
    for gone in (event, "e0", show(door, 1).event_id):
        with pytest.raises(ApiError, match="event_not_found"):
            door.enroll_event(gone, "ann")


def test_each_nearest_person_has_an_event_whose_first_crop_stays(door):
    first = nearly(door, 0)
    crop = door.event_face(first.event_id)
    assert nearly(door, 0, 5).repeat and not nearly(door, 1).repeat
    assert door.event_face(first.event_id) == crop
    assert facts(door, "nearest_person_id", "count", has_face=True) == [("ann", 2), ("bob", 1)]


def test_a_failing_verify_keeps_its_first_near_miss(door):
    distance = door.compare(picture(0), picture(0, 1), detect=False).distance
    for share, kept in ((0.1, False), (0.9, True)):
        door.verify("ann", picture(0, 1), detect=False, threshold=share * distance)
        assert facts(door, "person_id", "has_face", action="verify") == [("ann", kept)]


@pytest.mark.classic
def test_no_crop_is_kept_unless_the_collection_keeps_faces_and_misses(door):
    before = nearly(door, 0, source="a")
    door.change_collection(CollectionChange(keep_faces=False))
    for reply in (before, nearly(door, 0, source="b")):
        with pytest.raises(ApiError, match="event_not_found"):
            door.event_face(reply.event_id)
    door.change_collection(CollectionChange(keep_faces=True, keep_misses_hours=0))
    nearly(door, 0, source="c")
    kept = facts(door, "nearest_person_id", "has_face", action="identify")
    assert kept == [("ann", False), ("ann", False), (None, False)]


def test_near_misses_need_history(door):
    assert door.change_collection(CollectionChange(history_days=0)).keep_misses_hours == 0
    with pytest.raises(ApiError, match="set history_days"):
        door.change_collection(CollectionChange(keep_misses_hours=1))
    with pytest.raises(ApiError, match="set history_days"):
        door.create_collection(NewCollection(name="other", keep_misses_hours=1))
