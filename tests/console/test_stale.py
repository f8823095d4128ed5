"""A page never writes what it loaded earlier over what somebody else has stored since."""

import pytest

from tests.calls import enrol, ok
from tests.console.driver import expect

CHANGED = "This was changed meanwhile"


@pytest.fixture
def profile():
    return "classic"  # which tells made-up people apart


@pytest.fixture
def at(at, api):
    enrol(api, "ann", 1, metadata='{"team": "lab", "room": "1"}')

    def opened(*place):
        console = at(*place)
        console.expect_refusals(412)
        expect(console.page.locator(".loaded button").first).to_be_attached()
        console.settle()
        return console

    return opened


def sent_by(console, label):
    with console.page.expect_response(lambda response: response.request.method == "PATCH") as reply:
        console.press(label)
    assert reply.value.ok
    return reply.value.request.post_data_json


def test_changing_the_hours_leaves_the_days_that_were_set_elsewhere(at, configure):
    configure(history_days=30)
    console = at("settings")
    configure(history_days=365)
    console.page.get_by_label("Hours to keep").fill("5")
    console.press("Save history")
    console.says(CHANGED)
    expect(console.page.get_by_label("Days to keep")).to_have_value("365")
    assert sent_by(console, "Save history") == {"keep_misses_hours": 5}
    assert configure()["history_days"] == 365


def test_saving_details_keeps_a_colleague_s_and_shows_a_clash(at, api):
    console = at("people", "person=ann")
    values = console.page.get_by_label("Value")
    ok(api.patch("/people/ann", json={"metadata": {"team": "shop", "room": "2", "door": "B"}}))
    values.first.fill("office")
    console.press("Save record")
    console.says(CHANGED)
    console.says("Changed meanwhile to: shop")
    assert sent_by(console, "Save record") == {"metadata": {"team": "office", "room": "2", "door": "B"}}


def test_a_new_name_discards_no_typing(at, api):
    console = at("people", "person=ann")
    other = console.page.get_by_label("Also enrolled as")
    other.fill("half a na")
    console.page.get_by_label("Value").first.fill("office")
    console.name.fill("anne")
    console.press("Save record")
    expect(console.page.get_by_role("heading", level=1)).to_have_text("anne")
    expect(other).to_have_value("half a na")
    assert ok(api.get("/people/anne"))["metadata"]["team"] == "office"


def test_erase_spares_whoever_has_the_name_now(at, api):
    console = at("people", "person=ann")
    ok(api.patch("/people/ann", json={"person_id": "ann lee"}))
    enrol(api, "ann", 2, photos=(0, 1))
    console.erase_open_person()
    console.reports(CHANGED)
    console.says("2 photos")
    ok(api.get("/people/ann"))


def test_a_merge_is_of_the_two_records_that_were_shown(at, api):
    enrol(api, "bob", 2)
    console = at("people", "person=ann")
    console.page.get_by_label("Also enrolled as").fill("bob")
    console.press("Merge")
    expect(console.dialog).to_be_visible()
    ok(api.patch("/people/bob", json={"active": False}))
    console.press("Merge for good")
    console.reports(CHANGED)
    assert ok(api.get("/people/ann"))["active"]


def test_a_threshold_is_not_applied_under_another_profile(at, configure):
    console = at("tune")
    typed = console.page.get_by_label("Fixed threshold")
    typed.fill("1.9")
    configure(radius=2)
    console.press("Apply")
    console.press("Apply anyway")
    console.reports(CHANGED)
    expect(typed).to_have_value("1.9")
    assert configure()["threshold"] is None


def test_deleting_erases_no_more_people_than_it_said(at, api):
    console = at("settings")
    console.press("Delete collection")
    expect(console.dialog).to_contain_text("1 person")
    enrol(api, "bob", 2)
    console.press("Delete for good")
    console.reports(CHANGED)
    console.says("2 people")
    assert len(ok(api.get("/people"))["items"]) == 2
