from itertools import pairwise
from typing import get_args
from zipfile import ZipFile

import pytest

from app.schemas.collections import Metric, ProfileName
from tests.calls import enrol, ok, send
from tests.console.driver import expect
from tests.console.network import Gate
from tests.console.photos import photo


@pytest.fixture
def profile():
    return "classic"  # which tells made-up people apart


def test_pages_search_order_and_person_survive_back_forward_and_reload(console, server, collection):
    page, cards = console.page, console.page.locator(".person")
    names = [*(f"person {number}" for number in range(24)), "x/50%41?&#"]
    for number, name in enumerate(reversed(names)):
        enrol(server.http, name, number, collection=collection, force=True)
    console.go("People")
    console.says("25 people")
    expect(cards).to_have_count(24)
    console.press("Next")
    expect(cards).to_have_count(1)
    console.open_person(names[-1])
    page.reload()
    expect(console.name).to_have_value(names[-1])
    page.go_back()
    console.says("25 to 25")
    page.go_back()
    console.says("1 to 24")
    page.go_forward()
    console.open_person(names[-1])
    console.erase_open_person()
    expect(cards).to_have_count(24)  # the emptied page gives way to the one before

    page.get_by_role("searchbox").fill("SON 2")
    expect(cards).to_have_count(6)
    expect(cards.first).to_contain_text("person 12")
    page.get_by_label("Order").select_option("enrolled")
    console.open_person("person 20")
    page.go_back()
    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value("SON 2")
    expect(cards.first).to_contain_text("person 23")
    page.get_by_role("searchbox").fill("zed")
    console.says("Nobody found")


def test_a_person_s_record_can_be_changed(console, server, collection):
    page = console.page
    details = '{"badge": 12345678901234567891, "team": "lab", "doors": [1, null]}'
    enrol(server.http, "ann", 1, collection=collection, metadata=details)
    enrol(server.http, "bob", 2, collection=collection)
    console.expect_refusals(409, 422)
    page.set_viewport_size({"width": 360, "height": 500})
    console.go("People")
    console.open_person("ann")
    console.name.fill("bob")
    console.press("Save record")
    expect(page.get_by_role("alert")).to_contain_text("That name is taken")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    console.name.fill("x" * 129)
    console.press("Save record")
    console.says("The name must be 1 to 128 characters long.")
    console.name.fill("李雷")
    console.press("Save record")
    console.reports("Saved 李雷")
    expect(page.get_by_role("heading", level=1)).to_have_text("李雷")

    console.press("Add a detail")
    page.get_by_label("Value").last.fill("007")
    console.press("Save record")
    console.says("Give each detail a key of its own.")
    page.get_by_label("Key").last.fill("room")
    page.get_by_label("Expiry").fill("2001-01-01T10:00")
    console.press("Save record")
    console.says("The expiry must lie in the future.")
    page.get_by_label("Value").first.fill("12345678901234567892")
    console.button("Remove this detail").nth(1).click()
    page.get_by_label("Expiry").fill("2099-01-01T10:00")
    console.press("Save record")
    expect(page.get_by_label("Key")).to_have_count(3)
    stored = ok(server.http.get("/people/李雷", params={"collection": collection}))
    assert stored["metadata"] == {"badge": 12345678901234567892, "doors": [1, None], "room": "007"}
    assert stored["expires_at"].startswith(("2099-01-01", "2098-12-31"))
    page.reload()
    expect(page.get_by_label("Expiry")).to_have_value("2099-01-01T10:00")
    expect(page.get_by_label("Value").first).to_have_value("12345678901234567892")

    page.get_by_role("link", name="Add photos").click()
    page.reload()
    expect(page.get_by_role("radio", name="Enrol")).to_be_checked()
    expect(console.name).to_have_value("李雷")


def test_audit_findings_show_their_faces_and_can_be_acted_on(console, server, collection):
    planted = (("ann", 1, (0, 1)), ("anne", 1, (2, 3)), ("bob", 2, (0, 1)), ("bob", 3, (0,)))
    for name, person, photos in planted:
        enrol(server.http, name, person, photos, collection=collection, force=True)
    console.go("Tune")
    console.says("anne and ann may be one person")
    console.says("A photo of bob is unlike their others")
    console.page.locator(".findings").scroll_into_view_if_needed()
    expect(console.page.locator(".findings img")).to_have_count(4)
    console.press("Erase photo")
    console.dialog.get_by_role("button", name="Erase photo").click()
    console.says("1 finding. Checked 6 photos.")
    console.press("Merge")
    console.page.get_by_label("Name to keep").select_option("anne")
    console.press("Merge for good")
    console.reports("Merged ann into anne")
    console.says("Nothing suspect")


def test_a_photo_that_looks_like_another_name_s_offers_a_merge_too(at, api):
    for name, person, photos in (("ann", 1, (0, 1)), ("ann", 2, (2,)), ("anne", 2, (0, 1))):
        enrol(api, name, person, photos, force=True)
    console = at("tune")
    console.says("A photo of ann looks like anne")
    console.press("Merge")
    expect(console.dialog.locator("img")).to_have_count(2)


def test_a_person_is_suspended_merged_and_downloaded(console, server, collection):
    page = console.page
    for person, name in enumerate(["ann", "anne"]):
        image = photo(0, brightness=1 - person / 10)
        ok(send(server.http, "/enroll", image, person_id=name, collection=collection, force=True), 201)
    console.go("People")
    console.open_person("anne")
    page.get_by_label("Also enrolled as").fill("ann")
    console.press("Merge")
    expect(console.dialog.locator("img")).to_have_count(2)
    page.get_by_label("Name to keep").select_option("ann")
    console.press("Merge for good")
    expect(page.get_by_role("heading", level=1)).to_have_text("ann")
    console.says("2 photos")

    with page.expect_download() as saved:
        console.press("Download their data")
    assert sum(name.endswith(".png") for name in ZipFile(saved.value.path()).namelist()) == 2

    console.press("Suspend")
    expect(console.button("Reinstate")).to_be_visible()
    console.go("Try")
    console.choose(photo(0))
    console.ask("Verify", "ann")
    expect(console.verdict).to_have_text("This person is suspended")


def test_tune_asks_before_it_loosens_and_claims_no_more_than_it_knows(console, server, collection):
    page, path = console.page, f"/collections/{collection}"
    for person in range(4):
        enrol(server.http, f"p{person}", person, (0, 1), collection=collection)
    # Between the two thresholds in force, where one use alone is loosened.
    shown = ok(server.http.get(path)) | {"identify_threshold": 60, "verify_threshold": 40}
    page.route(f"**{path}", lambda route: route.fulfill(json=shown))
    console.go("Tune")
    typed = page.get_by_label("Fixed threshold")
    typed.fill("0")
    assert typed.evaluate("field => field.validity.rangeUnderflow")
    typed.fill("50")
    console.press("Apply")
    expect(console.dialog).to_contain_text("looser than the threshold now used to verify")
    console.press("Cancel")

    table = ok(server.http.post(f"{path}/calibrate"))["table"]
    low, high = next(pair for pair in pairwise(table) if pair[0]["stranger_rate"] < pair[1]["stranger_rate"])
    typed.fill(str((low["threshold"] + high["threshold"]) / 2))
    expect(page.locator(".rate").first).to_contain_text("0% to ")
    shown["threshold_source"] = "setting"
    page.reload()
    console.says("by the server's LBPH_THRESHOLD")


def test_a_collection_is_made_switched_and_deleted(visit, server):
    console = visit(server.url, "#settings")
    page, picker = console.page, console.page.get_by_role("combobox", name="Collection")
    console.press("New collection")
    name = console.dialog.get_by_label("Name")
    name.fill("two words")
    assert name.evaluate("field => field.validity.patternMismatch")
    name.fill("visitors ")
    console.dialog.get_by_label("Profile").select_option("classic")
    console.press("Create")
    expect(picker).to_have_value("visitors")
    ok(send(server.http, "/enroll", photo(0), person_id="ann", collection="visitors"), 201)
    page.reload()
    expect(picker).to_have_value("visitors")

    profiles = page.get_by_role("combobox", name="Profile")
    expect(profiles.locator("option")).to_have_count(len(get_args(ProfileName)))
    profiles.select_option("robust")
    console.press("Switch")
    halfway = ok(server.http.get("/collections/visitors")) | {
        "rebuild": {"profile": "robust", "done": 1, "total": 2}
    }
    gate = Gate(page, "PATCH", "**/collections/visitors*")
    console.press("Switch profile")
    gate.wait()
    page.route("**/collections/visitors", lambda route: route.fulfill(json=halfway), times=1)
    console.says("Switching to robust: 1 of 2 photosStop switching")
    gate.release()
    console.says("In use: robust")
    assert ok(server.http.get("/collections/visitors"))["profile"] == "robust"

    console.expect_refusals(409)
    stopped = {"status": 409, "code": "superseded", "detail": "Another change took its place."}
    page.route(
        "**/collections/visitors*",
        lambda route: (
            route.fulfill(status=409, json=stopped, content_type="application/problem+json")
            if route.request.method == "PATCH"
            else route.fallback()
        ),
    )
    profiles.select_option("classic")
    console.press("Switch")
    console.press("Switch profile")
    console.reports("The switch to classic was called off")

    console.press("Delete collection")
    expect(console.dialog).to_contain_text("1 person and 1 photo")
    console.press("Delete for good")
    expect(picker).to_have_value("default")
    expect(picker).not_to_contain_text("visitors")
    page.goto(f"{server.url}/#people?collection=visitors")
    console.says("There is no such collection")


def test_classic_s_parameters_are_shown_and_set(at, configure):
    console = at("settings")
    expect(console.page.get_by_label("Neighbours")).to_have_value("8")
    console.expect_refusals(422)
    neighbours, columns = console.page.get_by_label("Neighbours"), console.page.get_by_label("Cells across")
    neighbours.fill("16")
    columns.fill("64")
    console.press("Switch")
    console.press("Switch profile")
    console.reports("cells across 64")
    neighbours.fill("8")
    columns.fill("8")
    console.page.get_by_label("Radius").fill("2")
    console.page.get_by_label("Metric").select_option("absolute")
    console.press("Switch")
    with console.page.expect_request(lambda request: request.method == "PATCH") as sent:
        console.press("Switch profile")
    console.reports("now uses classic")
    assert sent.value.post_data_json == {"radius": 2, "metric": "absolute"}
    assert configure().items() >= sent.value.post_data_json.items()
    expect(console.page.get_by_label("Metric").locator("option")).to_have_count(len(get_args(Metric)))


def test_merge_shows_both_records_and_the_very_result(at, api):
    ends = {"expires_at": "2099-06-01T00:00Z"}
    enrol(api, "ann", 1, metadata='{"team": "lab", "room": ""}', **ends)
    enrol(api, "anne", 1, [1], metadata='{"team": "shop", "room": "B2"}', force=True)
    ok(api.patch("/people/anne", json={"active": False}))
    console = at("people", "person=ann")
    console.page.get_by_label("Also enrolled as").fill("anne")
    console.press("Merge")
    rows = console.dialog.get_by_role("row")
    expect(rows).to_contain_text(["ActiveSuspendedSuspended", "NeverNever", "teamlabshoplab", "roomB2B2"])
    expect(console.dialog.locator("tr.warn")).to_have_text(
        ["StatusActiveSuspendedSuspended", "teamlabshoplab"]
    )
    console.press("Merge for good")
    console.reports("Merged anne into ann")
    merged = {"active": False, "expires_at": None, "metadata": {"team": "lab", "room": "B2"}}
    assert ok(api.get("/people/ann")).items() >= merged.items()


def test_name_fields_suggest_people(at, api):
    for number, name in enumerate(["ann", "anne", "bob"]):
        enrol(api, name, number)
    for place, label in ((("try", "mode=verify"), "Name"), (("people", "person=bob"), "Also enrolled as")):
        page = at(*place).page
        field = page.get_by_label(label, exact=True)
        field.fill("an")
        suggested = page.locator(f"#{field.get_attribute('list')} option")
        expect(suggested).to_have_count(2)
        assert [option.get_attribute("value") for option in suggested.all()] == ["ann", "anne"]


def test_a_phone_keeps_its_place_in_the_list_and_fits_large_text(at, api):
    for number in range(20):
        enrol(api, f"p{number:02}", number, force=True)
    console = at("people", viewport={"width": 360, "height": 500})
    page = console.page
    for back in (page.go_back, page.get_by_role("link", name="Back to the list").click):
        console.open_person("p19")
        expect(page.get_by_role("heading", level=1)).to_be_in_viewport()
        back()
        expect(page.locator(".person").last).to_be_in_viewport()

    console.go("Try")
    page.evaluate("document.documentElement.style.fontSize = '200%'")
    for tab in page.locator("#views a, .segments label").all():
        box = tab.bounding_box()
        assert box["x"] + box["width"] <= 360
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
