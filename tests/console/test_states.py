"""The page stays true while replies are late, refused or lost."""

import pytest

from tests.calls import everyone, ok, send
from tests.console.driver import expect
from tests.console.network import Gate, outage
from tests.console.photos import photo


@pytest.fixture(autouse=True)
def stored(server, collection):
    """Enrols ann with two photos, and returns a function that counts each person's."""
    photos = photo(0), photo(0, brightness=1.1)
    ok(send(server.http, "/enroll", *photos, person_id="ann", collection=collection), 201)
    return lambda: {p["person_id"]: p["sample_count"] for p in everyone(server.http, collection=collection)}


def test_a_slow_erasure_cannot_be_cancelled_and_is_reported_wherever_the_user_is(at, stored):
    console = at("people")
    page = console.page
    console.open_person("ann")
    gate = Gate(page, "DELETE", "**/people/ann?*")
    console.press("Erase person")
    console.button("Erase for good").dblclick()
    expect(console.dialog).to_contain_text("Erasing ann…")
    expect(console.button("Cancel")).to_be_disabled()
    for _ in range(3):
        page.keyboard.press("Escape")
    expect(console.dialog).to_be_visible()

    page.go_back()
    expect(page.locator(".person")).to_have_count(1)
    console.reports("Erasing ann…")
    gate.release()
    console.reports("Erased ann")
    console.says("Nobody is enrolled yet")
    assert (len(gate.held), stored()) == (1, {})


def test_a_refused_change_can_be_tried_again_and_a_lost_reply_still_refreshes(at, stored):
    console = at("people", "person=ann")
    console.expect_refusals(503, "net")
    confirm = console.dialog.get_by_role("button", name="Erase photo")
    console.press("Erase photo 1")
    gate = Gate(console.page, "DELETE", "**/samples/*")
    confirm.click()
    gate.refuse()
    expect(console.dialog).to_contain_text("The database is busy")
    assert stored() == {"ann": 2}

    gate = Gate(console.page, "DELETE", "**/samples/*")
    confirm.click()
    gate.lose_reply()
    expect(console.page.locator(".samples li")).to_have_count(1)
    expect(console.dialog).to_contain_text("The last request was not confirmed")


def test_the_second_click_of_a_double_click_presses_nothing(at, stored):
    console = at("people", "person=ann")
    console.button("Erase photo 1").dblclick()
    confirm = console.dialog.get_by_role("button", name="Erase photo")
    # As when the confirmation opens right under the pointer.
    expect(confirm).to_be_enabled()
    confirm.hover()
    console.page.mouse.down(click_count=2)
    console.page.mouse.up(click_count=2)
    console.press("Cancel")
    assert stored() == {"ann": 2}


def test_a_slow_threshold_is_shown_once_it_is_stored(at):
    console = at("tune")
    console.page.get_by_label("Fixed threshold").fill("0.9")
    gate = Gate(console.page, "PATCH", "**/collections/*")
    console.press("Apply")
    console.press("Apply anyway")
    expect(console.button("Cancel")).to_be_disabled()
    gate.release()
    console.says("Fixed at 0.900")


def test_answers_and_their_buttons_end_with_the_name(at, stored):
    console = at("try")
    page, name = console.page, console.name
    console.choose(photo(0, brightness=0.9))
    console.ask("Verify", "ann")
    expect(console.verdict).to_have_text("Yes, this is ann")
    gate = Gate(page, "POST", "**/verify?*")
    console.press("Verify")
    console.says("Checking…")
    expect(page.locator(".verdict, .box.good")).to_have_count(0)
    gate.wait()
    name.fill("bob")
    gate.release()
    expect(page.locator(".box.info")).to_be_visible()
    expect(console.verdict).to_have_count(0)

    console.expect_refusals(409)
    console.choose(photo(0, brightness=0.8))
    console.ask("Enrol", "bob")
    console.says("already enrolled as ann")
    console.card(2).get_by_label("Whose face").fill("cy")
    expect(console.button("It is someone else: enrol anyway")).to_have_count(0)
    assert stored() == {"ann": 2}

    console.mode("Identify")
    console.choose(photo(1))
    console.press("Enrol this face")
    expect(name).to_have_value("")


def test_an_enrolment_that_outlasts_its_view_is_still_reported(at, stored):
    console = at("try")
    console.choose(photo(1))
    gate = Gate(console.page, "POST", "**/enroll?*")
    console.ask("Enrol", "bob")
    gate.wait()
    console.go("People")
    expect(console.page.locator(".person")).to_have_count(1)
    gate.release()
    console.reports("Photo 1 is stored")
    expect(console.page.locator(".person")).to_have_count(2)


def test_an_outage_ends_by_itself_or_on_request(at, server, collection):
    console = at("try")
    page, alerts = console.page, console.page.get_by_role("alert")
    page.clock.install()
    console.expect_refusals("net", 500)
    expect(page.get_by_role("radiogroup")).to_be_visible()

    def recover():
        page.clock.fast_forward("00:03")
        expect(alerts).to_have_count(0)

    with outage(page):
        console.choose(photo(0, brightness=0.9))
        console.says("The service does not answer")
        ok(server.http.post("/collections", json={"name": f"{collection}-new"}), 201)
    recover()
    expect(console.verdict).to_have_text("ann")
    expect(page.get_by_role("combobox", name="Collection")).to_contain_text(f"{collection}-new")

    with outage(page):
        console.go("People")
        console.says("The service does not answer")
    recover()
    expect(page.locator(".person")).to_have_count(1)

    with outage(page):
        page.reload()
        console.says("The service is unavailable")
    recover()
    expect(page.locator(".person")).to_have_count(1)

    gate = Gate(page, "GET", "**/people/ann?*")
    console.open_person("ann")
    gate.refuse({"status": 500, "code": "internal_error", "detail": "See the log."})
    console.press("Try again")
    console.says("2 photos")
    expect(alerts).to_have_count(0)
