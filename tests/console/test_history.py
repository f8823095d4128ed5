import csv
from datetime import date, timedelta

import pytest

from harness.servers import Server
from tests.calls import enrol, identify, ok, send
from tests.console.driver import expect
from tests.console.network import Gate
from tests.console.photos import photo


@pytest.fixture
def profile():
    return "classic"  # which tells made-up people apart


@pytest.fixture
def door(server, collection):
    """Enrol ann and bob, and return a function that shows a made-up person's face at a source."""
    enrol(server.http, "ann", 0, collection=collection)
    enrol(server.http, "bob", 1, collection=collection)

    def show(person, source, nearly=False):
        options = {"collection": collection, "source": source}
        distance = identify(server.http, person, **options)["distance"]
        if nearly:
            identify(server.http, person, threshold=0.9 * distance, **options)

    return show


def keep_history(server, collection):
    ok(server.http.patch(f"/collections/{collection}", json={"history_days": 7, "keep_misses_hours": 5}))


def rows_of(console):
    return console.page.get_by_role("list", name="Events").get_by_role("listitem")


def test_history_is_turned_on_and_only_erased_after_a_question(console, server, collection, door):
    page = console.page
    days, hours = page.get_by_label("Days to keep events"), page.get_by_label("Hours to keep near misses")
    console.go("History")
    console.says("History is off")
    page.get_by_role("link", name="Open the settings").click()
    expect(hours).to_be_disabled()
    days.fill("30")
    hours.fill("12")
    hours.press("Enter")
    console.reports("History is kept for 30 days")
    assert ok(server.http.get(f"/collections/{collection}"))["keep_misses_hours"] == 12
    door(0, "front")
    console.go("History")
    expect(rows_of(console)).to_contain_text(["Namedann"])

    console.go("Settings")
    days.fill("0")
    console.press("Save history")
    expect(console.dialog).to_contain_text("All events are erased for good.")
    assert ok(server.http.get("/events", params={"collection": collection}))["items"]
    console.press("Erase and save")
    console.reports("History is off")
    assert not ok(server.http.get("/events", params={"collection": collection}))["items"]


def test_filters_and_pages_survive_back_and_reload_and_shape_the_csv(console, server, collection, door):
    page, rows, odd = console.page, rows_of(console), "=<img src=x>&Tür"
    keep_history(server, collection)
    door(7, odd)
    for number in range(25):
        door(number % 2, f"door {number}")
    door(1, odd)
    console.go("History")
    page.get_by_label("Show").select_option("Everything")
    expect(rows).to_have_count(25)
    console.press("Next")
    expect(rows).to_contain_text(["door 0", "An unknown face"])
    page.get_by_label("Source").fill(odd)
    page.get_by_label("Source").press("Enter")
    expect(rows).to_contain_text(["bob", "An unknown face"])
    page.get_by_label("Show").select_option("Visits")
    expect(rows).to_have_count(1)
    page.reload()
    expect(rows).to_contain_text([odd])
    with page.expect_download() as saved:
        console.press("Download CSV")
    with saved.value.path().open(encoding="utf-8-sig") as file:
        assert [(row["person_id"], row["source"]) for row in csv.DictReader(file)] == [("bob", f"'{odd}")]
    page.go_back()
    expect(rows).to_have_count(2)

    today = date.fromisoformat(page.evaluate("new Date().toLocaleDateString('sv')"))
    page.get_by_label("To", exact=True).fill(str(today - timedelta(days=2)))
    console.says("No events found")
    page.get_by_label("To", exact=True).fill(str(today))
    expect(rows).to_have_count(2)
    page.get_by_label("From").fill(str(today + timedelta(days=1)))
    console.says("No events found")


def test_history_opens_on_visits_and_lists_nothing_under_half_a_year(at, server, collection, door, api):
    keep_history(server, collection)
    door(0, "front")
    ok(api.get("/people/bob"))
    console = at("history")
    rows, since = rows_of(console), console.page.get_by_label("From")
    expect(rows).to_contain_text(["Namedann"])
    expect(rows).to_have_count(1)
    since.fill("0099-01-01")
    console.says("Write its year with four digits.")
    expect(rows).to_have_count(0)
    since.fill("2001-01-01")
    expect(rows).to_have_count(1)


def test_a_late_page_does_not_replace_a_later_filter_s(console, server, collection, door):
    page, rows = console.page, rows_of(console)
    keep_history(server, collection)
    door(0, "front")
    door(7, "front")
    console.go("History")
    page.get_by_label("Show").select_option("Everything")
    expect(rows).to_have_count(2)
    slow = Gate(page, "GET", "**/events?*outcome=match*")
    page.get_by_label("Show").select_option("Visits")
    slow.wait()
    page.get_by_label("Show").select_option("Refusals")
    expect(rows).to_have_count(1)
    slow.release()
    door(7, "back")
    console.press("Refresh")
    expect(rows).to_contain_text(["An unknown face"] * 2)


def test_a_near_miss_is_added_to_the_person_who_is_named(console, server, collection, door):
    page, rows = console.page, rows_of(console)
    console.expect_refusals(409)
    page.set_viewport_size({"width": 360, "height": 700})
    keep_history(server, collection)
    door(0, "front", nearly=True)
    console.go("History")
    page.get_by_label("Show").select_option("Kept near misses")
    expect(rows).to_have_count(1)
    expect(rows.locator("img")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_role("button", name="Add to a person").dblclick()
    expect(console.dialog.locator("img")).to_have_count(2)
    name = console.dialog.get_by_label("Name")
    expect(name).to_have_value("")
    sure, enrolled = console.dialog.get_by_label("It is them"), console.dialog.locator("figcaption").last
    expect(sure).to_have_count(0)
    for typed, refusal in (("anne", "Nobody has that name"), ("bob", "lets someone else pass as them")):
        name.fill(typed)
        name.press("Enter")
        expect(console.dialog).to_contain_text(refusal)
    expect(enrolled).to_have_text("bob")
    sure.check()
    console.press("Add photo")
    expect(console.dialog).to_contain_text("already enrolled")
    expect(console.dialog.get_by_label("It is someone else")).not_to_be_checked()
    name.fill("ann")
    expect(console.dialog.get_by_role("checkbox")).to_have_count(0)
    name.blur()
    sure.check()
    expect(enrolled).to_have_text("ann")
    console.press("Add photo")
    console.reports("Added the photo to ann")
    console.says("No events found")
    people = ok(server.http.get("/people", params={"collection": collection}))["items"]
    assert [(person["person_id"], person["sample_count"]) for person in people] == [("ann", 2), ("bob", 1)]


def test_the_sheet_shows_local_days_and_downloads(console, server, collection, door, api):
    page, rows = console.page, console.page.get_by_role("table", name="Attendance").locator("tbody tr")
    console.expect_refusals(422)
    page.set_viewport_size({"width": 360, "height": 700})
    console.go("Attendance")
    console.says("which is off. Turn it on in the settings.")
    console.go("Settings")
    page.get_by_label("Days to keep events").fill("7")
    page.get_by_label("Time zone").fill("Pacific/Kiritimati")
    console.press("Save history")
    console.reports("History is kept for 7 days")
    ok(api.patch("/people/ann", json={"metadata": {"name": "<b>Ann</b>"}}))
    door(0, "front")
    [ann] = ok(api.get("/attendance"))["items"]
    assert ann["first_time"].endswith("+14:00")
    console.go("Attendance")
    expect(rows).to_contain_text([f"{ann['date']}ann<b>Ann</b>{ann['first_time'][11:16]}"])
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_label("To", exact=True).fill(ann["date"])
    with page.expect_download() as saved:
        console.press("Download CSV")
    with saved.value.path().open(encoding="utf-8-sig") as file:
        assert [(row["person_id"], row["name"]) for row in csv.DictReader(file)] == [("ann", "<b>Ann</b>")]
    page.get_by_label("Show").select_option("Who did not")
    page.reload()
    expect(rows).to_contain_text(["bob"])
    expect(rows).to_have_count(1)


def test_a_report_key_sees_the_sheet_alone(visit, tmp_path, lbph):
    with Server(tmp_path, api_key="admin", database_url=f"sqlite:///{tmp_path}/lbph.db") as own:
        own.http.headers["X-API-Key"] = "admin"
        ok(own.http.post("/collections", json={"name": "gym", "history_days": 1}), 201)
        ok(send(own.http, "/enroll", photo(0), person_id="ann", collection="gym"), 201)
        ok(send(own.http, "/identify", photo(0), collection="gym"))
        console = visit(own.url)
        console.expect_refusals(401)
        console.sign_in(lbph("keys", "create", "--role", "report", "--collection", "gym").out.strip())
        expect(console.page.get_by_role("table")).to_contain_text("ann")
        expect(console.page.locator("#views a")).to_have_text(["Attendance"])


def test_a_person_s_page_shows_their_visits_and_misses(console, server, collection, door):
    page, rows = console.page, rows_of(console)
    console.go("People")
    console.open_person("ann")
    console.says("History is off")
    keep_history(server, collection)
    door(1, "back")
    door(0, "front", nearly=True)
    page.reload()
    console.says("Missed 1 time.")
    expect(page.get_by_text("Last matched")).to_contain_text(str(date.today().year))
    expect(rows).to_contain_text(["Near miss", "Named"])
    expect(rows).to_have_count(2)
    page.get_by_role("link", name="All their events").click()
    expect(page.get_by_label("Name", exact=True)).to_have_value("ann")
    console.says("Read the record of ann")
    expect(page.get_by_role("main")).not_to_contain_text("bob")


def test_what_is_tried_in_the_console_is_not_taken_for_a_door(console, server, collection):
    keep_history(server, collection)
    console.enrol("ann", photo(0))
    console.mode("Identify")
    console.choose(photo(0, brightness=0.9))
    expect(console.verdict).to_have_text("ann")
    visits = ok(server.http.get("/events", params={"collection": collection, "outcome": "match"}))["items"]
    assert {event["source"] for event in visits} == {"console"}


def test_try_and_settings_say_what_becomes_of_near_misses(console, server, collection):
    page = console.page
    console.says("No photo is stored unless you enrol it.")
    ok(server.http.patch(f"/collections/{collection}", json={"history_days": 30, "keep_misses_hours": 12}))
    page.reload()
    console.says("may keep the face of a near miss")
    console.go("Settings")
    page.get_by_label("Days to keep events").fill("10")
    page.get_by_label("Hours to keep near misses").fill("0")
    console.press("Save history")
    expect(console.dialog).to_contain_text("Events older than 10 days and all near misses' faces are erased")
